"""The executor for small jobs: the same functions, run at once in this process."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import psutil

T = TypeVar("T")


class InProcess:
    cores = 1

    @property
    def nodes(self) -> dict[str, int]:
        return {"this process": self.cores}

    @cached_property
    def memory(self) -> int:
        """Read once, since what actors have taken by then is still theirs to use."""
        return int(psutil.virtual_memory().available)

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        return _run(function, *args)

    def actor(self, cls: type, *args: Any, node: str | None = None) -> "_Actor":
        return _Actor(cls(*args))

    def share(self, build: Callable[..., T], *args: Any) -> "_Value[T]":
        return _Value(build(*args))


class _Actor:
    def __init__(self, instance: object) -> None:
        self._instance = instance
        self._one_at_a_time = threading.Lock()

    def call(self, method: Callable[..., T], *args: Any, **options: Any) -> Future[T]:
        with self._one_at_a_time:
            return _run(partial(method, self._instance, **options), *args)

    def close(self) -> None:
        self._instance = None


class _Value(Generic[T]):
    def __init__(self, value: T) -> None:
        self._value = value

    def get(self) -> T:
        return self._value


def _run(function: Callable[..., T], *args: Any) -> Future[T]:
    future: Future[T] = Future()
    try:
        future.set_result(function(*args))
    except Exception as error:
        future.set_exception(error)
    return future
