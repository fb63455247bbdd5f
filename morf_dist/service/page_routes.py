"""The web page's own files, which hold no data and so need no token."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
PAGE_FILES = {
    "/" + file.name.removesuffix("index.html"): file
    for file in (files(__package__) / "page").iterdir()
    if PurePath(file.name).suffix in _MEDIA_TYPES
}
"""Each file by its URL's path."""


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def add(path: str, content: bytes, media_type: str) -> None:
        @router.get(path)
        async def page() -> Response:
            return Response(content, media_type=media_type)

    for path, file in PAGE_FILES.items():
        add(path, file.read_bytes(), _MEDIA_TYPES[PurePath(file.name).suffix])
    return router
