"""A large object that each process builds once, from arguments that an actor holds."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar

import ray
from ray.exceptions import RayError

from morf_dist.core.errors import MorfError
from morf_dist.execution.ray import worker
from morf_dist.execution.ray.failures import explain

T = TypeVar("T")

KEPT_PER_WORKER = 4


class RayShared(Generic[T]):
    """The driver's handle. Its holder lives as long as it does; a copy is only a name."""

    NAMESPACE = "morf"

    def __init__(self, name: str, build: Callable[[], T], holder: object) -> None:
        self._name = name
        self._build = cache(build)
        self._holder = holder

    def get(self) -> T:
        return self._build()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Named, (self._name,)


class _Named:
    def __init__(self, name: str) -> None:
        self._name = name

    def get(self) -> Any:
        return _fetch(self._name)


@lru_cache(KEPT_PER_WORKER)
def _fetch(name: str) -> Any:
    if not ray.is_initialized():
        raise MorfError("the cluster that held a shared object is closed")
    try:
        holder = ray.get_actor(name, RayShared.NAMESPACE)
        # `ray.get` would lend this task's core while it waits, and Ray would start more workers.
        packed: bytes = holder.constructor.remote().future().result()
    except ValueError as error:
        raise MorfError("a shared object was used after the driver let go of it") from error
    except RayError as error:
        raise explain(error) from error
    return worker.evaluate(packed)
