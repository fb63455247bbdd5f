"""The executor on a connected Ray cluster."""

import itertools
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import ray
from ray import cloudpickle
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from morf_dist.core.errors import MorfError
from morf_dist.execution.executor import SECONDS_BETWEEN_LOOKS
from morf_dist.execution.ray import internals, worker
from morf_dist.execution.ray.embedded import NODE_LABEL, ONE_THREAD
from morf_dist.execution.ray.failures import explain
from morf_dist.execution.ray.shared import RayShared

T = TypeVar("T")

TASK_RETRIES = 5
CALL_RETRIES = 12
"""Calls to an actor on a lost node use up retries until Ray has noticed the loss."""

_run_task = ray.remote(worker.run_task)
_Host: Any = ray.remote(worker.Host)


class _Call(NamedTuple):
    target: Any
    packed: bytes
    keep: object
    """Ray ends an actor, or a shared object's holder, once nothing here refers to it."""
    from_any_node: bool
    """Whether its answer counts even from a node that has not been checked."""
    future: Future[Any]


class RayExecutor:
    def __init__(self) -> None:
        self.is_embedded = any(NODE_LABEL in node["Labels"] for node in _working_nodes())
        # Embedded Ray's workers have one thread already, and start sooner without an environment.
        self._options: dict[str, Any] = (
            {} if self.is_embedded else {"runtime_env": {"env_vars": ONE_THREAD}}
        )
        self._task = _run_task.options(num_cpus=1, max_retries=TASK_RETRIES, **self._options)
        self._lock = threading.RLock()
        self._closed = False
        self._pending: dict[Future[Any], tuple[Any, _Call]] = {}
        self._actors: weakref.WeakSet[_Actor] = weakref.WeakSet()
        self._turn = itertools.count()
        self._resources: dict[str, dict[str, float]] = {}
        self._next_look = 0.0
        # Callers' callbacks must not run on Ray's own thread, which they could block.
        self._delivery = ThreadPoolExecutor(4, thread_name_prefix="morf-results")
        self._admission = ThreadPoolExecutor(1, thread_name_prefix="morf-new-nodes")
        self._admit: Callable[[Collection[str]], None] | None = None
        self._admitted: set[str] = set()

    @property
    def nodes(self) -> dict[str, int]:
        return {node: max(1, int(has.get("CPU", 0))) for node, has in self._look().items()}

    @property
    def cores(self) -> int:
        return sum(self.nodes.values())

    @property
    def memory(self) -> int:
        return int(sum(has.get("memory", 0) for has in self._look().values()))

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        return self._send(self._task, (function, *args))

    def actor(self, cls: type, *args: Any, node: str | None = None) -> "_Actor":
        actor = self._host(cls, args, node)
        with self._while_open():
            actor.handle.build.remote()
        return actor

    def share(self, build: Callable[..., T], *args: Any) -> RayShared[T]:
        name = f"morf-{uuid.uuid4().hex}"
        holder = self._host(build, args, None, name=name, namespace=RayShared.NAMESPACE)
        return RayShared(name, partial(build, *args), holder)

    def check_nodes(self, check: Callable[[Collection[str]], None]) -> None:
        """Calls `check` on all nodes now, and on each later one before its first result counts."""
        nodes = self._addresses().keys()
        check(nodes)
        self._admit, self._admitted = check, set(nodes)

    def on_nodes(
        self, nodes: Collection[str], function: Callable[..., T], *args: Any
    ) -> dict[str, T]:
        """Runs once on each of `nodes`, busy or not. Results are keyed by a name for the user."""
        addresses, futures = self._addresses(), {}
        for node in nodes:
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            task = _run_task.options(num_cpus=0, scheduling_strategy=there, **self._options)
            name = f"node {node[:8]} at {addresses.get(node)}"
            futures[name] = self._send(task, (function, *args), from_any_node=True)
        return {name: future.result() for name, future in futures.items()}

    def close(self) -> None:
        """Ends this executor's work. The cluster may go on, with other users."""
        with self._lock:
            for actor in list(self._actors):
                actor.close()
            self._closed = True
            pending, self._pending = self._pending, {}
            for reference, _ in pending.values():
                if ray.is_initialized():
                    ray.cancel(reference)
        self._delivery.shutdown(wait=False)
        self._admission.shutdown(wait=False)
        for future in pending:
            if future.set_running_or_notify_cancel():
                future.set_exception(_closed())

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        # After a shutdown, any call into Ray would start a new one with its public defaults.
        with self._lock:
            if self._closed or not ray.is_initialized():
                raise _closed()
            try:
                yield
            except RayError as error:
                raise explain(error) from error

    def _addresses(self) -> dict[str, str]:
        with self._while_open():
            return {n["NodeID"]: n["NodeManagerAddress"] for n in ray.nodes() if n["Alive"]}

    def _look(self) -> dict[str, dict[str, float]]:
        """The resources of each working node, in the order in which they were first seen."""
        with self._while_open():
            if time.monotonic() >= self._next_look:
                now = {node["NodeID"]: node["Resources"] for node in _working_nodes()}
                self._resources = {id: now[id] for id in (*self._resources, *now) if id in now}
                self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
            return self._resources

    def _host(
        self, build: Callable[..., Any], args: tuple[Any, ...], node: str | None, **naming: str
    ) -> "_Actor":
        packed = worker.pack(build, *args)
        with self._while_open():
            nodes = list(self.nodes)
            node = node or nodes[next(self._turn) % len(nodes)]
            # The arguments stay on the driver's node, where a restart will find them.
            constructor = ray.put(packed)
            handle = _Host.options(
                num_cpus=0,
                # Ray puts an actor that asks for nothing on a random node, whatever its affinity.
                memory=1,
                max_restarts=-1,
                max_task_retries=CALL_RETRIES,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True),
                **naming,
                **self._options,
            ).remote(_disguised(constructor))
            actor = _Actor(self, handle, (constructor, args))
            self._actors.add(actor)
        return actor

    def _send(
        self, target: Any, call: tuple[Any, ...], keep: object = None, from_any_node: bool = False
    ) -> Future[Any]:
        sent = _Call(target, worker.pack(*call), (call, keep), from_any_node, Future())
        self._start(sent)
        return sent.future

    def _start(self, call: _Call) -> None:
        with self._while_open():
            reference = call.target.remote(call.packed)
            self._pending[call.future] = reference, call
            reference.future().add_done_callback(partial(self._arrived, call.future))

    def _arrived(self, future: Future[Any], answer: Future[worker.Answer]) -> None:
        # Closing, which settles the future, may come at any moment.
        with suppress(KeyError, RuntimeError):
            _, call = self._pending[future]
            if self._admit and not (
                call.from_any_node or answer.exception() or answer.result()[0] in self._admitted
            ):
                self._admission.submit(self._deliver_from_new_node, call, answer)
            else:
                self._delivery.submit(self._deliver, future, answer)

    def _deliver_from_new_node(self, call: _Call, answer: Future[worker.Answer]) -> None:
        node, _ = answer.result()
        try:
            if self._admit and node not in self._admitted:
                self._admit([node])
                self._admitted.add(node)
        except Exception as error:
            with suppress(MorfError):
                if node not in self._addresses():  # Lost before it could be checked.
                    self._start(call)
                    return
            answer = Future()
            answer.set_exception(error)
        with suppress(RuntimeError):
            self._delivery.submit(self._deliver, call.future, answer)

    def _deliver(self, future: Future[Any], answer: Future[worker.Answer]) -> None:
        with self._lock:
            if not self._pending.pop(future, None) or not future.set_running_or_notify_cancel():
                return
        try:
            future.set_result(worker.value_of(answer.result()[1]))
        except RayError as error:
            future.set_exception(explain(error))
        except Exception as error:
            future.set_exception(error)


class _Actor:
    def __init__(self, executor: RayExecutor, handle: Any, needed_to_restart: object) -> None:
        self.handle = handle
        self._executor = executor
        self._needed_to_restart = needed_to_restart

    def call(self, method: Callable[..., T], *args: Any, **options: Any) -> Future[T]:
        return self._executor._send(self.handle.call, (method, args, options), keep=self)

    def close(self) -> None:
        with suppress(MorfError), self._executor._while_open():
            ray.kill(self.handle)
        self._needed_to_restart = None


def _working_nodes() -> list[dict[str, Any]]:
    """The live nodes that take work; a head node without cores counts only when it is alone."""
    alive = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda n: n["NodeID"])
    return [node for node in alive if node["Resources"].get("CPU")] or alive


def _disguised(reference: Any) -> bytes:
    """Ray prints a warning for a restartable actor's reference, even one that is kept alive."""
    pickled = cloudpickle.dumps(reference)
    internals.unpin(reference)
    return pickled


def _closed() -> MorfError:
    return MorfError("the connection to the cluster is closed")
