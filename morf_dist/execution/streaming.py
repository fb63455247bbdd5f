"""Batches from a stream that may pause, with results in order as soon as they are ready."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

from morf_dist.execution.batching import Batcher
from morf_dist.execution.executor import current

T = TypeVar("T")
R = TypeVar("R")


def map_batches(
    function: Callable[[list[T]], Sequence[R]],
    items: Iterable[T],
    size: int | Callable[[], int],
    workers: int | Callable[[], int],
) -> Iterator[R]:
    """A result for each of `items`, from `function` over batches of up to `size`.

    A slow source is answered item by item, a fast one in full batches, and memory stays flat.
    Given as functions, `size` and `workers` may change while the stream runs.
    """
    size_now, workers_now = current(size), current(workers)
    batcher = Batcher[None, T, R](lambda _, batch: function(batch), size_now, workers_now)
    futures: SimpleQueue[Future[R] | BaseException | None] = SimpleQueue()
    taken, stopped = threading.Event(), threading.Event()

    def is_full() -> bool:
        # Two batches for each worker, and one that gathers.
        return futures.qsize() >= (2 * workers_now() + 1) * size_now()

    def read() -> None:
        try:
            for item in items:
                while is_full() and not stopped.is_set():
                    taken.wait()
                    taken.clear()
                if stopped.is_set():
                    return
                futures.put(batcher.submit(None, item))
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while isinstance(future := futures.get(), Future):
            taken.set()
            yield future.result()
        if future:
            raise future
    finally:
        stopped.set()
        taken.set()
        while not futures.empty():
            if isinstance(future := futures.get(), Future):
                future.cancel()
