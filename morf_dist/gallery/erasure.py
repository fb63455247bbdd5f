"""`remove`: one commit takes people out of searches, and then their bytes are deleted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from morf_dist.core.person import subject_name
from morf_dist.core.storage import is_s3
from morf_dist.gallery.compaction import merge
from morf_dist.gallery.drafts import leftovers, sweep
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.gallery.object_versions import delete_old_versions
from morf_dist.gallery.segment import Roster, read_roster
from morf_dist.gallery.snapshot import Change, SegmentInfo, Snapshot


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    """Those of whom nothing is left, including any whom an earlier run removed."""
    unknown: tuple[str, ...]
    """Names that the gallery has never held."""
    in_model: tuple[str, ...]
    """Removed people whom the gallery's model was trained on. The model still names them."""


def remove(gallery: Gallery, names: Iterable[str]) -> Removal:
    """Erases people. Every step can be repeated, so a second run finishes an interrupted one."""
    wanted = list(dict.fromkeys(map(subject_name, names)))
    removed = retrying(lambda: _commit_tombstones(gallery, wanted))
    while holding := retrying(lambda: _segments_holding_erased(gallery)):
        for info in holding:
            merge(gallery, [info])
    sweep(gallery, also=lambda snapshot, draft: _may_hold_erased(gallery, snapshot, draft))
    if is_s3(gallery.location):
        delete_old_versions(gallery)
    return Removal(
        removed=tuple(name for name in wanted if name in removed),
        unknown=tuple(name for name in wanted if name not in removed),
        in_model=tuple(sorted(removed.intersection(gallery.model.trained_on))),
    )


def _commit_tombstones(gallery: Gallery, names: Sequence[str]) -> set[str]:
    """Commits tombstones for the names that are known, and retires their rows."""
    while True:
        # Before the directory, so that a draft that is committed meanwhile is in one or the other.
        rosters = [_draft_roster(gallery, draft) for draft in leftovers(gallery)[1]]
        directory = gallery.directory()
        snapshot = directory.snapshot
        addresses = set(filter(None, map(directory.address, names)))
        rosters += (
            gallery.roster(snapshot.segments[key]) for key in {a.segment for a in addresses}
        )

        known = {name for name in names if gallery.erased(snapshot, "name", name)}
        tombstones = set()
        for name, digest in _photos_of(set(names), filter(None, rosters)):
            known.add(name)
            # A draft may have the name on a photo that turned out to be somebody else's.
            if directory.holder(digest) in (None, directory.address(name)):
                tombstones.add(gallery.tombstone("photo", digest))
        # An old tombstone is renewed, to stop an enrolment that is restoring the person just now.
        tombstones.update(gallery.tombstone("name", name) for name in known)
        erasure = Change(tombstones=dict.fromkeys(sorted(tombstones), snapshot.version + 1))
        if not known or gallery.commit(snapshot, snapshot.retiring(addresses) | erasure):
            return known


def _photos_of(names: set[str], rosters: Iterable[Roster]) -> Iterable[tuple[str, str]]:
    return (
        (name, origin.digest)
        for roster in rosters
        for position, name in enumerate(roster.names)
        if name in names
        for origin in roster.origins(position)
    )


def _segments_holding_erased(gallery: Gallery) -> list[SegmentInfo]:
    snapshot = gallery.snapshot()
    return [
        info
        for info in snapshot.segments.values()
        if info.retired and _holds_erased(gallery, snapshot, gallery.roster(info), info.retired)
    ]


def _may_hold_erased(gallery: Gallery, snapshot: Snapshot, draft: str) -> bool:
    roster = _draft_roster(gallery, draft)
    return not roster or _holds_erased(gallery, snapshot, roster, range(len(roster.names)))


def _holds_erased(
    gallery: Gallery, snapshot: Snapshot, roster: Roster, positions: Iterable[int]
) -> bool:
    """Photos count too: one may have been under somebody else's name before it was put right."""
    return any(
        gallery.erased(snapshot, "name", roster.names[position])
        or gallery.erased(snapshot, "photo", origin.digest)
        for position in positions
        for origin in roster.origins(position)
    )


def _draft_roster(gallery: Gallery, draft: str) -> Roster | None:
    try:
        return read_roster(gallery.segments / draft)
    except Damaged:
        return None
