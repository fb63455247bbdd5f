"""Committing an edit: some people are read, changed, written anew, and their old rows erased."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from morf_dist.core.person import Person
from morf_dist.enrolment.segment_builder import relit_images
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery, filing, retrying
from morf_dist.gallery.purge import finish_purge, retiring_for_good
from morf_dist.gallery.snapshot import Address, Change, SegmentInfo, Snapshot
from morf_dist.matching.recogniser import Recogniser


@dataclass(frozen=True)
class Edit:
    people: Sequence[Person]
    """They take the place of all who were read."""
    tombstones: Sequence[tuple[str, str]] = ()
    """As kinds and texts."""


Editing = Callable[[Mapping[str, Person]], Edit | None]
"""From people by name to what becomes of them, or to None if nothing changes."""


def rewrite(
    gallery: Gallery,
    recogniser: Recogniser,
    names: Iterable[str],
    edit: Editing,
) -> None:
    """`edit` gets those of `names` who are in the gallery, and again if another writer changes one.

    Raises `UnfinishedErasure` if the edit is made but old bytes remain.
    """
    writer, wanted = Writer(gallery.segments), list(names)

    def attempt() -> bool:
        directory = gallery.directory()
        rows = {name: directory.address(name) for name in wanted}
        read = cache(lambda segment: gallery.read(directory.snapshot.segments[segment]))
        done = edit({name: read(at.segment).person(at.position) for name, at in rows.items() if at})
        if not done:
            return True
        drafts, id_ = [], writer.new_id()
        if done.people:
            with gallery.using(id_):
                drafts = [writer.write(id_, done.people, *relit_images(recogniser, done.people))]
        return _commit(gallery, drafts, rows, done)

    while not retrying(attempt):
        pass
    finish_purge(gallery)


def _commit(
    gallery: Gallery, drafts: Sequence[SegmentInfo], rows: Mapping[str, Address | None], edit: Edit
) -> bool:
    """False, with the drafts deleted, if the people are no longer in the `rows` that were read."""
    own = {draft.id: draft for draft in drafts}
    while True:
        directory = gallery.directory()
        base = directory.snapshot
        if base.dropped & own.keys() or any(directory.address(n) != at for n, at in rows.items()):
            gallery.delete(own)
            return False
        try:
            # Written first, a roster is gone if a backup has been put in place since.
            for draft in drafts:
                gallery.roster(draft)
            change = retiring_for_good(gallery, base, rows, spare=own)
        except SegmentGone:
            continue
        # Straight to the log: all deleting is left to the purge, which reports a failure as such.
        if gallery.log.commit(base, change | Change(own, _tombstones(gallery, base, edit))):
            return True


def _tombstones(gallery: Gallery, base: Snapshot, edit: Edit) -> dict[str, int | None]:
    """The edit's own, and the lifting of any on a name or filing that it brings back."""
    present = [("name", person.name) for person in edit.people]
    present += (
        filing(name, photo.origin.digest)
        for person in edit.people
        for name in (person.name, *person.former_names)
        for photo in person.photos
    )
    lifted = (gallery.tombstone(*key) for key in present if gallery.erased(base, *key))
    laid = (gallery.tombstone(*key) for key in edit.tombstones)
    return {**dict.fromkeys(lifted), **dict.fromkeys(laid, base.version + 1)}
