"""Rewriting segments as one, without their retired rows."""

from collections.abc import Sequence

from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Change, SegmentInfo


def merge(gallery: Gallery, sources: Sequence[SegmentInfo]) -> str | None:
    """Copies the live people into one new segment, and gives its id; None if a source changed."""
    try:
        draft = Writer(gallery.segments).copy(gallery, {info: info.live for info in sources})
        # Written first, the roster is gone if a backup has been put in place during the copy.
        gallery.roster(draft)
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
