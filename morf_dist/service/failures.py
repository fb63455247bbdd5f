"""From any error to an HTTP status and a message."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi.exceptions import ValidationException
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.storage import Unavailable
from morf_dist.gallery.errors import Conflict, NoGallery, UnknownPerson, UnknownPhoto

_STATUSES = {
    UsageError: 400,
    UnknownPerson: 404,
    UnknownPhoto: 404,
    NoGallery: 404,
    Conflict: 409,
    Rejected: 422,
    Unavailable: 503,
    MorfError: 500,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


@dataclass(frozen=True)
class Failure:
    error: str


def overloaded() -> HTTPException:
    return HTTPException(503, "the service is at capacity; try again in a moment")


@asynccontextmanager
async def deadline(seconds: float, status: int, message: str) -> AsyncIterator[None]:
    """Cancels a block that takes longer than `seconds`, and fails with this status."""
    try:
        async with asyncio.timeout(seconds) as timeout:
            yield
    except TimeoutError:
        if not timeout.expired():
            raise
        raise HTTPException(status, message) from None


def explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, ValidationException):
        return 400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    # Without the message, which may hold somebody's name.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("%s at:\n%s", type(error).__name__, frames)
    return 500, f"the service failed unexpectedly, with {type(error).__name__}"


def response(error: Exception) -> JSONResponse:
    status, message = explain(error)
    return JSONResponse({"error": message}, status, _HEADERS.get(status))
