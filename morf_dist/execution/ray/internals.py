"""Every private name of Ray's that is used, each with the reason why no public one will do.

A release of Ray may drop any of them. A privacy guard then refuses to go on, and a convenience
is done without. Importing this module does not import Ray.
"""

# Ray's annotations of its internals are incomplete.
# mypy: disable-error-code="attr-defined"

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from morf_dist.core.errors import MorfError

TOKEN_HINT = "put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token"
SECONDS_TO_ANSWER = 4

_GONE = ImportError, AttributeError


def in_job() -> bool:
    """Whether Ray's Jobs API started this process. Ray tells only after `ray.init`."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def driver_settings(loopback: bool) -> Iterator[None]:
    """Ray reads the variables for these once, and the program may have imported it already."""
    with ExitStack() as undo:

        def change(module: object, name: str, value: bool) -> None:
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)

        with _guard("keep to loopback and leave the working folder unsent"):
            from ray._private import ray_constants

            change(ray_constants, "ENABLE_RAY_CLUSTER", not loopback)
            change(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        # Whatever `log_to_driver` says, each lost worker would be announced among the results.
        with suppress(*_GONE):
            from ray._private import worker

            change(worker, "_worker_logs_enabled", False)
        yield


def reload_token() -> None:
    """Ray caches its token for the life of a process, which may use several clusters in turn."""
    with _guard("use a fresh token"):
        from ray._raylet import AuthenticationTokenLoader, Config

        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()


def keep_replica_port_closed() -> None:
    """For a Serve replica's constructor. Serve then opens a gRPC port on every interface.

    It has no setting against that, and in some releases the port asks for no token. The port
    stays if the user has told Serve to send requests through it.
    """
    with _guard("keep a Serve replica's gRPC port closed"):
        from grpc.aio._server import Server
        from ray.serve._private.constants import RAY_SERVE_PROXY_USE_GRPC

        if not RAY_SERVE_PROXY_USE_GRPC:
            Server.add_insecure_port = Server.add_secure_port = lambda *_: None


def check_cluster(address: str) -> None:
    """Finds in seconds what `ray.init`, which has no time limit, would retry for minutes."""
    with suppress(*_GONE):
        import grpc
        from ray._private.authentication import authentication_token_setup as setup
        from ray._private.grpc_utils import init_grpc_channel
        from ray._private.services import find_node_ids
        from ray._raylet import GcsClient
        from ray.core.generated.gcs_service_pb2 import GetClusterIdRequest
        from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub
        from ray.exceptions import AuthenticationError

        try:
            setup.ensure_token_if_auth_enabled(create_token_if_missing=False)
            with init_grpc_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                head = NodeInfoGcsServiceStub(channel)
                head.GetClusterId(GetClusterIdRequest(), timeout=SECONDS_TO_ANSWER)
            nodes = GcsClient(address=address).get_all_node_info(timeout=SECONDS_TO_ANSWER)
        except AuthenticationError as error:
            raise MorfError(f"no valid token for the cluster at {address}: {TOKEN_HINT}") from error
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                problem = f"the cluster at {address} refused the token: {TOKEN_HINT}"
            else:
                problem = (
                    f"no Ray cluster answers at {address}; give the address that "
                    "`ray start --head` printed, usually on port 6379"
                )
            raise MorfError(problem) from error
        if not find_node_ids() & {node.hex() for node in nodes}:
            raise MorfError(
                f"this machine is not a node of the cluster at {address}; run the command on one, "
                "or send it there with `morf submit`"
            )


def unpin(reference: Any) -> None:
    """Pickling a reference keeps its object until the driver ends, and no call undoes that."""
    with suppress(*_GONE):
        from ray._private.worker import global_worker

        global_worker.core_worker.remove_object_ref_reference(reference)


def job_client(address: str, timeout: tuple[float, float]) -> Any:
    """A `JobSubmissionClient` whose requests have a time limit, for which it has no option."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, *args: Any, **options: Any) -> Any:
            return super()._do_request(*args, **{"timeout": timeout, **options})

    return Client(address)


@contextmanager
def _guard(purpose: str) -> Iterator[None]:
    import ray

    try:
        yield
    except _GONE as error:
        raise MorfError(
            f"morf_dist cannot make Ray {ray.__version__} {purpose} ({error}); upgrade morf_dist, "
            "install an earlier Ray, or use `--cluster none`"
        ) from error
