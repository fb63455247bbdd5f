"""Where work runs. Enrolment and search see only this protocol; Ray is one implementation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)

SECONDS_BETWEEN_LOOKS = 0.5
"""How often to ask whether the cluster has changed."""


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
    def nodes(self) -> Mapping[str, int]:
        """The cores of each node that takes work now, oldest first. It is cheap to ask often."""

    @property
    def cores(self) -> int: ...

    @property
    def memory(self) -> int:
        """Bytes that actors may use, over all nodes."""

    def submit(self, function: Callable[..., R], *args: Any) -> Future[R]: ...

    def actor(self, cls: type[T], *args: Any, node: str | None = None) -> Actor[T]:
        """`cls(*args)`, on `node` for as long as that lives; by default the nodes take turns."""

    def share(self, build: Callable[..., T], *args: Any) -> Shared[T]:
        """A handle whose `get` returns `build(*args)`, built once in each process that asks."""


def current(amount: int | Callable[[], int]) -> Callable[[], int]:
    """A function for an amount that may be fixed."""
    return amount if callable(amount) else lambda: amount


def in_order(futures: Iterable[Future[R]], window: int | Callable[[], int]) -> Iterator[R]:
    """The results of lazily submitted `futures`, with at most `window` of them in flight.

    A `window` that is a function may change at any time, even while the oldest is awaited.
    """
    width = current(window)
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        while pending and (pending[0].done() or len(pending) >= width()):
            if wait([pending[0]], SECONDS_BETWEEN_LOOKS).done:
                yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
