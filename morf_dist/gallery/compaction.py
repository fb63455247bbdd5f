"""`optimize`: fewer and fuller segments, with no retired rows and no leftovers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from morf_dist.gallery.drafts import Writer, sweep
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import FULL_PHOTOS
from morf_dist.gallery.snapshot import Change, SegmentInfo


@dataclass(frozen=True)
class Compaction:
    segments_before: int
    segments_after: int
    leftovers_swept: int


def optimize(gallery: Gallery) -> Compaction:
    # First, since a full disk may need the space.
    swept = sweep(gallery)
    before = gallery.snapshot().segments
    # Segments that others add meanwhile are left out, or this might never end.
    mine = set(before)
    while groups := list(_groups(i for i in gallery.snapshot().segments.values() if i.id in mine)):
        mine.update(filter(None, (merge(gallery, group) for group in groups)))
    return Compaction(len(before), len(gallery.snapshot().segments), swept)


def merge(gallery: Gallery, sources: Sequence[SegmentInfo]) -> str | None:
    """Copies the live people into one new segment, and gives its id; None if a source changed."""
    try:
        draft = Writer(gallery.segments).copy(gallery, {info: info.live for info in sources})
    except SegmentGone:
        return None
    change = Change({**{info.id: None for info in sources}, draft.id: draft})
    while True:
        snapshot = gallery.snapshot()
        if draft.id in snapshot.dropped or any(snapshot.segments.get(i.id) != i for i in sources):
            gallery.delete([draft.id])
            return None
        if gallery.commit(snapshot, change):
            return draft.id


def _groups(segments: Iterable[SegmentInfo]) -> Iterator[list[SegmentInfo]]:
    """The sets of segments that are worth merging."""
    untidy = (info for info in segments if info.retired or info.photos <= FULL_PHOTOS // 2)
    groups: list[list[SegmentInfo]] = [[]]
    for info in sorted(untidy, key=lambda info: info.photos):
        if sum(other.photos for other in groups[-1]) + info.photos > FULL_PHOTOS:
            groups.append([])
        groups[-1].append(info)
    return (group for group in groups if len(group) > 1 or any(info.retired for info in group))
