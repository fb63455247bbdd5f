"""The route by which a client learns that what it has read is out of date."""

import secrets
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Request

from morf_dist.core.settings import Align
from morf_dist.gallery.errors import NoGallery
from morf_dist.gallery.gallery import Gallery
from morf_dist.service.backend import Backend
from morf_dist.service.tokens import Right


@dataclass(frozen=True)
class State:
    full_token: bool
    gallery: str | None = None
    """A random id, new whenever the service opens a gallery; null before the first enrolment."""
    version: int = 0
    """Grows with every change to that gallery."""
    align: Align = "auto"


def state_routes(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["operation"])
    # Not an id that is stored in the gallery, which a backup that replaces it would share.
    ids: WeakKeyDictionary[Gallery, str] = WeakKeyDictionary()

    @router.get("/state")
    def state(request: Request) -> State:
        """Which gallery is served, at which version, and what the client's token may do."""
        full_token = request.scope["right"] is Right.FULL
        try:
            gallery = backend.searcher().gallery
        except NoGallery:
            return State(full_token)
        gallery_id = ids.setdefault(gallery, secrets.token_hex(8))
        return State(full_token, gallery_id, gallery.snapshot().version, gallery.recipe.align)

    return router
