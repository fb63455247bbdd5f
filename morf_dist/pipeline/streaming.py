"""Batches from a stream that may pause, with results in order as soon as they are ready."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _End:
    def __init__(self, error: BaseException | None = None) -> None:
        self.error = error


def map_batches(
    function: Callable[[list[T]], Iterable[R]], items: Iterable[T], size: int, workers: int
) -> Iterator[R]:
    """`function` over batches of `items`, on threads, for `workers` that can each take one.

    A batch is whatever has arrived when a worker is free, up to `size`. So a slow source is
    answered item by item, a fast one in full batches, and memory stays flat. A full batch may
    also wait behind each worker's, and fills the pauses in it.
    """
    arrived: queue.Queue[Any] = queue.Queue(size)
    started: queue.Queue[Future[Iterable[R]] | _End] = queue.Queue()
    free = threading.Semaphore(2 * workers)
    stopped = threading.Event()
    pool = ThreadPoolExecutor(2 * workers)
    running: set[Future[Iterable[R]]] = set()

    def offer(item: T | _End) -> bool:
        while not stopped.is_set():
            with suppress(queue.Full):
                arrived.put(item, timeout=0.2)
                return True
        return False

    def read() -> None:
        try:
            all(map(offer, items))
            offer(_End())
        except BaseException as error:
            offer(_End(error))

    def dispatch() -> None:
        while free.acquire() and not stopped.is_set():
            batch = [arrived.get()]
            while len(batch) < size and not isinstance(batch[-1], _End):
                try:
                    batch.append(arrived.get(timeout=0.001))
                except queue.Empty:
                    if len(running) < workers:
                        break
            end = batch.pop() if isinstance(batch[-1], _End) else None
            # The pool refuses work once the reader of the results has left.
            with suppress(RuntimeError):
                if batch:
                    running.add(future := pool.submit(function, batch))
                    future.add_done_callback(running.discard)
                    started.put(future)
            if end:
                started.put(end)
                return

    for target in (read, dispatch):
        threading.Thread(target=target, daemon=True).start()
    try:
        while not isinstance(outcome := started.get(), _End):
            results = outcome.result()
            free.release()
            yield from results
        if outcome.error:
            raise outcome.error
    finally:
        stopped.set()
        free.release()
        with suppress(queue.Full):
            arrived.put_nowait(_End())
        pool.shutdown(wait=False, cancel_futures=True)
