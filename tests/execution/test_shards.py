"""Answers do not depend on how the gallery is spread, or on a shard's death."""

import threading

import psutil
import pytest

import morf_dist
from tests.execution import programs
from tests.execution.conftest import SETTINGS


@pytest.fixture(scope="module")
def gallery(faces, embedded_ray, tmp_path_factory):
    location = tmp_path_factory.mktemp("on_ray") / "gallery"
    morf_dist.enroll(faces.photos, location, cluster="local", **SETTINGS)
    return location


def test_one_shard_gives_the_same_results_as_no_cluster(faces, gallery):
    assert (
        list(morf_dist.identify(gallery, faces.probes, cluster="local", shards=1)) == faces.results
    )


def test_so_do_several_even_when_one_is_killed(faces, gallery):
    def actors():
        import ray

        table = ray._private.state.actors().values()
        return {each["Pid"] for each in table if each["State"] == "ALIVE"}

    before = actors()
    with morf_dist.open_gallery(gallery, cluster="local", shards=3) as opened:
        assert list(opened.identify(faces.probes)) == faces.results
        shards = actors() - before
        assert len(shards) == 3

        # It is frozen first, so that it dies with probes waiting for it.
        victim = psutil.Process(min(shards))
        victim.suspend()
        threading.Timer(1, victim.kill).start()
        assert list(opened.identify(faces.probes)) == faces.results
        assert len(actors() - before - shards) == 1


def test_actors_take_the_nodes_in_turn(cluster):
    source = f"""
        import ray

        with connect({cluster.address!r}, None) as executor:
            actors = [executor.actor(lambda: ray.get_runtime_context()) for _ in range(6)]
            print(*(actor.call(lambda own: own.get_node_id()).result() for actor in actors))
    """
    nodes = programs.run(source, cluster.env)[0].split()
    assert nodes[0] != nodes[1] and nodes == 3 * nodes[:2]
