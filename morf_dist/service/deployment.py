"""The service as a Ray Serve application."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any, ClassVar

import ray
from fastapi import FastAPI
from pydantic import TypeAdapter
from ray import serve

from morf_dist.execution.connect import connect
from morf_dist.execution.executor import SECONDS_BETWEEN_LOOKS, Executor
from morf_dist.execution.ray.internals import keep_replica_port_closed
from morf_dist.search.layout import TooLarge
from morf_dist.service import limits
from morf_dist.service.app import create_app
from morf_dist.service.backend import Backend, Settings
from morf_dist.service.listener import SECONDS_TO_FINISH, Address, listening
from morf_dist.service.tokens import Tokens

QUIET = {"enable_access_log": False, "log_level": "ERROR"}
SECONDS_FOR_WORKERS = 600


def build(args: Mapping[str, Any]) -> serve.Application:
    """For Serve's config files. `args` are the `Settings`; the tokens are in the environment."""
    settings = TypeAdapter(Settings).validate_python(dict(args), extra="forbid")
    return application(settings, Tokens.read(os.environ))


def proxies(args: Mapping[str, Any]) -> serve.Application:
    """For Serve's config files: an idle replica on each of `args["nodes"]` nodes.

    Serve runs a proxy only on the head and beside a replica, and KubeRay calls a worker ready
    only if it has a proxy.
    """
    deployment = serve.deployment(
        name="idle",
        num_replicas=args["nodes"],
        max_replicas_per_node=1,
        ray_actor_options={"num_cpus": 0},
        logging_config=QUIET,
    )
    return deployment(_Idle).bind()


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
    return deployment(serve.ingress(_built_app)(_Replica)).bind(settings, tokens, address)


class _Replica:
    app: ClassVar[FastAPI]
    """A process holds one replica."""

    async def __init__(self, settings: Settings, tokens: Tokens, address: Address | None) -> None:  # type: ignore[misc]
        self._open = ExitStack()
        keep_replica_port_closed()
        executor = self._open.enter_context(connect("auto", None))
        # KubeRay deploys the application as soon as the head is up, before any worker has joined.
        patience = 0 if address else SECONDS_FOR_WORKERS
        backend = await asyncio.to_thread(backend_once_it_fits, settings, executor, patience)
        _Replica.app = create_app(self._open.enter_context(closing(backend)), tokens)
        if address:
            self._open.enter_context(listening(self.app, address))

    def __del__(self) -> None:
        self._open.close()


class _Idle:
    def __init__(self) -> None:
        keep_replica_port_closed()


def _built_app() -> FastAPI:
    """Serve calls this after the replica's constructor."""
    return _Replica.app


def backend_once_it_fits(settings: Settings, executor: Executor, seconds: float) -> Backend:
    """Waits up to `seconds` for nodes to bring the memory that the gallery needs."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        nodes = executor.nodes
        with suppress(TooLarge):
            return Backend(settings, executor)
        while executor.nodes == nodes and time.monotonic() < deadline:
            time.sleep(SECONDS_BETWEEN_LOOKS)
    return Backend(settings, executor)
