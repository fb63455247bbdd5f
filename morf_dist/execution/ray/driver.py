"""Connecting this process to a running Ray cluster, quietly and leaving no trace in it."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from urllib.parse import urlsplit

from morf_dist.core.errors import MorfError, UsageError
from morf_dist.execution.ray import internals


@contextmanager
def joined(address: str) -> Iterator[None]:
    _check_form(address)
    internals.reload_token()
    internals.check_cluster(address)
    with driving(address):
        yield


@contextmanager
def driving(address: str) -> Iterator[None]:
    """This process is a driver of the cluster at `address`. No node is started."""
    import ray

    with ExitStack() as undo:
        undo.enter_context(internals.driver_settings(loopback=_is_loopback(address)))
        undo.callback(ray.shutdown)
        # Ray takes over the debugger and SIGTERM, which belong to the calling program.
        debugger = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            # Ray 2.55 prints a tip about accelerators unless this is set.
            with environment({**debugger, "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError) as error:
            raise MorfError(f"cannot join the Ray cluster at {address}: {error}") from error
        finally:
            if on_terminate is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)
        yield


@contextmanager
def environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Sets variables, or unsets those given as None, and puts them back afterwards."""
    before = {name: os.environ.get(name) for name in changes}
    _update_environment(changes)
    try:
        yield
    finally:
        _update_environment(before)


def _is_loopback(address: str) -> bool:
    host = urlsplit(f"//{address}").hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _update_environment(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _check_form(address: str) -> None:
    if "://" in address:
        raise UsageError(
            f"the cluster {address!r} is a URL: give the head node's host:port, such as "
            "head:6379, or send the command there with `morf submit`"
        )
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise UsageError(f"cluster must be auto, none, local or host:port, not {address!r}")
