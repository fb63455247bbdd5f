"""`rebuild`: a gallery with other settings, made from what another one holds."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location
from morf_dist.enrolment.copied_photos import CopiedEntry
from morf_dist.enrolment.destination import Destination
from morf_dist.enrolment.enrol import Enrolment, enroll
from morf_dist.execution.executor import Executor
from morf_dist.gallery import erasure
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.folder import THREADS
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Change
from morf_dist.inputs.sources import Entry

# The setting that holds the last version of the old gallery whose removals have been copied.
_COPIED_UP_TO = "rebuilt-from-version"


def rebuild(
    old: Gallery,
    new: Gallery | Location,
    *,
    connect: Callable[[int], AbstractContextManager[Executor]],
    settings: Mapping[str, Any],
    model: Model,
    originals: Iterable[Entry | Reject] | None = None,
    restore: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Enrolment:
    """Enrols what `new` lacks of `old`, and erases from it whom `old` has erased.

    A photo is taken from `originals` if it is among them, and else from its stored picture.
    """
    if old.definition.format == 1 and originals is None:
        raise UsageError(
            f"{old.location} has gallery format 1, which keeps too little of a photo to enrol it "
            "again; give the original photos with --photos SOURCE"
        )
    destination = Destination(new, settings, model)
    if destination.root == old.root or destination.root.location.startswith(f"{old.location}/"):
        raise UsageError("the new gallery must lie outside the old one")
    files = _by_digest(originals or ())
    # With the same salt, the old gallery's tombstones hold in the new one.
    gallery = destination.created(salt=old.definition.salt)
    if gallery.definition.salt != old.definition.salt:
        raise UsageError(f"{gallery.location} is another gallery, not a rebuild of {old.location}")
    _copy_removals(old, gallery)
    done = enroll(
        _entries(old, files),
        gallery,
        connect=connect,
        restore=restore,
        main_face=True,
        progress=progress,
    )
    _copy_removals(old, gallery)
    return replace(done, people=gallery.snapshot().people)


def _by_digest(originals: Iterable[Entry | Reject]) -> dict[str, Entry]:
    def digest(entry: Entry) -> str:
        with suppress(Rejected):
            return hashlib.sha256(entry.read()).hexdigest()
        return ""

    files: dict[str, Entry] = {}
    readable = (entry for entry in originals if isinstance(entry, Entry))
    with ThreadPoolExecutor(THREADS) as pool:
        while batch := list(islice(readable, 64 * THREADS)):
            files.update(zip(pool.map(digest, batch), batch, strict=True))
    return files


def _entries(old: Gallery, files: Mapping[str, Entry]) -> Iterator[Entry | Reject]:
    """Every photo of `old`. If a segment is dropped meanwhile, its people's new one is read."""
    listed: set[str] = set()
    while pending := [i for i in old.snapshot().segments.values() if i.id not in listed]:
        for info in pending:
            listed.add(info.id)
            try:
                roster = old.roster(info)
            except SegmentGone:
                continue
            for position in info.live:
                name = roster.names[position]
                for row in roster.photo_rows(position):
                    origin = roster.origin(row)
                    label = f"photo {origin.photo_id} of {name}"
                    if origin.digest in files:
                        yield replace(files[origin.digest], subject=name)
                    elif roster.picture_offsets:
                        yield CopiedEntry(
                            label,
                            name,
                            origin.stamp,
                            origin=origin,
                            gallery=old.location,
                            segment=info,
                            row=row,
                        )
                    else:
                        yield Reject(label, "its original is not among the photos given", name)


def _copy_removals(old: Gallery, new: Gallery) -> None:
    """Those since the last run only, so that someone restored in `new` stays."""
    source, since = old.snapshot(), new.snapshot().settings.get(_COPIED_UP_TO, 0)
    recent = [key for key, version in source.tombstones.items() if version > since]
    if not recent:
        return
    erasure.remove(new, [name for name in new.names() if old.erased(source, "name", name, since)])
    while True:
        base = new.snapshot()
        tombstones = dict.fromkeys(recent, base.version + 1)
        if new.commit(base, Change({}, tombstones, {_COPIED_UP_TO: source.version})):
            return
