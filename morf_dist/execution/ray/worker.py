"""What runs in Ray's workers, and the bytes that travel to and from them.

Calls and outcomes are pickled here and not by Ray, so that arrays arrive writable, as they do
without a cluster, and errors neither get Ray's wrapper nor put names into Ray's logs.
"""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle

from morf_dist.core.errors import MorfError

Answer = tuple[str, bytes]
"""The node that a call ran on, and its outcome."""


class WorkerTraceback(Exception):
    """The cause of an error from a worker, which shows where it was raised."""


def pack(*call: Any) -> bytes:
    try:
        folder = Path.cwd()
    except FileNotFoundError:  # A service may outlive the folder that it was started in.
        folder = Path("/")
    return pickle.dumps((folder, sys.path, cloudpickle.dumps(call)))


@contextmanager
def _unpacked(packed: bytes) -> Iterator[Any]:
    """The call, with the driver's imports and folder as far as this node has them."""
    folder, import_path, call = pickle.loads(packed)
    sys.path.extend(entry for entry in import_path if entry not in sys.path)
    with chdir(folder if os.access(folder, os.X_OK) else Path.cwd()):
        yield pickle.loads(call)


def evaluate(packed: bytes) -> Any:
    with _unpacked(packed) as (function, *args):
        return function(*args)


def run_task(packed: bytes) -> Answer:
    return _node(), _outcome_of(evaluate, packed)


class Host:
    """Holds an actor's object. It is built on first use, so a failure reaches a caller."""

    def __init__(self, reference: bytes) -> None:
        self._reference = reference
        self._instance: Any = None

    def build(self) -> bytes:
        return _outcome_of(self._build)

    def call(self, packed: bytes) -> Answer:
        return _node(), _outcome_of(self._call, packed)

    def constructor(self) -> bytes:
        return ray.get(pickle.loads(self._reference))

    def _build(self) -> None:
        if self._instance is None:
            self._instance = evaluate(self.constructor())

    def _call(self, packed: bytes) -> Any:
        self._build()
        with _unpacked(packed) as (method, args, options):
            return method(self._instance, *args, **options)


def value_of(outcome: bytes) -> Any:
    """Returns what the call returned, or raises what it raised."""
    value, trace = pickle.loads(outcome)
    if trace is None:
        return value
    raise value from WorkerTraceback(trace)


def _node() -> str:
    return ray.get_runtime_context().get_node_id()


def _outcome_of(function: Callable[..., Any], *args: Any) -> bytes:
    try:
        return cloudpickle.dumps((function(*args), None))
    except Exception as error:
        return cloudpickle.dumps((_portable(error), "\n" + traceback.format_exc()))


def _portable(error: Exception) -> object:
    """Something that unpickles as `error`, with the same message."""
    for form in (error, _WithoutConstructor(error)):
        try:
            if str(pickle.loads(cloudpickle.dumps(form))) == str(error):
                return form
        except Exception:
            continue
    return MorfError(f"{type(error).__name__}: {error}")


class _WithoutConstructor:
    """Pickle passes an error's message to its constructor, which may expect something else."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self._error)
        return kind.__new__, (kind, *self._error.args), vars(self._error)
