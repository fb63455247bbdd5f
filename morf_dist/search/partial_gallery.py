"""The little of a gallery that it takes to verify a person, or to calibrate."""

import heapq
from collections.abc import Collection
from dataclasses import replace

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Snapshot
from morf_dist.search.contents import COHORT_RESERVE, cohort_order


class PartialGallery:
    def __init__(self, gallery: Gallery, names: Collection[str]) -> None:
        self._gallery, self._names, self._latest = gallery, names, Snapshot()

    def snapshot(self) -> Snapshot:
        """The latest version, with only the segments of those people and of the cohort."""
        if self._gallery.snapshot().version != self._latest.version:
            snapshot, homes = self._gallery.homes()
            people = [*self._names, *heapq.nsmallest(COHORT_RESERVE, homes, key=cohort_order)]
            needed = {homes.get(name) for name in people}
            segments = {key: info for key, info in snapshot.segments.items() if key in needed}
            self._latest = replace(snapshot, segments=segments)
        return self._latest
