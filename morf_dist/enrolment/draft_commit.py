"""Committing a draft: checking its people against the latest version, until one commit wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from morf_dist.core.errors import MorfError
from morf_dist.core.person import photo_id
from morf_dist.enrolment.segment_builder import Order, OrderResult
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.errors import Damaged, SegmentGone
from morf_dist.gallery.gallery import Gallery, filing
from morf_dist.gallery.purge import retiring_for_good
from morf_dist.gallery.snapshot import Address, Change, SegmentInfo, Snapshot

_TAKEN = (
    "the same photo is enrolled as {0!r}; if that is wrong, `morf rename` {0!r}, or take the photo "
    "from them with `morf remove --photo {1}`"
)

Row = tuple[Order, OrderResult]

# For each person who must be done again, why any of their entries must be left out, by index.
Conflicts = dict[str, dict[int, str]]


@dataclass(frozen=True)
class DraftCommit:
    """Only people who pass the checks are ever committed: erasure relies on that."""

    gallery: Gallery
    writer: Writer
    restored: int
    offered: set[str]
    """Gains each draft before its commit is tried, after which only a sweep may delete it."""
    newcomers: Callable[[Snapshot, SegmentInfo], Change]
    """Called before each try of a draft with new people. It adds to the change, or raises."""
    conflicts: Conflicts = field(default_factory=dict)

    def run(self, draft: SegmentInfo, rows: Sequence[Row]) -> Conflicts:
        try:
            while rows:
                self._require(draft)
                directory = self.gallery.directory()
                if draft.id in directory.snapshot.dropped:
                    raise SegmentGone
                sound = self._sound(directory, rows)
                if len(sound) < len(rows):
                    mixed = draft
                    if sound:
                        draft = self.writer.copy(self.gallery, {mixed: sound})
                    self.gallery.delete([mixed.id])
                    rows = [rows[position] for position in sound]
                    continue
                change = self._change(directory, draft, rows)
                if not all(order.stored_at for order, _ in rows):
                    # Any earlier try has certainly lost, so a refusal may delete the draft.
                    self.offered.discard(draft.id)
                    change |= self.newcomers(directory.snapshot, draft)
                self.offered.add(draft.id)
                if self.gallery.commit(directory.snapshot, change):
                    break
        except SegmentGone:
            self.gallery.delete([draft.id])
            return {order.name: {} for order, _ in rows} | self.conflicts
        return self.conflicts

    def _require(self, draft: SegmentInfo) -> None:
        try:
            self.gallery.roster(draft)
        except Damaged as error:
            raise MorfError(
                f"a worker's segment is not in {self.gallery.location} as this machine sees it; "
                "on a cluster the gallery must be on S3 or a shared file system"
            ) from error

    def _sound(self, directory: Directory, rows: Sequence[Row]) -> list[int]:
        """The positions of the people who can be committed. The others go into `conflicts`."""
        snapshot = directory.snapshot
        owners: dict[str, str] = {}
        sound = []
        for position, (order, outcome) in enumerate(rows):
            keys = _erasable(order, outcome)
            if directory.address(order.name) != _address(order) or any(
                self.gallery.erased(snapshot, *key, self.restored) for key in keys
            ):
                self.conflicts[order.name] = {}
                continue
            taken = {
                index: _TAKEN.format(owner, photo_id(digest))
                for index, digest in outcome.new.items()
                if (owner := owners.get(digest) or self._owner(directory, digest))
            }
            if taken:
                self.conflicts[order.name] = taken
            else:
                owners.update(dict.fromkeys(outcome.new.values(), order.name))
                sound.append(position)
        return sound

    def _owner(self, directory: Directory, digest: str) -> str | None:
        at = directory.holder(digest)
        return self.gallery.name_at(directory.snapshot, at) if at else None

    def _change(self, directory: Directory, draft: SegmentInfo, rows: Sequence[Row]) -> Change:
        snapshot = directory.snapshot
        tombstones = (self.gallery.tombstone(*key) for row in rows for key in _erasable(*row))
        lifted = dict.fromkeys(key for key in tombstones if key in snapshot.tombstones)
        old = filter(None, (_address(order) for order, _ in rows))
        erasing = {order.name: _address(order) for order, outcome in rows if outcome.erases}
        change = (
            retiring_for_good(self.gallery, snapshot, erasing, [draft.id]) if erasing else Change()
        )
        return change | snapshot.retiring(old) | Change({draft.id: draft}, lifted)


def _address(order: Order) -> Address | None:
    return Address(order.stored_at[0].id, order.stored_at[1]) if order.stored_at else None


def _erasable(order: Order, outcome: OrderResult) -> list[tuple[str, str]]:
    keys = [("name", order.name)]
    for digest in outcome.new.values():
        keys += [("photo", digest), *(filing(name, digest) for name in outcome.names)]
    return keys
