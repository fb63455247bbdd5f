"""The routes that show one person, and rename, edit or erase them. They need the full token."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import StrictInt, StrictStr, TypeAdapter, ValidationError

from morf_dist.api.attributes import given_attributes
from morf_dist.api.editing import Profile, given_photo_id, profile
from morf_dist.api.upkeep import remove_from
from morf_dist.core.errors import UsageError
from morf_dist.enrolment.editing import Editor
from morf_dist.gallery.erasure import Removal
from morf_dist.gallery.errors import Conflict
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.sources import given_name
from morf_dist.service.backend import Backend

_ATTRIBUTES = TypeAdapter(dict[str, StrictStr | StrictInt])
_ATTRIBUTES_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": _ATTRIBUTES.json_schema()}},
    }
}
# Room for the most attributes at their longest, with every character escaped.
_MOST_BYTES = 2**19

PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/png": {}}}},
}


def edit_routes(backend: Backend) -> APIRouter:
    router = APIRouter()

    @router.get("/person")
    def show(subject: str) -> Profile:
        """A person's attributes, and the id and quality of each of their photos."""
        return profile(backend.gallery(), given_name(subject))

    @router.get("/photo", **PICTURE)
    def show_photo(subject: str, photo: str | None = None) -> Response:
        """The stored picture of one of a person's photos, upright; by default of the first."""
        photo_id = None if photo is None else given_photo_id(photo)
        picture = backend.viewer.photo(given_name(subject), photo_id)
        return Response(encode(picture, "PNG"), media_type="image/png")

    @router.post("/rename")
    async def rename(subject: str, to: str, merge: bool = False) -> Profile:
        """Give a person another name. With `merge` it may be taken, and the two become one."""
        old, new = given_name(subject), given_name(to)

        def job() -> Profile:
            try:
                Editor(backend.gallery()).rename({old: new}, merge=merge)
            except Conflict as error:
                raise Conflict(str(error).replace("; --merge", "; merge=true")) from error
            return profile(backend.gallery(), new)

        return await asyncio.wrap_future(backend.change(job))

    @router.put("/attributes", openapi_extra=_ATTRIBUTES_BODY)
    async def replace_attributes(request: Request, subject: str) -> Profile:
        """Replace all of a person's attributes with those of a JSON object."""
        name, attributes = given_name(subject), _attributes(await request.body())

        def job() -> Profile:
            Editor(backend.gallery()).replace_attributes(name, attributes)
            return profile(backend.gallery(), name)

        return await asyncio.wrap_future(backend.change(job))

    @router.delete("/people")
    async def remove(subject: str, photo: str | None = None) -> Removal:
        """Erase a person from the gallery and from the pool, or with `photo` only that photo."""
        name = given_name(subject)

        def job() -> Removal:
            done = remove_from(backend.gallery(), [name], photo)
            if done.unknown:
                raise backend.gallery().unknown(name)
            return done

        return await asyncio.wrap_future(backend.change(job))

    return router


def _attributes(body: bytes) -> dict[str, str]:
    if len(body) > _MOST_BYTES:
        raise UsageError(f"the attributes take more than {_MOST_BYTES >> 10} KiB")
    try:
        return given_attributes(_ATTRIBUTES.validate_json(body))
    except ValidationError:
        raise UsageError('the body must be a JSON object of texts, such as {"id": "007"}') from None
