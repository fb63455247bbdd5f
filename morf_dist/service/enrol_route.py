"""`POST /people`: adding photos to a person, who may be new."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from morf_dist.api.attributes import attribute_pairs, given_attributes
from morf_dist.core.errors import Rejected, UsageError
from morf_dist.enrolment import enrol
from morf_dist.enrolment.lookalikes import LookalikeFound, LookalikeGuard
from morf_dist.enrolment.picked_face import PickedEntry
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry, given_name
from morf_dist.service.backend import Backend
from morf_dist.service.uploads import IMAGE_BODY, Upload, uploads


class _Enrolling(BaseModel):
    subject: str
    restore: bool = Field(False, description="Admit a person or photo that was removed.")
    main_face: bool = Field(False, description="Take the most prominent face of several.")
    face: str | None = Field(None, description="X,Y: take the face there in the upright photo.")
    attribute: list[str] = Field([], description="KEY=VALUE, to store with the person.")
    allow_conflicts: bool = Field(False, description="Skip the checks of faces against names.")


@dataclass(frozen=True)
class Lookalike:
    error: str
    other: str
    """The enrolled person whom the new one clearly matches."""


def enrol_route(backend: Backend) -> APIRouter:
    router = APIRouter()

    def enrol_photos(photos: Sequence[Entry], query: _Enrolling) -> enrol.Enrolment:
        gallery, settings, model = backend.destination()
        pool = backend.searcher().pool if isinstance(gallery, Gallery) else None
        done = enrol.enroll(
            photos,
            gallery,
            # One person's photos take less time than a task on Ray takes to set up.
            connect=lambda size: nullcontext(InProcess()),
            settings=settings,
            model=model,
            restore=query.restore,
            main_face=query.main_face,
            attributes=list(photos[0].columns),
            allow_conflicts=query.allow_conflicts,
            guard=LookalikeGuard(pool),
        )
        if len(done.rejects) == len(photos):
            reasons = "; ".join(dict.fromkeys(reject.reason for reject in done.rejects))
            for option in "restore", "main-face", "allow-conflicts":
                reasons = reasons.replace(f"--{option}", f"{option.replace('-', '_')}=true")
            raise Rejected(reasons)
        return done

    @router.post(
        "/people",
        openapi_extra=IMAGE_BODY,
        response_model=enrol.Enrolment,
        responses={409: {"model": Lookalike}},
    )
    async def enroll(
        request: Request, query: Annotated[_Enrolling, Query()]
    ) -> enrol.Enrolment | JSONResponse:
        """Add photos to a person. A new person who looks like another is a 409, and not stored."""
        photos = _entries(await uploads(request), query)
        try:
            return await asyncio.wrap_future(backend.change(enrol_photos, photos, query))
        except LookalikeFound as found:
            advice = "if they are two people, send it again with allow_conflicts=true"
            return JSONResponse(vars(Lookalike(f"{found}; {advice}", found.other)), 409)

    return router


def _entries(files: Sequence[Upload], query: _Enrolling) -> list[Entry]:
    name = given_name(query.subject)
    columns = given_attributes(attribute_pairs(query.attribute))
    if query.face is None:
        return [Entry(each.label, name, columns=columns, data=each.data) for each in files]
    if query.main_face or len(files) > 1:
        raise UsageError("face picks one face of one image, and cannot go with main_face")
    [file], point = files, _point(query.face)
    return [PickedEntry(file.label, name, columns=columns, data=file.data, point=point)]


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise UsageError(f"face must be X,Y in pixels, such as 120,80, not {text!r}")
    return x, y
