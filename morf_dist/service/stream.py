"""One WebSocket connection of the identify stream."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from morf_dist.core.errors import UsageError
from morf_dist.inputs.sources import Entry
from morf_dist.service import failures, limits


class Stream:
    """Binary messages in, and an answer to each out, in order.

    Serve's proxy reads whatever a client sends, so only a limit on what is unanswered can bound it.
    """

    def __init__(
        self, socket: WebSocket, answer: Callable[[Entry], Coroutine[Any, Any, Any]]
    ) -> None:
        self._socket, self._answer = socket, answer
        self._unanswered: deque[tuple[int, asyncio.Future[Any]]] = deque()
        self._arrived = asyncio.Semaphore(0)

    async def run(self) -> None:
        tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._write())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for error in [task.exception() for task in done]:
                if error and not isinstance(error, WebSocketDisconnect):
                    raise error
        finally:
            for future in (*tasks, *(future for _, future in self._unanswered)):
                future.cancel()

    async def _read(self) -> None:
        for number in count():
            message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                return
            if (data := message.get("bytes")) is None:
                raise UsageError("send each image as a binary message, not as text")
            sizes = [len(data), *(size for size, _ in self._unanswered)]
            if len(sizes) > limits.UNANSWERED_IMAGES or sum(sizes) > limits.UNANSWERED_BYTES:
                raise UsageError(
                    f"at most {limits.UNANSWERED_IMAGES} images and "
                    f"{limits.UNANSWERED_BYTES >> 20} MiB may be unanswered"
                )
            answer = asyncio.create_task(self._answer(Entry(str(number), data=data)))
            self._unanswered.append((len(data), answer))
            self._arrived.release()

    async def _write(self) -> None:
        idle, patience = limits.IDLE_STREAM_SECONDS, limits.REQUEST_SECONDS
        while True:
            async with failures.deadline(idle, 408, f"the stream was idle for {idle} seconds"):
                await self._arrived.acquire()
            async with failures.deadline(patience, 504, f"no answer in {patience} seconds"):
                answer = await self._unanswered[0][1]
            self._unanswered.popleft()
            async with failures.deadline(idle, 408, f"no answer was read for {idle} seconds"):
                await self._socket.send_text(to_json(answer, inf_nan_mode="null").decode())
