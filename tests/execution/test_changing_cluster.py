"""Enrolment and the pool follow a cluster's nodes and a gallery's size, here without Ray."""

from concurrent.futures import Future
from contextlib import closing

import pytest

import morf_dist
from morf_dist.core.errors import MorfError
from morf_dist.execution.actor_pool import ActorPool
from morf_dist.execution.executor import in_order
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.search import layout
from morf_dist.search.pool import BYTES_FROM_DISK, Pool
from morf_dist.search.shard import Shard
from tests.gallery.kit import SETTINGS, enrol, uploads


class Nodes(InProcess):
    """Its nodes are only names. Calls to actors on those that are `slow` wait for `catch_up`."""

    nodes, memory = None, 10**9
    cores = property(lambda self: sum(self.nodes.values()))

    def __init__(self, **nodes):
        self.nodes, self.actors, self.slow, self.held = nodes, [], set(), []

    def actor(self, cls, *args, node=None):
        self.actors.append(Placed(self, super().actor(cls, *args), node))
        return self.actors[-1]

    def catch_up(self):
        self.slow = set()
        for future, work in self.held:
            work().add_done_callback(lambda done, to=future: copy_outcome(done, to))

    @property
    def taken(self):
        return sorted(actor.node for actor in self.actors)


def copy_outcome(done, to):
    to.set_exception(done.exception()) if done.exception() else to.set_result(done.result())


class Placed:
    def __init__(self, cluster, actor, node):
        self.cluster, self.actor, self.node = cluster, actor, node

    def call(self, *call):
        if self.node not in self.cluster.slow:
            return self.actor.call(*call)
        self.cluster.held.append((Future(), lambda: self.actor.call(*call)))
        return self.cluster.held[-1][0]

    def close(self):
        self.actor.close()
        self.cluster.actors.remove(self)


@pytest.fixture
def gallery(tmp_path):
    enrol(uploads(ann=1, bob=2), str(tmp_path))
    return tmp_path


def pool_of(gallery, cluster, shards=None):
    return Pool(Gallery.open(str(gallery)), cluster, SETTINGS["matcher"], True, False, shards)


def knows(pool, name):
    return pool.run(lambda replica: any(replica.ask_all(Shard.find, name)))


def test_replicas_follow_the_nodes_and_those_in_place_stay(gallery):
    cluster = Nodes(a=1)
    pool = pool_of(gallery, cluster)
    [first] = cluster.actors
    cluster.nodes = {"a": 1, "b": 2, "c": 1}
    assert knows(pool, "ann") and pool.replicas == 4 and cluster.taken == list("abbc")
    cluster.nodes = {"a": 1, "c": 1}
    assert knows(pool, "ann") and pool.replicas == 2 and cluster.taken == list("ac")
    assert cluster.actors[0] is first


def test_shards_leave_the_head_which_answers_until_they_have_loaded(gallery):
    cluster = Nodes(head=1)
    pool = pool_of(gallery, cluster, shards=2)
    assert knows(pool, "ann")
    cluster.nodes, cluster.slow = {"a": 1, "b": 1}, {"b"}
    assert knows(pool, "ann") and cluster.taken == ["a", "b", "head", "head"]
    morf_dist.remove(gallery, ["ann"])
    assert not knows(pool, "ann")
    cluster.catch_up()
    assert knows(pool, "bob") and not knows(pool, "ann") and cluster.taken == ["a", "b"]


def test_a_replica_ends_only_after_its_jobs(gallery):
    cluster = Nodes(a=1)
    pool = pool_of(gallery, cluster)

    def job(replica):
        cluster.nodes = {"b": 1}
        assert knows(pool, "bob") and knows(pool, "bob")
        return any(replica.ask_all(Shard.find, "ann"))

    assert pool.run(job) and cluster.taken == ["b"]


def test_a_new_replica_that_cannot_load_is_reported_and_left_out(gallery, caplog):
    cluster = Nodes(a=1)
    pool = pool_of(gallery, cluster)
    assert knows(pool, "ann")
    cluster.nodes, cluster.slow = {"a": 1, "b": 1}, {"b"}
    assert knows(pool, "ann")
    cluster.held[0][0].set_exception(OSError("no such mount"))
    assert pool.run(lambda replica: knows(pool, "ann"))
    assert caplog.text.count("no such mount") == 1


def test_a_growing_gallery_gets_fewer_replicas_and_at_last_a_refusal(gallery):
    cluster = Nodes(a=4)
    cluster.memory = 8 * BYTES_FROM_DISK
    pool = pool_of(gallery, cluster)
    assert len(cluster.actors) == 4
    enrol(uploads(cy=3, di=4), str(gallery))
    assert knows(pool, "di") and (pool.photos, pool.replicas, len(cluster.actors)) == (4, 2, 2)
    enrol(uploads(e=5, f=6, g=7, h=8, i=9), str(gallery))
    with pytest.raises(MorfError, match="9 photos takes about"):
        knows(pool, "i")
    cluster.nodes, cluster.memory = {"a": 4, "b": 4}, 2 * cluster.memory
    assert knows(pool, "i") and len(cluster.actors) == 1


def test_a_growing_gallery_gets_more_shards(gallery, monkeypatch):
    monkeypatch.setattr(layout, "MOST_PHOTOS", 2)
    cluster = Nodes(a=1)
    pool = pool_of(gallery, cluster)
    assert knows(pool, "ann") and pool.shards == 1
    enrol(uploads(cy=3), str(gallery))
    assert knows(pool, "ann") and knows(pool, "cy") and pool.shards == len(cluster.actors) == 2


def test_a_window_widens_while_the_oldest_is_awaited():
    stuck, widths = Future(), iter([1, 1, 2])

    def futures():
        yield stuck
        stuck.set_result("first")

    assert list(in_order(futures(), lambda: next(widths))) == ["first"]


def test_builders_follow_the_nodes():
    cluster = Nodes(a=1)
    cluster.slow = {"a", "b"}
    with closing(ActorPool(cluster, list)) as builders:
        calls = [builders.call(list.copy)]
        cluster.nodes = {"b": 2}
        calls += [builders.call(list.copy) for _ in range(4)]
        assert cluster.taken == list("abb")
        cluster.catch_up()
        assert builders.call(list.copy).result() == [] and cluster.taken == list("bb")
        assert all(call.result() == [] for call in calls)
    assert not cluster.actors
