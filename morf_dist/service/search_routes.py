"""The routes that a search token may use: identify one image, a batch or a stream, and verify."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, WebSocket
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from morf_dist.api.searching import FPIR, TOP_K
from morf_dist.core.results import Result
from morf_dist.core.settings import Align
from morf_dist.execution.batching import Batcher
from morf_dist.inputs.sources import given_name
from morf_dist.search.probes import Probe
from morf_dist.search.searcher import MAX_TOP_K
from morf_dist.service import failures, limits
from morf_dist.service.backend import Backend
from morf_dist.service.large_images import LargeImages
from morf_dist.service.metrics import Metrics
from morf_dist.service.stream import Stream
from morf_dist.service.tokens import Right
from morf_dist.service.uploads import IMAGE_BODY, one_upload, uploads


class _Comparison(BaseModel):
    fpir: float = Field(FPIR, gt=0, lt=1, description="The share of strangers that may be named.")
    align: Align | None = Field(None, description="By default the gallery's.")


class _Search(_Comparison):
    top_k: int = Field(
        TOP_K,
        ge=1,
        le=MAX_TOP_K,
        description=f"Candidates in each result; {limits.SEARCH_TOKEN_TOP_K} at most with the "
        "search token.",
    )
    all_faces: bool = Field(False, description="A result for each face, not only the main one.")
    min_face: int | None = Field(None, ge=1, description="Narrower faces, in pixels, are ignored.")


class _SearchOne(_Search):
    probe: str = Field("image", description="A label, which the results repeat.")


class _Verification(_Comparison):
    subject: str


class _Options(NamedTuple):
    """What the images of one batch have in common."""

    top_k: int
    fpir: float
    align: Align | None
    all_faces: bool
    min_face: int | None


@dataclass(frozen=True)
class Answer:
    """The results for one image."""

    results: list[Result]


@dataclass(frozen=True)
class Answers:
    answers: list[Answer]


def search_routes(backend: Backend, metrics: Metrics) -> APIRouter:
    def search(options: _Options, probes: list[Probe]) -> list[list[Result]]:
        metrics.batch_size.observe(len(probes))
        return backend.searcher().identify_batch(probes, **options._asdict())

    router, batcher = APIRouter(tags=["search"]), Batcher(search, backend.batch, backend.replicas)
    metrics.gauge("morf_waiting_images", "Images waiting for the pool.", lambda: batcher.waiting)

    large_images = LargeImages(lambda: backend.searcher().gallery.recipe.align)

    async def answer(client: HTTPConnection, options: _Options, probe: Probe) -> Answer:
        def submit(probe: Probe) -> asyncio.Future[list[Result]]:
            return asyncio.wrap_future(batcher.submit(options, probe))

        results = await large_images.results(
            probe, submit, options.align, options.all_faces, options.min_face
        )
        return Answer([_shown_to(client, result) for result in results])

    def require_room() -> None:
        if batcher.waiting >= limits.WAITING_IMAGES_PER_CORE * backend.cores:
            raise failures.overloaded()

    @router.post("/identify", openapi_extra=IMAGE_BODY)
    async def identify(request: Request, query: Annotated[_SearchOne, Query()]) -> Answer:
        """Name the person in an image, or give `subject: null` for a stranger."""
        options = _options(request, query)
        require_room()
        upload = await one_upload(request, query.probe)
        return await answer(request, options, upload.probe())

    @router.post("/identify/batch", openapi_extra=IMAGE_BODY)
    async def identify_batch(request: Request, query: Annotated[_Search, Query()]) -> Answers:
        """An answer for each file of a multipart form, in order."""
        options = _options(request, query)
        require_room()
        probes = [upload.probe() for upload in await uploads(request)]
        require_room()
        answers = (answer(request, options, probe) for probe in probes)
        return Answers(await asyncio.gather(*answers))

    @router.post("/verify", openapi_extra=IMAGE_BODY)
    async def verify(request: Request, query: Annotated[_Verification, Query()]) -> Result:
        """A result whose `subject` is the name if the image shows that person, and else null."""
        require_room()
        name, probe = given_name(query.subject), (await one_upload(request)).probe()

        async def compare(probe: Probe) -> list[Result]:
            return await asyncio.to_thread(
                lambda: [backend.searcher().verify(name, probe, fpir=query.fpir, align=query.align)]
            )

        [result] = await large_images.results(probe, compare, query.align)
        return _shown_to(request, result)

    @router.websocket("/identify/stream")
    async def identify_stream(socket: WebSocket, query: Annotated[_Search, Query()]) -> None:
        options = _options(socket, query)
        await socket.accept()
        await Stream(socket, lambda probe: answer(socket, options, probe)).run()

    return router


def _shown_to(client: HTTPConnection, result: Result) -> Result:
    """Attributes are for the full token only."""
    return result if client.scope["right"] >= Right.FULL else replace(result, attributes=None)


def _options(connection: HTTPConnection, query: _Search) -> _Options:
    """The options of a search, if the client's token allows them."""
    if connection.scope["right"] < Right.FULL and query.top_k > limits.SEARCH_TOKEN_TOP_K:
        raise HTTPException(
            403, f"top_k is at most {limits.SEARCH_TOKEN_TOP_K} with the search token"
        )
    return _Options(query.top_k, query.fpir, query.align, query.all_faces, query.min_face)
