"""`remove`: one commit takes people out of searches, and then their bytes are deleted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from morf_dist.core.person import subject_name
from morf_dist.gallery.drafts import draft_roster, leftovers
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.gallery.purge import begin_purge, purge
from morf_dist.gallery.segment import Roster
from morf_dist.gallery.snapshot import Change


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    """Those of whom nothing is left, including any whom an earlier run removed."""
    unknown: tuple[str, ...]
    """Names that the gallery has never held."""
    in_model: tuple[str, ...]
    """Removed people whom the gallery's model was trained on, as the model still names them."""
    photos: tuple[str, ...] = ()
    """The ids of photos that were erased alone, while their people stay."""


def remove(gallery: Gallery, names: Iterable[str]) -> Removal:
    """Erases people. Raises `UnfinishedErasure` if they are out of searches but bytes remain."""
    wanted = list(dict.fromkeys(map(subject_name, names)))
    removed, former_names = retrying(lambda: _commit_tombstones(gallery, wanted))
    purge(gallery)
    return Removal(
        removed=tuple(name for name in wanted if name in removed),
        unknown=tuple(name for name in wanted if name not in removed),
        in_model=tuple(sorted((removed | former_names).intersection(gallery.model.trained_on))),
    )


def _commit_tombstones(gallery: Gallery, names: Sequence[str]) -> tuple[set[str], set[str]]:
    """Commits tombstones for the names that are known, and retires their rows.

    Gives those names, and their people's former names.
    """
    while True:
        # Before the directory, so that a draft that is committed meanwhile is in one or the other.
        rosters = [draft_roster(gallery, draft) for draft in leftovers(gallery)[1]]
        directory = gallery.directory()
        snapshot = directory.snapshot
        addresses = set(filter(None, map(directory.address, names)))
        segments = {address.segment for address in addresses}
        homes = {key: gallery.roster(snapshot.segments[key]) for key in segments}
        rosters += homes.values()
        # Or a rerun would enrol the new photos of a removed person's old folder.
        former_names = {
            former
            for key, position in addresses
            for former in homes[key].details(position).former_names
            if not directory.address(former)
        }

        # A former name is nobody's, whatever rows and drafts still have it.
        present = {n for n in names if directory.address(n) or not directory.successors(n)}
        known = {name for name in present if gallery.erased(snapshot, "name", name)}
        tombstones = set()
        for name, digest in _photos_of(present, filter(None, rosters)):
            known.add(name)
            # A draft may have the name on a photo that turned out to be somebody else's.
            if directory.holder(digest) in (None, directory.address(name)):
                tombstones.add(gallery.tombstone("photo", digest))
        # An old tombstone is renewed, to stop an enrolment that is restoring the person just now.
        tombstones.update(gallery.tombstone("name", name) for name in known | former_names)
        erasure = Change(tombstones=dict.fromkeys(sorted(tombstones), snapshot.version + 1))
        note = begin_purge(snapshot, segments)
        # Straight to the log: all deleting is left to `purge`, which reports a failure as such.
        if not known or gallery.log.commit(snapshot, snapshot.retiring(addresses) | erasure | note):
            return known, former_names


def _photos_of(names: set[str], rosters: Iterable[Roster]) -> Iterable[tuple[str, str]]:
    return (
        (name, origin.digest)
        for roster in rosters
        for position, name in enumerate(roster.names)
        if name in names
        for origin in roster.origins(position)
    )
