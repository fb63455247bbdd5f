"""The service's own port."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from morf_dist.core.errors import MorfError
from morf_dist.service import limits

SECONDS_TO_FINISH = 5
"""What requests in progress get when the service stops."""


class Address(NamedTuple):
    host: str
    port: int

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"


def free_address(host: str, port: int) -> Address:
    """An address that can be listened at now. Port 0 becomes a free one."""
    with _server_socket(Address(host, port)) as trial:
        return Address(*trial.getsockname()[:2])


@contextmanager
def listening(app: ASGIApp, address: Address) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        timeout_keep_alive=90,  # Longer than that of load balancers, which must close first.
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
        ws_max_size=limits.BODY_BYTES,
        ws_per_message_deflate=False,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([_server_socket(address)],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _server_socket(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise MorfError(
            f"cannot listen on {address.host}, port {address.port}: {cause}; see --host and --port"
        ) from error
