"""Items that come one by one, worked on together."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")

_LULL_SECONDS = 0.001


class Batcher(Generic[K, T, R]):
    """Runs `function(key, items)` on threads, over whatever has gathered under one key.

    A lone item starts at once, and batches grow only with the load, up to `size()`.
    `workers()` is how many batches can be worked on at a time.
    """

    def __init__(
        self,
        function: Callable[[K, list[T]], Sequence[R]],
        size: Callable[[], int],
        workers: Callable[[], int],
    ) -> None:
        self._function, self._size, self._workers = function, size, workers
        # It is `_dispatch` that limits the threads.
        self._threads = ThreadPoolExecutor(sys.maxsize, thread_name_prefix="morf-batch")
        self._lock = threading.Lock()
        self._queues: dict[K, deque[tuple[T, Future[R]]]] = {}
        self._running, self._starting = 0, False

    @property
    def waiting(self) -> int:
        with self._lock:
            return sum(map(len, self._queues.values()))

    def submit(self, key: K, item: T) -> Future[R]:
        future: Future[R] = Future()
        with self._lock:
            self._queues.setdefault(key, deque()).append((item, future))
            self._dispatch()
        return future

    def _dispatch(self) -> None:
        if self._starting or not self._queues:
            return
        # A second batch for each worker fills the gaps in the first; it isn't worth a small one.
        is_large = len(next(iter(self._queues.values()))) >= self._size() / 2
        if self._running < self._workers() * (2 if is_large else 1):
            self._starting = True
            self._threads.submit(self._run)

    def _run(self) -> None:
        self._await_lull()
        with self._lock:
            key, taken = self._take()
            self._running, self._starting = self._running + 1, False
            self._dispatch()
        if wanted := [pair for pair in taken if pair[1].set_running_or_notify_cancel()]:
            self._settle(key, wanted)
        with self._lock:
            self._running -= 1
            self._dispatch()

    def _await_lull(self) -> None:
        """Items that come in a burst stay together."""
        before = 0
        while before < (now := self.waiting) < self._size():
            before = now
            time.sleep(_LULL_SECONDS)

    def _take(self) -> tuple[K, list[tuple[T, Future[R]]]]:
        key = next(iter(self._queues))
        queue = self._queues.pop(key)
        taken = [queue.popleft() for _ in range(min(self._size(), len(queue)))]
        if queue:
            self._queues[key] = queue  # At the back, so that keys take turns.
        return key, taken

    def _settle(self, key: K, batch: Sequence[tuple[T, Future[R]]]) -> None:
        items, futures = zip(*batch, strict=True)
        try:
            answered = list(zip(futures, self._function(key, list(items)), strict=True))
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, result in answered:
                future.set_result(result)
