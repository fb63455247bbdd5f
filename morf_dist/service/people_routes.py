"""The routes that need the full token: enrol, remove, list, and relit pictures."""

import asyncio
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from morf_dist.core.arrays import Array
from morf_dist.enrolment.enrol import Enrolment
from morf_dist.gallery.erasure import Removal
from morf_dist.gallery.errors import NoGallery
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.sources import Entry, given_name
from morf_dist.service.backend import Backend
from morf_dist.service.uploads import IMAGE_BODY, one_upload, uploads

_PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/png": {}}}},
}


@dataclass(frozen=True)
class People:
    people: list[str]
    total: int
    """How many names match, on all pages together."""


def people_routes(backend: Backend) -> APIRouter:
    router, viewer = APIRouter(tags=["people"]), backend.viewer
    # One at a time: a decoded photo can take a gigabyte, and commits would only race each other.
    in_turn = ThreadPoolExecutor(1, thread_name_prefix="morf-people")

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

    @router.post("/people", openapi_extra=IMAGE_BODY)
    async def enroll(request: Request, subject: str, restore: bool = False) -> Enrolment:
        """Add photos to a person, who may be new. `restore` admits someone who was removed."""
        name = given_name(subject)
        photos = [Entry(each.label, name, data=each.data) for each in await uploads(request)]
        return await asyncio.wrap_future(in_turn.submit(backend.enroll, photos, restore))

    @router.delete("/people")
    async def remove(subject: str) -> Removal:
        """Erase a person from the gallery and from the pool."""
        return await asyncio.wrap_future(in_turn.submit(backend.remove, given_name(subject)))

    @router.get("/relit", **_PICTURE)
    def relit_person(
        subject: str, azimuth: float = 0, elevation: float = 0, snap: bool = False
    ) -> Response:
        """An enrolled face under a light; with `snap`, the gallery's own image nearest to it."""
        return _png(viewer.relit_person, given_name(subject), (azimuth, elevation), snap)

    @router.post("/relit", openapi_extra=IMAGE_BODY, **_PICTURE)
    async def relit_photo(request: Request, azimuth: float = 0, elevation: float = 0) -> Response:
        """Any photo under a light, in its own colour and size. Nothing is stored."""
        photo, light = (await one_upload(request)).data, (azimuth, elevation)
        return await asyncio.wrap_future(in_turn.submit(_png, viewer.relit_photo, photo, light))

    return router


def _png(draw: Callable[..., Array], *args: object) -> Response:
    return Response(encode(draw(*args), "PNG"), media_type="image/png")
