"""The one Ray connection that a process can have, shared by all its executors."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from morf_dist.core.errors import UsageError
from morf_dist.execution.ray.driver import driving, joined
from morf_dist.execution.ray.embedded import embedded
from morf_dist.execution.ray.internals import in_job

_lock = threading.Lock()
_connection = ExitStack()
_users: list[str] = []
"""The setting that the connection was opened with, once for each executor on it."""


def surrounded() -> bool:
    """Whether there is a cluster to use that isn't embedded Ray."""
    with _lock:
        if _users:
            return _users[0] != "local"
        return in_job() or _initialised()


@contextmanager
def attached(cluster: str) -> Iterator[None]:
    """Ray is connected inside. The last user closes it, unless the calling program opened it."""
    with _lock:
        if not _users:
            _open(cluster)
        elif cluster not in ("auto", _users[0]):
            raise _taken(cluster)
        _users.append(_users[0] if _users else cluster)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _connection.close()


def _open(cluster: str) -> None:
    if not _initialised():
        _connection.enter_context(_connection_to(cluster))
    elif cluster != "auto":
        raise _taken(cluster)


def _connection_to(cluster: str) -> AbstractContextManager[None]:
    if cluster == "local":
        return embedded()
    if cluster == "auto":
        return driving(os.environ["RAY_ADDRESS"])
    return joined(cluster)


def _initialised() -> bool:
    if "ray" not in sys.modules:
        return False
    import ray

    return ray.is_initialized()


def _taken(cluster: str) -> UsageError:
    return UsageError(
        f"cannot use the cluster {cluster!r}: this process is already connected to another Ray "
        "cluster; give 'auto' to use that one, or 'none'"
    )
