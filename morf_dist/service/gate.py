"""What every request passes on its way in: the token, its size, the load, and its deadlines."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morf_dist.service import failures, limits
from morf_dist.service.metrics import Metrics
from morf_dist.service.page_routes import PAGE_FILES
from morf_dist.service.tokens import Right, Tokens

# Any other path needs the full token, so a new route is closed until it is listed here.
_NEEDS = {
    **dict.fromkeys(["/health", *PAGE_FILES], Right.NONE),
    **dict.fromkeys(["/identify", "/identify/batch", "/identify/stream", "/verify"], Right.SEARCH),
    **dict.fromkeys(["/preview", "/state"], Right.SEARCH),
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

_Charge = Callable[[Counter[str]], None]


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
            if needed:
                await self._request(scope, headers, receive, send)
            else:  # Health is answered at any load, and strangers take up no capacity.
                await self._app(scope, receive, send)
        except ClientDisconnect:
            await failures.response(HTTPException(400, "the upload broke off"))(
                scope, receive, send
            )
        except Exception as error:
            await failures.response(error)(scope, receive, send)

    async def _request(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """A body is charged as it arrives, so that one merely promised keeps nobody out."""
        declared = _within_limit(int(headers.get("content-length", 0)))
        self._require_room(Counter(requests=1, bytes=declared))
        late = f"no answer in {limits.REQUEST_SECONDS} seconds; a change may still take effect"
        with self._account() as charge:
            if has_body(headers):
                receive = _metered(receive, charge)
            else:
                charge(Counter(requests=1))
            async with failures.deadline(limits.REQUEST_SECONDS, 504, late):
                await self._app(scope, receive, send)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """An error is told in a last message, since a refused handshake can give no reason."""
        accepted = False

        async def noting(message: Message) -> None:
            nonlocal accepted
            accepted = accepted or message["type"] == "websocket.accept"
            await send(message)

        try:
            with self._account() as charge:
                charge(Counter(streams=1))
                await self._app(scope, receive, noting)
        except Exception as error:
            told = failures.response(error)
            code = {500: 1011, 503: 1013}.get(told.status_code, 1008)
            with suppress(OSError, RuntimeError):  # The client has left, or doesn't read.
                async with asyncio.timeout(limits.IDLE_CONNECTION_SECONDS):
                    if not accepted:
                        await send({"type": "websocket.accept"})
                    await send({"type": "websocket.send", "text": bytes(told.body).decode()})
                    await send({"type": "websocket.close", "code": code})

    def _require_room(self, load: Counter[str]) -> None:
        if not self._load + load <= _CAPACITY:
            raise failures.overloaded()

    @contextmanager
    def _account(self) -> Iterator[_Charge]:
        """A function that takes capacity or refuses. All that it took is freed after the block."""
        taken: Counter[str] = Counter()

        def charge(load: Counter[str]) -> None:
            self._require_room(load)
            self._load += load
            taken.update(load)

        try:
            yield charge
        finally:
            self._load -= taken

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


def has_body(headers: Headers) -> bool:
    return "transfer-encoding" in headers or int(headers.get("content-length", 0)) > 0


def _metered(receive: Receive, charge: _Charge) -> Receive:
    """`receive`, holding the body to its size and pace, and charging each part of it."""
    received, slack, is_last = 0, float(limits.UPLOAD_LAG_SECONDS), False
    slow = f"the upload stalled, or fell below {limits.UPLOAD_BYTES_PER_SECOND} bytes a second"

    async def metered() -> Message:
        nonlocal received, slack, is_last
        if is_last:
            return await receive()
        asked = time.monotonic()
        async with failures.deadline(slack, 408, slow):
            message = await receive()
        if message["type"] == "http.request":
            size, is_last = len(message.get("body", b"")), not message.get("more_body")
            received = _within_limit(received + size)
            charge(Counter(bytes=size, requests=int(is_last)))
            # Waiting uses slack up and bytes earn it back, but a fast start can't be saved up.
            earned = size / limits.UPLOAD_BYTES_PER_SECOND - (time.monotonic() - asked)
            slack = min(slack + earned, limits.UPLOAD_LAG_SECONDS)
        return message

    return metered


def _within_limit(size: int) -> int:
    if size > limits.BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {limits.BODY_BYTES >> 20} MiB")
    return size
