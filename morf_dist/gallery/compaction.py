"""`optimize`: fewer and fuller segments, with no retired rows, leftovers or erased data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from morf_dist.gallery.drafts import sweep
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.merging import merge
from morf_dist.gallery.purge import needs_purge, purge
from morf_dist.gallery.segment import FULL_PHOTOS
from morf_dist.gallery.snapshot import SegmentInfo


@dataclass(frozen=True)
class Compaction:
    segments_before: int
    segments_after: int
    leftovers_swept: int
    finished_erasure: bool = False


def optimize(gallery: Gallery) -> Compaction:
    before, unfinished = len(gallery.snapshot().segments), needs_purge(gallery)
    # First, since a full disk may need the space.
    swept = sweep(gallery)
    if unfinished:
        purge(gallery)
    # Segments that others add meanwhile are left out, or this might never end.
    mine = set(gallery.snapshot().segments)
    while groups := list(_groups(i for i in gallery.snapshot().segments.values() if i.id in mine)):
        mine.update(filter(None, (merge(gallery, group) for group in groups)))
    return Compaction(before, len(gallery.snapshot().segments), swept, unfinished)


def _groups(segments: Iterable[SegmentInfo]) -> Iterator[list[SegmentInfo]]:
    """The sets of segments that are worth merging."""
    untidy = (info for info in segments if info.retired or info.photos <= FULL_PHOTOS // 2)
    groups: list[list[SegmentInfo]] = [[]]
    for info in sorted(untidy, key=lambda info: info.photos):
        if sum(other.photos for other in groups[-1]) + info.photos > FULL_PHOTOS:
            groups.append([])
        groups[-1].append(info)
    return (group for group in groups if len(group) > 1 or any(info.retired for info in group))
