"""Batches from a stream that may pause, with results in order as soon as they are ready."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

from morf_dist.execution.batching import Batcher

T = TypeVar("T")
R = TypeVar("R")


def map_batches(
    function: Callable[[list[T]], Sequence[R]], items: Iterable[T], size: int, workers: int
) -> Iterator[R]:
    """A result for each of `items`, from `function` over batches of up to `size`.

    A slow source is answered item by item, a fast one in full batches, and memory stays flat.
    """
    batcher = Batcher[None, T, R](lambda _, batch: function(batch), lambda: size, lambda: workers)
    futures: SimpleQueue[Future[R] | BaseException | None] = SimpleQueue()
    # Two batches for each worker, and one that gathers.
    room = threading.Semaphore((2 * workers + 1) * size)
    stopped = threading.Event()

    def read() -> None:
        try:
            for item in items:
                room.acquire()
                if stopped.is_set():
                    return
                futures.put(batcher.submit(None, item))
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while isinstance(future := futures.get(), Future):
            yield future.result()
            room.release()
        if future:
            raise future
    finally:
        stopped.set()
        room.release()
        while not futures.empty():
            if isinstance(future := futures.get(), Future):
                future.cancel()
