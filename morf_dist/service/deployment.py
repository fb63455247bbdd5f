"""The service as a Ray Serve application."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import ray
from fastapi import FastAPI
from pydantic import TypeAdapter
from ray import serve
from ray.serve._private import constants, replica

from morf_dist.execution.connect import connect
from morf_dist.service import limits
from morf_dist.service.app import create_app
from morf_dist.service.backend import Backend, Settings
from morf_dist.service.listener import SECONDS_TO_FINISH, Address, listening
from morf_dist.service.tokens import Tokens

QUIET = {"enable_access_log": False, "log_level": "ERROR"}


def build(args: Mapping[str, Any]) -> serve.Application:
    """For Serve's config files. `args` are the `Settings`; the tokens are in the environment."""
    settings = TypeAdapter(Settings).validate_python(dict(args), extra="forbid")
    return application(settings, Tokens.read(os.environ))


def application(
    settings: Settings, tokens: Tokens, address: Address | None = None
) -> serve.Application:
    """With an `address`, the replica runs on this machine and listens there itself.

    Serve's proxy spends as much CPU time on a request as a search does, and reads every body
    before the gate can refuse it.
    """
    # Any core that the replica held would be lost to the pool and to tasks.
    placement: dict[str, Any] = {"num_cpus": 0}
    if address:
        placement["label_selector"] = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    deployment = serve.deployment(
        name="morf",
        ray_actor_options=placement,
        # Above the gate's limits, so that it is the gate that refuses, at once.
        max_ongoing_requests=4 * (limits.REQUESTS + limits.STREAMS),
        max_queued_requests=4 * limits.REQUESTS,
        graceful_shutdown_wait_loop_s=0.1,
        graceful_shutdown_timeout_s=2 * SECONDS_TO_FINISH,
        max_constructor_retry_count=2,
        logging_config=QUIET,
    )
    return deployment(serve.ingress()(_Replica)).bind(settings, tokens, address)


class _Replica:
    async def __init__(self, settings: Settings, tokens: Tokens, address: Address | None) -> None:  # type: ignore[misc]
        self._open = ExitStack()
        _keep_grpc_closed()
        executor = self._open.enter_context(connect("auto", None))
        backend = await asyncio.to_thread(Backend, settings, executor)
        self._app = create_app(self._open.enter_context(closing(backend)), tokens)
        if address:
            self._open.enter_context(listening(self._app, address))

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app

    def __del__(self) -> None:
        self._open.close()


def _keep_grpc_closed() -> None:
    """After its constructor, a replica opens a gRPC port on every interface, used or not."""
    if not constants.RAY_SERVE_PROXY_USE_GRPC:
        replica.add_port_to_grpc_server = lambda server, address: None  # type: ignore[attr-defined]
