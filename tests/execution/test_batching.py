import queue
import threading

import pytest

from morf_dist.execution.batching import Batcher


@pytest.fixture
def held():
    """A batcher of one worker, the batches that it has started, and what lets them finish."""
    started, finish = queue.Queue(), threading.Event()

    def divide(divisor, items):
        started.put((divisor, items))
        assert finish.wait(30)
        return [item / divisor for item in items]

    batcher = Batcher(divide, size=lambda: 8, workers=lambda: 1)
    batcher.submit(1, 0)
    assert started.get(timeout=30) == (1, [0])
    yield batcher, started, finish
    finish.set()


def test_what_waits_for_a_busy_worker_is_batched_by_its_key(held):
    batcher, started, finish = held
    futures = [batcher.submit(*pair) for pair in [(1, 1), (2, 2), (0, 3), (1, 4), (1, 5), (2, 6)]]
    futures.pop(3).cancel()
    assert batcher.waiting == 6
    finish.set()
    assert isinstance(futures.pop(2).exception(30), ZeroDivisionError)
    assert [future.result(30) for future in futures] == [1, 1, 5, 3]
    assert list(started.queue) == [(1, [1, 5]), (2, [2, 6]), (0, [3])]


def test_one_large_batch_may_start_behind_a_busy_worker(held):
    batcher, started, finish = held
    futures = [batcher.submit(1, item) for item in range(30)]
    _, second = started.get(timeout=30)
    assert 4 <= len(second) <= 8
    with pytest.raises(queue.Empty):
        started.get(timeout=0.1)
    finish.set()
    assert [future.result(30) for future in futures] == list(range(30))
