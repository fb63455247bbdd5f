"""Probes that take seconds to decode wait in queues of their own, outside the pool.

A shard works on one batch at a time, so in the pool they would hold up every probe behind them.
Only the faces found in them are sent there.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from morf_dist.core.face import Face
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align
from morf_dist.inputs.decoding import pixel_count
from morf_dist.inputs.sources import Entry
from morf_dist.search.probes import FaceChoice, FoundFace, Probe, faces_of
from morf_dist.service import limits

# The header of a file this small is read in less time than a thread takes to wake.
_SMALL_FILE_BYTES = 256 << 10


class LargeImages:
    def __init__(self, gallery_align: Callable[[], Align]) -> None:
        self._gallery_align = gallery_align
        # Four large images take no more memory than one at the limit of size.
        self._large = ThreadPoolExecutor(4, thread_name_prefix="morf-large")
        self._huge = ThreadPoolExecutor(1, thread_name_prefix="morf-huge")

    async def results(
        self,
        probe: Probe,
        search: Callable[[Probe], Awaitable[list[Result]]],
        align: Align | None,
        all_faces: bool = False,
        min_face: int | None = None,
    ) -> list[Result]:
        """What `search` gives for `probe`. Of a large image, it is passed only the faces."""
        pixels = await _pixels(probe)
        if pixels <= limits.LARGE_PIXELS:
            return await search(probe)
        queue = self._huge if pixels > limits.HUGE_PIXELS else self._large
        finding = queue.submit(self._find_faces, probe, align, all_faces, min_face)
        found = await asyncio.wrap_future(finding)
        parts = [
            FoundFace(probe.path, face) if face else Reject(probe.path, str(record.error))
            for record, face in found
        ]
        answers = await asyncio.gather(*map(search, parts))
        # The pool saw single faces, so it cannot know how many the image shows.
        return [
            replace(result, faces=record.faces)
            for (record, _), [result] in zip(found, answers, strict=True)
        ]

    def _find_faces(
        self, probe: Probe, align: Align | None, all_faces: bool, min_face: int | None
    ) -> list[tuple[Result, Face | None]]:
        return faces_of(
            probe, None, FaceChoice(align or self._gallery_align(), all_faces, min_face)
        )


async def _pixels(probe: Probe) -> int:
    if not (isinstance(probe, Entry) and probe.data):
        return 0
    if len(probe.data) <= _SMALL_FILE_BYTES:
        return pixel_count(probe.data)
    return await run_in_threadpool(pixel_count, probe.data)
