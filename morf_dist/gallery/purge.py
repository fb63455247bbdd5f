"""The second half of an erasure: deleting the bytes of what a commit took out of the gallery.

That commit carries `begin_purge`, which notes in the log that bytes remain. `purge` deletes them
and then the note, so an erasure that stops anywhere between is known to be unfinished.
"""

from collections.abc import Container, Iterable, Mapping

from morf_dist.core.errors import MorfError
from morf_dist.core.storage import is_s3
from morf_dist.gallery.drafts import draft_roster, leftovers, sweep
from morf_dist.gallery.errors import UnfinishedErasure
from morf_dist.gallery.gallery import Gallery, filing, retrying
from morf_dist.gallery.merging import merge
from morf_dist.gallery.object_versions import delete_old_versions
from morf_dist.gallery.segment import Roster
from morf_dist.gallery.snapshot import Address, Change, SegmentInfo, Snapshot

UNFINISHED = "an erasure is unfinished: searches omit what was removed, but its data may remain"

_NOTE = "unfinished_erasure"


def begin_purge(base: Snapshot, segments: Iterable[str] = ()) -> Change:
    """What an erasing commit on `base` adds to its change.

    `segments` are rewritten without their retired rows. Those whose retired rows match a tombstone
    are too, and need not be named.
    """
    noted = sorted({*_noted_segments(base), *segments})
    return Change(settings={_NOTE: {"version": base.version + 1, "segments": noted}})


def retiring_for_good(
    gallery: Gallery, base: Snapshot, people: Mapping[str, Address | None], spare: Container[str]
) -> Change:
    """Retires people's rows and begins the purge of all that is stored under their names so far.

    It is for a commit that leaves no tombstone to find earlier rows and drafts by. `spare` are the
    committer's own drafts. Raises `SegmentGone`.
    """
    rows = [address for address in people.values() if address]
    stale = [
        info.id
        for info in base.segments.values()
        if info.retired
        for roster in [gallery.roster(info)]
        if any(roster.names[position] in people for position in info.retired)
    ]
    drafts = [
        key
        for key in leftovers(gallery)[1]
        if key not in spare and key not in base.segments
        if (roster := draft_roster(gallery, key)) and any(name in people for name in roster.names)
    ]
    note = begin_purge(base, [*stale, *(row.segment for row in rows)])
    return base.retiring(rows) | Change(dict.fromkeys(drafts)) | note


def needs_purge(gallery: Gallery) -> bool:
    """Whether erased data may still be stored. A killed writer can leave some without a note."""
    snapshot, unused = leftovers(gallery)
    if _NOTE in snapshot.settings:
        return True
    if not snapshot.tombstones:
        return False
    for key in unused:
        roster = draft_roster(gallery, key)
        # Without a roster, a draft has only begun, but a dropped segment is half deleted.
        if _holds_erased(gallery, snapshot, roster) if roster else key in snapshot.dropped:
            return True
    return bool(retrying(lambda: _segments_to_rewrite(gallery)))


def finish_purge(gallery: Gallery) -> None:
    """Purges if a commit has noted that bytes remain."""
    if _NOTE in gallery.snapshot().settings:
        purge(gallery)


def purge(gallery: Gallery) -> None:
    """Deletes all erased data, or raises `UnfinishedErasure`. Every step can be repeated."""
    try:
        note = gallery.snapshot().settings.get(_NOTE)
        # First, since it needs next to no room on a full disk, and may make some.
        _sweep_erased(gallery)
        while segments := retrying(lambda: _segments_to_rewrite(gallery)):
            for info in segments:
                merge(gallery, [info])
        # Again, for what other writers have dropped meanwhile and not yet deleted.
        _sweep_erased(gallery)
        if is_s3(gallery.location):
            delete_old_versions(gallery)
        # A newer note belongs to an erasure that this purge may have missed.
        while note and (snapshot := gallery.snapshot()).settings.get(_NOTE) == note:
            gallery.commit(snapshot, Change(settings={_NOTE: None}))
    except MorfError as error:
        raise UnfinishedErasure(
            f"{UNFINISHED}; {error}. Put that right, and finish with `morf optimize`"
        ) from error


def _noted_segments(snapshot: Snapshot) -> list[str]:
    return snapshot.settings[_NOTE]["segments"] if _NOTE in snapshot.settings else []


def _segments_to_rewrite(gallery: Gallery) -> list[SegmentInfo]:
    snapshot = gallery.snapshot()
    noted = set(_noted_segments(snapshot))
    return [
        info
        for info in snapshot.segments.values()
        if info.id in noted
        or (info.retired and _holds_erased(gallery, snapshot, gallery.roster(info), info.retired))
    ]


def _sweep_erased(gallery: Gallery) -> None:
    def may_hold_erased(snapshot: Snapshot, draft: str) -> bool:
        roster = draft_roster(gallery, draft)
        return not roster or _holds_erased(gallery, snapshot, roster)

    sweep(gallery, also=may_hold_erased)


def _holds_erased(
    gallery: Gallery, snapshot: Snapshot, roster: Roster, positions: Iterable[int] | None = None
) -> bool:
    """Photos count too: one may have been under somebody else's name before it was put right."""
    return any(
        gallery.erased(snapshot, "name", roster.names[position])
        or gallery.erased(snapshot, "photo", origin.digest)
        or gallery.erased(snapshot, *filing(roster.names[position], origin.digest))
        for position in (range(len(roster.names)) if positions is None else positions)
        for origin in roster.origins(position)
    )
