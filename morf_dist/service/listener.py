"""The service's own port."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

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


class _Connection(HttpToolsProtocol):
    """Dropped if it keeps the service waiting between requests.

    Uvicorn's own timer starts only after an answer, and any byte stops it: it lets a client stay
    for ever that says nothing, trickles headers or a refused body, or doesn't read.
    """

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_timer()

    def handle_websocket_upgrade(self) -> None:
        self._stop_timer()
        super().handle_websocket_upgrade()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _restart_timer(self) -> None:
        self._stop_timer()
        self._timer = self.loop.call_later(limits.IDLE_CONNECTION_SECONDS, self._drop_if_idle)

    def _drop_if_idle(self) -> None:
        if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
            self._restart_timer()  # A request in progress has the gate's deadlines.
        else:
            self.transport.abort()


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
        http=_Connection,
        timeout_keep_alive=limits.IDLE_CONNECTION_SECONDS,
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
