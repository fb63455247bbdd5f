"""`POST /people`: adding photos to a person, who may be new."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from morf_dist.api.attributes import attribute_pairs, given_attributes
from morf_dist.core.errors import Rejected, UsageError
from morf_dist.enrolment import enrol
from morf_dist.enrolment.picked_face import PickedEntry
from morf_dist.execution.in_process import InProcess
from morf_dist.inputs.sources import Entry, given_name
from morf_dist.service.backend import Backend
from morf_dist.service.uploads import IMAGE_BODY, Upload, uploads


class _Enrolling(BaseModel):
    subject: str
    restore: bool = Field(False, description="Admit a person or photo that was removed.")
    main_face: bool = Field(False, description="Take the most prominent face of several.")
    face: str | None = Field(None, description="X,Y: take the face there in the upright photo.")
    attribute: list[str] = Field([], description="KEY=VALUE, to store with the person.")


def enrol_route(backend: Backend) -> APIRouter:
    router = APIRouter()

    def enrol_photos(photos: Sequence[Entry], query: _Enrolling) -> enrol.Enrolment:
        gallery, settings, model = backend.destination()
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
        )
        if len(done.rejects) == len(photos):
            reasons = "; ".join(dict.fromkeys(reject.reason for reject in done.rejects))
            reasons = reasons.replace("--restore", "restore=true")
            raise Rejected(reasons.replace("--main-face", "main_face=true"))
        return done

    @router.post("/people", openapi_extra=IMAGE_BODY)
    async def enroll(request: Request, query: Annotated[_Enrolling, Query()]) -> enrol.Enrolment:
        """Add photos to a person, who may be new."""
        photos = _entries(await uploads(request), query)
        return await asyncio.wrap_future(backend.change(enrol_photos, photos, query))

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
