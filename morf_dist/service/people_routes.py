"""The routes that need the full token: the list of people, their edits, and relit pictures."""

import asyncio
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from morf_dist.core.arrays import Array
from morf_dist.gallery.errors import NoGallery
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.sources import given_name
from morf_dist.service.backend import Backend
from morf_dist.service.edit_routes import PICTURE, edit_routes
from morf_dist.service.enrol_route import enrol_route
from morf_dist.service.uploads import IMAGE_BODY, one_upload


@dataclass(frozen=True)
class People:
    people: list[str]
    total: int
    """How many names match, on all pages together."""


def people_routes(backend: Backend) -> APIRouter:
    router, viewer = APIRouter(tags=["people"]), backend.viewer
    router.include_router(enrol_route(backend))
    router.include_router(edit_routes(backend))

    @router.get("/people")
    def list_people(
        containing: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=0)] = 1000,
    ) -> People:
        """Names in sorted order, a page at a time."""
        try:
            names = viewer.names()
        except NoGallery:
            names = []
        if part := unicodedata.normalize("NFC", containing).strip().casefold():
            names = [name for name in names if part in name.casefold()]
        return People(names[offset : offset + limit], len(names))

    @router.get("/relit", **PICTURE)
    def relit_person(
        subject: str, azimuth: float = 0, elevation: float = 0, snap: bool = False
    ) -> Response:
        """An enrolled face under a light; with `snap`, the gallery's own image nearest to it."""
        return _png(viewer.relit_person, given_name(subject), (azimuth, elevation), snap)

    @router.post("/relit", openapi_extra=IMAGE_BODY, **PICTURE)
    async def relit_photo(request: Request, azimuth: float = 0, elevation: float = 0) -> Response:
        """Any photo under a light, in its own colour and size. Nothing is stored."""
        photo, light = (await one_upload(request)).data, (azimuth, elevation)
        return await asyncio.wrap_future(
            backend.in_turn.submit(_png, viewer.relit_photo, photo, light)
        )

    return router


def _png(draw: Callable[..., Array], *args: object) -> Response:
    return Response(encode(draw(*args), "PNG"), media_type="image/png")
