"""What the pipeline relies on, on real Ray."""

import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.execution.connect import connect
from morf_dist.execution.in_process import InProcess


class Table:
    def __init__(self, values):
        if not len(values):
            raise Rejected("the table is empty")
        self.values = values

    def look_up(self, index, crash_once=None):
        if crash_once:
            crash_first_time(crash_once)
        return os.getpid(), self.values[index]


class TwoPartError(Exception):
    def __init__(self, name, reason):
        super().__init__(f"{name}: {reason}")
        self.name = name


class NoSuchPerson(KeyError):
    def __init__(self, name):
        super().__init__(f"nobody is called {name}")


def crash_first_time(flag):
    if not flag.exists():
        flag.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def throw(kind, *args):
    raise kind(*args)


def wait_until_gone(pid):
    assert not psutil.wait_procs([psutil.Process(pid)] if psutil.pid_exists(pid) else [], 30)[1]


def test_threads_submit_at_once(ray_executor):
    with ThreadPoolExecutor(8) as threads:
        squares = threads.map(lambda n: ray_executor.submit(pow, n, 2).result(), range(200))
    assert list(squares) == [n * n for n in range(200)]


def test_a_callback_may_submit_and_wait(ray_executor):
    done = threading.Event()
    future = ray_executor.submit(sum, range(10**6))
    future.add_done_callback(lambda _: ray_executor.submit(abs, -1).result() and done.set())
    assert done.wait(30)


def test_large_arrays_arrive_writable(ray_executor):
    def double(array):
        array *= 2
        return array

    result = ray_executor.submit(double, np.ones(100_000)).result()
    assert result.sum() == 200_000 and result.flags.writeable


@pytest.mark.parametrize(
    "error",
    [
        (Rejected, "no face in Zoë.jpg"),
        (UsageError, "wrong"),
        (FileNotFoundError, 2, "No such file", "a.jpg"),
        (TwoPartError, "Ada", "too dark"),
        (NoSuchPerson, "Ada"),
    ],
)
def test_errors_keep_their_type_and_message(ray_executor, error):
    remote = ray_executor.submit(throw, *error).exception()
    local = InProcess().submit(throw, *error).exception()
    assert (type(remote), str(remote), vars(remote)) == (type(local), str(local), vars(local))
    assert "in throw" in str(remote.__cause__)


def test_an_error_that_cannot_travel_keeps_its_message(ray_executor):
    def fail():
        error = ValueError("held a lock")
        error.lock = threading.Lock()
        raise error

    with pytest.raises(MorfError, match="ValueError: held a lock"):
        ray_executor.submit(fail).result()


def test_a_task_is_retried_when_its_worker_dies(ray_executor, tmp_path):
    assert ray_executor.submit(crash_first_time, tmp_path / "flag").result() == "survived"


def test_a_task_that_always_crashes_is_a_morf_error(embedded_ray, monkeypatch):
    monkeypatch.setattr("morf_dist.execution.ray.executor.TASK_RETRIES", 0)
    with connect("local", None) as executor, pytest.raises(MorfError, match="kept dying"):
        executor.submit(os._exit, 1).result()


def test_an_actor_is_rebuilt_from_large_arguments_and_retried(ray_executor, tmp_path):
    import ray

    actor = ray_executor.actor(Table, np.arange(100_000))
    first, _ = actor.call(Table.look_up, 0).result()
    calls = [actor.call(Table.look_up, index, tmp_path / "flag") for index in range(5)]
    processes, values = zip(*(call.result() for call in calls), strict=True)
    assert values == (0, 1, 2, 3, 4) and first not in processes
    assert ray.available_resources()["CPU"] > ray_executor.cores - 1

    actor.close()
    wait_until_gone(processes[0])
    with pytest.raises(MorfError, match="closed"):
        actor.call(Table.look_up, 0).result()


def test_a_constructor_error_reaches_the_caller(ray_executor):
    with pytest.raises(Rejected, match=r"^the table is empty$"):
        ray_executor.actor(Table, []).call(Table.look_up, 0).result()


def test_a_shared_object_is_built_once_in_each_process(ray_executor):
    shared = ray_executor.share(lambda array: (os.urandom(8), array.sum()), np.ones(100_000))
    futures = [ray_executor.submit(lambda s: (os.getpid(), *s.get()), shared) for _ in range(20)]
    assert shared.get() is shared.get()
    del shared
    gc.collect()
    seen = {future.result() for future in futures}
    assert len(seen) == len({pid for pid, _, _ in seen})
    assert {total for _, _, total in seen} == {100_000}


def test_workers_have_one_thread_and_the_real_home(ray_executor):
    def look():
        import cv2
        import numba
        import threadpoolctl

        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        others = [cv2.getNumThreads(), numba.get_num_threads()]
        return {*pools, *others}, Path.home()

    assert ray_executor.submit(look).result() == ({1}, Path.home())


def test_a_plug_in_added_to_the_path_later_runs_on_workers(ray_executor, tmp_path, monkeypatch):
    (tmp_path / "late_plug_in.py").write_text("def answer(): return 42")
    monkeypatch.syspath_prepend(tmp_path)
    assert ray_executor.submit(lambda: __import__("late_plug_in").answer()).result() == 42


def test_relative_paths_mean_what_they_mean_in_the_driver(ray_executor, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("here")
    monkeypatch.chdir(tmp_path)
    assert ray_executor.submit(Path("a.txt").read_text).result() == "here"


def test_closing_ends_this_executor_alone(ray_executor):
    with connect("local", None) as executor:
        actor = executor.actor(threading.Event)
        waiting = actor.call(threading.Event.wait)
    with pytest.raises(MorfError, match="closed"):
        waiting.result()
    with pytest.raises(MorfError, match="closed"):
        executor.submit(abs, 1)
    assert ray_executor.submit(abs, -1).result() == 1
