"""The FastAPI application: its routes, behind the gate."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from morf_dist.service.backend import Backend
from morf_dist.service.duplicate_routes import duplicate_routes
from morf_dist.service.face_routes import face_routes
from morf_dist.service.failures import Failure
from morf_dist.service.gate import Gate
from morf_dist.service.metrics import Metrics
from morf_dist.service.page_routes import page_routes
from morf_dist.service.parameters import refuse_unused
from morf_dist.service.people_routes import people_routes
from morf_dist.service.preview_routes import preview_routes
from morf_dist.service.search_routes import search_routes
from morf_dist.service.state_routes import state_routes
from morf_dist.service.tokens import Tokens


@dataclass(frozen=True)
class Health:
    status: Literal["ok", "broken"]
    error: str | None = None
    """The cause, for a client with a token."""


def create_app(backend: Backend, tokens: Tokens) -> FastAPI:
    app = FastAPI(
        title="morf_dist",
        version=version("morf_dist"),
        description="Face identification under any lighting. /identify/stream is a WebSocket "
        "with the options of /identify/batch: an image in each binary message, an Answer to each.",
        dependencies=[Depends(refuse_unused)],
        # FastAPI's own routes skip dependencies, and its pages load scripts from other hosts.
        openapi_url=None,
        redirect_slashes=False,
        responses={"default": {"model": Failure}},
        exception_handlers=dict.fromkeys(
            [HTTPException, RequestValidationError, WebSocketRequestValidationError], _to_the_gate
        ),
    )
    metrics = Metrics()
    metrics.gauge("morf_people", "People in the gallery.", lambda: backend.people)
    metrics.gauge("morf_healthy", "1 if the pool works.", lambda: backend.trouble() is None)
    app.add_middleware(Gate, tokens=tokens, metrics=metrics)
    app.include_router(search_routes(backend, metrics))
    app.include_router(state_routes(backend))
    app.include_router(preview_routes())
    app.include_router(page_routes())
    app.include_router(people_routes(backend))
    app.include_router(duplicate_routes(backend))
    app.include_router(face_routes(backend))

    @app.get("/health", tags=["operation"], openapi_extra={"security": []})
    async def health(request: Request, response: Response) -> Health:
        """200 while the pool works, and 503 otherwise."""
        if not (trouble := backend.trouble()):
            return Health("ok")
        response.status_code = 503
        return Health("broken", trouble if request.scope["right"] else None)

    @app.get("/metrics", tags=["operation"], response_class=Response)
    async def prometheus() -> Response:
        """Counters in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> dict[str, Any]:
        return schema

    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    return app


async def _to_the_gate(_: HTTPConnection, error: Exception) -> Response:
    """The gate answers every error in one form."""
    raise error
