"""Where work runs. Enrolment and search see only this protocol; Ray is one implementation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)


class Actor(Protocol[T_co]):
    """A long-lived object. If it dies it is built again and its calls are retried."""

    def call(
        self, method: Callable[Concatenate[T_co, P], R], *args: P.args, **options: P.kwargs
    ) -> Future[R]:
        """Runs a method of the object's class, such as `Shard.load`, on the object."""

    def close(self) -> None: ...


class Shared(Protocol[T_co]):
    """A small handle on a large object that each worker process gets once and keeps."""

    def get(self) -> T_co: ...


class Executor(Protocol):
    """Tasks and calls may run twice. What they raise reaches the caller as the same type."""

    @property
    def cores(self) -> int: ...

    @property
    def memory(self) -> int:
        """Bytes that actors may use, over all nodes."""

    def submit(self, function: Callable[..., R], *args: Any) -> Future[R]: ...

    def actor(self, cls: type[T], *args: Any) -> Actor[T]: ...

    def share(self, build: Callable[..., T], *args: Any) -> Shared[T]:
        """A handle whose `get` returns `build(*args)`, built once in each process that asks."""


def in_order(futures: Iterable[Future[R]], window: int) -> Iterator[R]:
    """The results of lazily submitted `futures`, with at most `window` of them in flight."""
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        while pending and (len(pending) >= window or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
