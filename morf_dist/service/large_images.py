"""Probes that take seconds to decode wait in queues of their own, outside the pool.

A shard works on one batch at a time, so in the pool they would hold up every probe behind them.
Only the faces found in them are sent there.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.concurrency import run_in_threadpool

from morf_dist.core.results import Reject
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

    async def reduce(self, probe: Probe, align: Align | None, all_faces: bool) -> list[Probe]:
        """The faces of a large image, or why it has none. Any other probe comes back as it is."""
        data = probe.data if isinstance(probe, Entry) else None
        if not data:
            return [probe]
        is_small = len(data) <= _SMALL_FILE_BYTES
        pixels = pixel_count(data) if is_small else await run_in_threadpool(pixel_count, data)
        if pixels <= limits.LARGE_PIXELS:
            return [probe]
        queue = self._huge if pixels > limits.HUGE_PIXELS else self._large
        return await asyncio.wrap_future(queue.submit(self._find_faces, probe, align, all_faces))

    def _find_faces(self, probe: Probe, align: Align | None, all_faces: bool) -> list[Probe]:
        found = faces_of(probe, None, FaceChoice(align or self._gallery_align(), all_faces))
        return [
            FoundFace(probe.path, face) if face else Reject(probe.path, str(record.error))
            for record, face in found
        ]
