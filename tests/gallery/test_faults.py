import itertools
import resource
import shutil

import numpy as np
import pytest

from morf_dist.core.model import Model
from morf_dist.core.storage import StorageError
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.benchmarks.faults import fault_run
from tests.gallery.crashes import PROCESSES, killed_at, optimize_at
from tests.gallery.kit import Meanwhile, contents, enrol, expected, pixels, put, uploads


def test_a_first_enrolment_killed_at_any_step_resumes(source, store):
    put(source, {"ann.pgm": 1})
    for step in itertools.count(0, 3):
        if not killed_at(step, enrol, source, store):
            break
        enrol(source, store)
        optimize_at(store)
        health = check(Gallery.open(store))
        assert (contents(store), health.leftovers, health.problems) == (expected(ann=[1]), 0, ())
        shutil.rmtree(store)
    assert step > 30


def test_an_interrupt_keeps_the_commits_and_deletes_the_drafts(store):
    def interrupt():
        raise KeyboardInterrupt

    executor = Meanwhile(interrupt)
    executor.actions.append(lambda: None)
    with pytest.raises(KeyboardInterrupt):
        enrol(uploads(ann=1, bob=2), store, executor)
    assert contents(store) == expected(ann=[1])
    assert check(Gallery.open(store)).leftovers == 0
    assert enrol(uploads(ann=1, bob=2), store).added == 1


def enrol_without_room(store):
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    with pytest.raises(StorageError, match=r"cannot write .*/images/.*: File too large"):
        enrol(uploads(ann=2), store)


def test_a_write_that_finds_no_room_leaves_the_last_commit_and_no_litter(store):
    enrol(uploads(bob=1), store)
    process = PROCESSES.Process(target=enrol_without_room, args=(store,))
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert (contents(store), check(Gallery.open(store)).leftovers) == (expected(bob=[1]), 0)
    assert enrol(uploads(ann=2), store).added == 1


@pytest.mark.parametrize("relighter", ["DiesOnce", "HeavyDiesOnce"])
def test_on_ray_a_lost_task_or_builder_is_retried(ray_executor, store, tmp_path, relighter):
    (tmp_path / "fuse").touch()
    seeds = {f"p{n}": n for n in range(6)}
    model = Model(trained_on=(str(tmp_path / "fuse"),))
    relight = f"tests.gallery.kit:{relighter}"
    enrol(uploads(**seeds), store, ray_executor, model=model, relight=relight)
    assert not (tmp_path / "fuse").exists()
    assert contents(store) == expected(**{name: [seed] for name, seed in seeds.items()})
    assert np.array_equal(Gallery.open(store).images("p5")[0, 0], pixels(5) + 1)


def test_a_few_kills_at_random_moments(tmp_path):
    assert sum(fault_run(tmp_path, kills=3, people=12).values()) == 3
