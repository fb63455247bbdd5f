"""Images from many requests, searched for together."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[K, T, R]):
    """Runs `function(key, items)` on threads, over whatever has gathered under one key.

    Nothing waits for a timer: a lone item starts at once, and batches grow only with the load.
    """

    def __init__(
        self, function: Callable[[K, list[T]], Sequence[R]], size: Callable[[], int], cores: int
    ) -> None:
        self._function, self._size, self._cores = function, size, cores
        self._threads = ThreadPoolExecutor(2 * cores, thread_name_prefix="morf-search")
        self._queues: dict[K, deque[tuple[T, asyncio.Future[R]]]] = {}
        self._running = 0

    @property
    def waiting(self) -> int:
        return sum(map(len, list(self._queues.values())))

    def submit(self, key: K, item: T) -> asyncio.Future[R]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[R] = loop.create_future()
        self._queues.setdefault(key, deque()).append((item, future))
        loop.call_soon(self._dispatch)
        return future

    def _dispatch(self) -> None:
        while self._queues and self._running < 2 * self._cores:
            key, queue = next(iter(self._queues.items()))
            # A second batch for each core fills the gaps in the first; it isn't worth a small one.
            if self._running >= self._cores and len(queue) < self._size() // 2:
                return
            taken = [queue.popleft() for _ in range(min(self._size(), len(queue)))]
            del self._queues[key]
            if queue:
                self._queues[key] = queue  # At the back, so that keys take turns.
            if wanted := [(item, future) for item, future in taken if not future.cancelled()]:
                items, futures = zip(*wanted, strict=True)
                self._running += 1
                asyncio.wrap_future(
                    self._threads.submit(self._function, key, list(items))
                ).add_done_callback(partial(self._settle, futures))

    def _settle(
        self, futures: Sequence[asyncio.Future[R]], batch: asyncio.Future[Sequence[R]]
    ) -> None:
        self._running -= 1
        for at, future in enumerate(futures):
            if future.cancelled():
                continue
            if error := batch.exception():
                future.set_exception(error)
                future.exception()  # Or asyncio would log it, names and all, if nobody waits.
            else:
                future.set_result(batch.result()[at])
        self._dispatch()
