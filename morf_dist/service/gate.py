"""What every request passes before its body is read: the token, its size, and the load."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morf_dist.service import failures, limits
from morf_dist.service.metrics import Metrics
from morf_dist.service.tokens import Right, Tokens

# Any other path needs the full token, so a new route is closed until it is listed here.
_NEEDS = {
    **dict.fromkeys(["/health", "/", "/page.js", "/page.css", "/icon.svg"], Right.NONE),
    **dict.fromkeys(["/identify", "/identify/batch", "/identify/stream", "/verify"], Right.SEARCH),
}
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]
_CAPACITY = Counter(requests=limits.REQUESTS, bytes=limits.REQUEST_BYTES, streams=limits.STREAMS)


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens, metrics: Metrics) -> None:
        self._app, self._tokens, self._metrics = app, tokens, metrics
        self._load: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        right = scope["right"] = self._tokens.right(headers.get("authorization", ""))
        needed = _NEEDS.get(scope["path"].removeprefix(scope.get("root_path", "")), Right.FULL)
        if scope["type"] == "websocket":
            if right < max(needed, Right.SEARCH):
                return await send({"type": "websocket.close", "code": 1008})
            return await self._stream(scope, receive, send)
        send = self._recording(scope, send)
        try:
            _require(right, needed)
            # Health is answered at any load, and strangers take up no capacity.
            with self._admitted(Counter(requests=1, bytes=_size(headers)) if needed else Counter()):
                await self._app(scope, _limited(receive), send)
        except ClientDisconnect:
            await failures.response(HTTPException(400, "the upload broke off"))(
                scope, receive, send
            )
        except Exception as error:
            await failures.response(error)(scope, receive, send)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """An error is told in a last message, since a refused handshake can give no reason."""
        accepted = False

        async def noting(message: Message) -> None:
            nonlocal accepted
            accepted = accepted or message["type"] == "websocket.accept"
            await send(message)

        try:
            with self._admitted(Counter(streams=1)):
                await self._app(scope, receive, noting)
        except Exception as error:
            told = failures.response(error)
            code = {500: 1011, 503: 1013}.get(told.status_code, 1008)
            with suppress(OSError, RuntimeError):  # The client has left.
                if not accepted:
                    await send({"type": "websocket.accept"})
                await send({"type": "websocket.send", "text": bytes(told.body).decode()})
                await send({"type": "websocket.close", "code": code})

    @contextmanager
    def _admitted(self, load: Counter[str]) -> Iterator[None]:
        if not self._load + load <= _CAPACITY:
            raise failures.overloaded()
        self._load += load
        try:
            yield
        finally:
            self._load -= load

    def _recording(self, scope: Scope, send: Send) -> Send:
        started = time.monotonic()

        async def recording(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                # The route's name and never the path, which is the client's own text.
                route = getattr(scope.get("route"), "name", "none")
                self._metrics.answered(route, message["status"], time.monotonic() - started)
            await send(message)

        return recording


def _require(right: Right, needed: Right) -> None:
    if needed and not right:
        raise HTTPException(401, "give a valid token, in the header `Authorization: Bearer TOKEN`")
    if right < needed:
        raise HTTPException(403, "this token may only identify and verify")


def _size(headers: Headers) -> int:
    """The most bytes that the body can turn out to have."""
    if "transfer-encoding" in headers:
        return limits.BODY_BYTES
    return _within_limit(int(headers.get("content-length", 0)))


def _limited(receive: Receive) -> Receive:
    received = 0

    async def limited() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(limits.SECONDS_OF_SILENCE):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the upload stalled") from None
        received = _within_limit(received + len(message.get("body", b"")))
        return message

    return limited


def _within_limit(size: int) -> int:
    if size > limits.BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {limits.BODY_BYTES >> 20} MiB")
    return size
