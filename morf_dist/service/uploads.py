"""The images in a request's body. They stay in memory, and are never taken for a path or URL."""

from typing import Any, NamedTuple

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.results import Reject
from morf_dist.faces.packing import MEDIA_TYPE, unpack_face
from morf_dist.inputs.sources import Entry
from morf_dist.search.probes import FoundFace, Probe
from morf_dist.service import limits

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"images": {"type": "array", "items": _FILE}}}
IMAGE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {"schema": _FORM},
        },
    }
}
"""For OpenAPI."""


class Upload(NamedTuple):
    label: str
    media_type: str | None
    data: bytes

    def probe(self) -> Probe:
        """An image file, or a face that the client has aligned already."""
        if self.media_type != MEDIA_TYPE:
            return Entry(self.label, data=self.data)
        try:
            return FoundFace(self.label, unpack_face(self.data))
        except Rejected as reason:
            return Reject(self.label, str(reason))


class _Parser(MultiPartParser):
    spool_max_size = limits.BODY_BYTES


async def uploads(request: Request, label: str = "image") -> list[Upload]:
    """The body as one image called `label`, or each file of a multipart form by its own name."""
    media_type = request.headers.get("content-type", "")
    if not media_type.lower().startswith("multipart/form-data"):
        return [Upload(label, media_type, await request.body())]
    parser = _Parser(request.headers, request.stream(), max_files=limits.BODY_IMAGES)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise UsageError(f"the form cannot be read: {error}") from error
    parts = [part for _, part in form.multi_items()]
    files = [part for part in parts if isinstance(part, UploadFile)]
    if not files or len(files) < len(parts):
        raise UsageError("a form must hold image files and nothing else; options go in the query")
    return [Upload(file.filename or label, file.content_type, await file.read()) for file in files]


async def one_upload(request: Request, label: str = "image") -> Upload:
    first, *others = await uploads(request, label)
    if others:
        raise UsageError("this route takes one image; /identify/batch takes many")
    return first
