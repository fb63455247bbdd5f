"""The route that compares the gallery with itself. It needs the full token."""

import asyncio
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

from fastapi import APIRouter

from morf_dist.gallery.errors import NoGallery
from morf_dist.search.duplicates import find_duplicates
from morf_dist.search.similar_pairs import Pair
from morf_dist.service.backend import Backend


@dataclass(frozen=True)
class Duplicates:
    pairs: list[Pair]


def duplicate_routes(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["people"])
    # One at a time, so that the other replicas are left to searches.
    in_turn = ThreadPoolExecutor(1, thread_name_prefix="morf-duplicates")

    @router.get("/duplicates")
    async def duplicates(false_pairs: float | None = None) -> Duplicates:
        """The pairs of names that seem one person, best first. Time grows as people squared."""
        ended = threading.Event()
        try:
            return await asyncio.wrap_future(in_turn.submit(_find, backend, false_pairs, ended))
        finally:
            ended.set()

    return router


def _find(backend: Backend, false_pairs: float | None, ended: threading.Event) -> Duplicates:
    """Stops once the request has `ended`, as at its deadline."""

    def go_on(done: int, total: int) -> None:
        if ended.is_set():
            raise CancelledError

    try:
        searcher = backend.searcher()
    except NoGallery:
        return Duplicates([])
    return Duplicates(find_duplicates(searcher.gallery, searcher.pool, false_pairs, go_on))
