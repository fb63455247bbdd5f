import itertools
import queue
import threading
import time

import pytest

from morf_dist.execution.streaming import map_batches


def test_results_keep_their_order_however_batches_finish():
    def slow_at_first(batch):
        time.sleep(0.05 * (batch[0] == 0))
        return batch

    assert list(map_batches(slow_at_first, range(500), size=7, workers=4)) == list(range(500))


def test_a_pausing_source_is_answered_item_by_item():
    source = queue.Queue()
    results = map_batches(list, iter(source.get, None), size=32, workers=2)
    for item in range(3):
        source.put(item)
        assert next(results) == item
    source.put(None)
    assert list(results) == []


def test_items_gather_into_one_batch_while_the_worker_is_busy():
    source, busy, done = queue.Queue(), threading.Event(), threading.Event()

    def hold(batch):
        busy.set()
        done.wait(60)
        return [len(batch)] * len(batch)

    def trickle():
        source.put(0)
        busy.wait(60)
        for item in (1, 2, 3, None):
            time.sleep(0.02)
            source.put(item)
        time.sleep(0.5)
        done.set()

    threading.Thread(target=trickle).start()
    assert list(map_batches(hold, iter(source.get, None), size=32, workers=1)) == [1, 3, 3, 3]


def test_an_endless_source_is_read_only_a_little_ahead():
    source = itertools.count()
    results = map_batches(list, source, size=4, workers=1)
    assert next(results) == 0
    time.sleep(0.1)
    results.close()
    assert next(source) < 20


def test_a_failing_source_gives_its_results_and_then_its_error():
    def source():
        yield from range(3)
        raise OSError("unplugged")

    results = map_batches(list, source(), size=2, workers=2)
    assert list(itertools.islice(results, 3)) == [0, 1, 2]
    with pytest.raises(OSError, match="unplugged"):
        next(results)


def test_a_stream_under_way_takes_on_new_workers():
    workers, together = [1], threading.Barrier(6, timeout=60)

    def job(batch):
        if batch == [0]:
            workers[0] = 6
        else:
            together.wait()
        return batch

    assert list(map_batches(job, range(7), size=1, workers=lambda: workers[0])) == list(range(7))
