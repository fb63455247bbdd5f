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
from morf_dist.core.person import Details
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location
from morf_dist.enrolment.catching_up import catch_up
from morf_dist.enrolment.copied_photos import CopiedEntry
from morf_dist.enrolment.destination import Destination
from morf_dist.enrolment.enrol import Enrolment, enroll
from morf_dist.execution.executor import Executor
from morf_dist.gallery.folder import THREADS
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry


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
    """Enrols what `new` lacks of `old`, and makes in it the edits and erasures made in `old`.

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
    catch_up(old, gallery)
    details: dict[str, Details] = {}
    done = enroll(
        _entries(old, files, details),
        gallery,
        connect=connect,
        restore=restore,
        main_face=True,
        details=details,
        allow_conflicts=True,  # The old gallery has decided who is who.
        progress=progress,
    )
    catch_up(old, gallery)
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


def _entries(
    old: Gallery, files: Mapping[str, Entry], details: dict[str, Details]
) -> Iterator[Entry | Reject]:
    """Every photo of `old`. `details` gains those of each person who has any."""
    for info, roster, position in old.everyone():
        name = roster.names[position]
        if any(own := roster.details(position)):
            details[name] = own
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
