"""Connecting this process to a running Ray cluster, quietly and leaving no trace in it."""

# Ray's annotations of its internals are incomplete.
# mypy: disable-error-code="attr-defined"

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from morf_dist.core.errors import MorfError, UsageError

SECONDS_TO_ANSWER = 4
TOKEN_HINT = "put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token"


@contextmanager
def joined(address: str) -> Iterator[None]:
    _check_form(address)
    _check_cluster(address)
    with driving(address):
        yield


@contextmanager
def driving(address: str) -> Iterator[None]:
    """This process is a driver of the cluster at `address`. No node is started."""
    import ray
    from ray._common.network_utils import is_localhost
    from ray._private import ray_constants, worker

    host = urlsplit(f"//{address}").hostname or ""
    with ExitStack() as undo:
        for module, name, value in [
            # Read from the environment once, and the program may have imported Ray already.
            (ray_constants, "ENABLE_RAY_CLUSTER", not is_localhost(host)),
            (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            # Ray would announce each lost worker on standard output, among the results.
            (worker, "_worker_logs_enabled", False),
        ]:
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)
        undo.callback(ray.shutdown)
        # Ray takes over the debugger and SIGTERM, which belong to the calling program.
        debugger = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            with environment(debugger):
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


def reload_token() -> None:
    """Makes Ray forget the authentication settings that it has cached."""
    from ray._raylet import AuthenticationTokenLoader, Config

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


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


def _check_cluster(address: str) -> None:
    """Finds in seconds what `ray.init` would retry for minutes."""
    import grpc
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.grpc_utils import init_grpc_channel
    from ray._private.services import find_node_ids
    from ray._raylet import GcsClient
    from ray.core.generated.gcs_service_pb2 import GetClusterIdRequest
    from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub
    from ray.exceptions import AuthenticationError

    reload_token()
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        with init_grpc_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            head = NodeInfoGcsServiceStub(channel)
            head.GetClusterId(GetClusterIdRequest(), timeout=SECONDS_TO_ANSWER)
        nodes = GcsClient(address=address).get_all_node_info(timeout=SECONDS_TO_ANSWER)
    except AuthenticationError as error:
        raise MorfError(f"no valid token for the cluster at {address}: {TOKEN_HINT}") from error
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise MorfError(f"the cluster at {address} refused the token: {TOKEN_HINT}") from error
        raise MorfError(
            f"no Ray cluster answers at {address}; give the address that `ray start --head` "
            "printed, usually on port 6379"
        ) from error
    if not find_node_ids() & {node.hex() for node in nodes}:
        raise MorfError(
            f"this machine is not a node of the cluster at {address}; run the command on one, "
            "or send it there with `morf submit`"
        )
