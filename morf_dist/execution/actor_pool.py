"""An actor for each core of a cluster whose nodes come and go."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from morf_dist.execution.executor import Actor, Executor

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

_Core = tuple[str, int]


class ActorPool(Generic[T]):
    """Each actor is `cls(*args)`, built when a call first needs it. For use from one thread."""

    def __init__(self, executor: Executor, cls: type[T], *args: Any) -> None:
        self._executor, self._cls, self._args = executor, cls, args
        self._actors: dict[_Core, Actor[T]] = {}
        self._calls: dict[_Core, list[Future[Any]]] = {}

    def call(
        self, method: Callable[Concatenate[T, P], R], *args: P.args, **options: P.kwargs
    ) -> Future[R]:
        """Runs `method` on the least busy actor."""
        cores = [(node, at) for node, count in self._executor.nodes.items() for at in range(count)]
        self._calls = {
            core: [call for call in self._calls.get(core, ()) if not call.done()]
            for core in (*cores, *self._actors)
        }
        # Those of a lost node have been restarted elsewhere, to finish their calls.
        for core in self._actors.keys() - cores:
            if not self._calls[core]:
                self._actors.pop(core).close()
        core = min(cores, key=lambda core: len(self._calls[core]))
        if core not in self._actors:
            self._actors[core] = self._executor.actor(self._cls, *self._args, node=core[0])
        self._calls[core].append(self._actors[core].call(method, *args, **options))
        return self._calls[core][-1]

    def close(self) -> None:
        for actor in self._actors.values():
            actor.close()
