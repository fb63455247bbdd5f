"""The little of a gallery that it takes to verify a person."""

import heapq
from collections.abc import Collection
from dataclasses import replace

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import FULL_PHOTOS
from morf_dist.gallery.snapshot import Snapshot
from morf_dist.search.contents import COHORT_RESERVE, cohort_order

# As many photos as the cohort's segments may hold anyway.
MOST_LOADED_WHOLE = COHORT_RESERVE * FULL_PHOTOS


class PartialGallery:
    def __init__(self, gallery: Gallery, names: Collection[str]) -> None:
        self._gallery, self._names, self._latest = gallery, names, Snapshot()

    def snapshot(self) -> Snapshot:
        """The latest version; if that is large, only the segments of those people and the cohort.

        Those segments' people are the sample among whom a probe's runners-up are found.
        """
        latest = self._gallery.snapshot()
        if sum(info.photos for info in latest.segments.values()) <= MOST_LOADED_WHOLE:
            return latest
        if latest.version != self._latest.version:
            snapshot, homes = self._gallery.homes()
            people = [*self._names, *heapq.nsmallest(COHORT_RESERVE, homes, key=cohort_order)]
            needed = {homes.get(name) for name in people}
            segments = {key: info for key, info in snapshot.segments.items() if key in needed}
            self._latest = replace(snapshot, segments=segments)
        return self._latest
