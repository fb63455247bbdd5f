"""The routes that use the gallery's network but none of its people: compare and describe."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Request

from morf_dist.api.searching import FPIR
from morf_dist.core.errors import UsageError
from morf_dist.core.results import Comparison, Description
from morf_dist.core.settings import Align
from morf_dist.search.probes import FaceChoice
from morf_dist.search.without_gallery import FaceComparer, FaceDescriber
from morf_dist.service.backend import Backend
from morf_dist.service.uploads import IMAGE_BODY, uploads


@dataclass(frozen=True)
class Faces:
    faces: list[Description]


def face_routes(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["faces"])
    comparer, describer = lru_cache(1)(FaceComparer), lru_cache(1)(FaceDescriber)
    # One at a time, since a decoded photo can take a gigabyte.
    in_turn = ThreadPoolExecutor(1, thread_name_prefix="morf-faces")

    @router.post("/compare", openapi_extra=IMAGE_BODY)
    async def compare(
        request: Request,
        fpir: Annotated[float, Query(gt=0, lt=1)] = FPIR,
        align: Align = "auto",
    ) -> Comparison:
        """Whether the two files of a multipart form show the same person."""
        photos = [upload.probe() for upload in await uploads(request)]
        if len(photos) != 2:
            raise UsageError(f"send a multipart form of two images, not {len(photos)}")
        work = in_turn.submit(
            lambda: comparer(backend.model()).compare(photos[0], photos[1], align, fpir)
        )
        return await asyncio.wrap_future(work)

    @router.post("/describe", openapi_extra=IMAGE_BODY)
    async def describe(
        request: Request,
        main_face: bool = False,
        min_face: Annotated[int | None, Query(ge=1)] = None,
        align: Align = "auto",
    ) -> Faces:
        """Each face's box, landmarks, quality, light and embedding. Nothing is stored."""
        photos = [upload.probe() for upload in await uploads(request)]
        choice = FaceChoice(align, not main_face, min_face)
        work = in_turn.submit(lambda: describer(backend.model()).describe(photos, choice))
        return Faces(await asyncio.wrap_future(work))

    return router
