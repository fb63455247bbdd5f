"""Looking after a gallery."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from morf_dist.api.inputs import Name
from morf_dist.core.errors import UsageError
from morf_dist.core.storage import Location
from morf_dist.gallery import compaction, erasure, health, purge
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import given_name


def subjects(gallery: Location) -> list[str]:
    """Everyone's name, sorted."""
    return Gallery.open(gallery).names()


def info(gallery: Location) -> dict[str, Any]:
    """A gallery's size and settings."""
    opened = Gallery.open(gallery)
    snapshot = opened.snapshot()
    photos = sum(
        sum(map(len, map(opened.roster(each).photo_rows, each.live)))
        if each.retired
        else each.photos
        for each in snapshot.segments.values()
    )
    return {
        "location": opened.location,
        "people": snapshot.people,
        "photos": photos,
        **asdict(opened.recipe),
        "lights": len(opened.lights),
        "network": opened.network,
        "model": opened.definition.model_digest[:12],
        "format": opened.definition.format,
        "segments": len(snapshot.segments),
        "version": snapshot.version,
        "unfinished_erasure": purge.needs_purge(opened),
    }


def check(gallery: Location) -> health.Health:
    """Reads every file against its checksum. The gallery is sound if there are no `problems`."""
    return health.check(Gallery.open(gallery))


def optimize(gallery: Location) -> compaction.Compaction:
    """Merges small segments, sweeps what interrupted runs left, and finishes erasures."""
    return compaction.optimize(Gallery.open(gallery))


def remove(
    gallery: Location, subjects: Name | Iterable[Name], *, photo: str | None = None
) -> erasure.Removal:
    """Erases people. Names that nobody has come back as `unknown`.

    With `photo`, an id that `show` gives, only that photo of the one person is erased.
    """
    names = (
        subjects if isinstance(subjects, Iterable) and not isinstance(subjects, str) else [subjects]
    )
    return remove_from(Gallery.open(gallery), [given_name(name) for name in names], photo)


def remove_from(gallery: Gallery, names: Sequence[str], photo: str | None) -> erasure.Removal:
    if photo is None:
        return erasure.remove(gallery, names)
    from morf_dist.api.editing import given_photo_id
    from morf_dist.enrolment.editing import Editor

    if len(names) != 1:
        raise UsageError("a photo is removed from one person; give one name")
    photo_id = given_photo_id(photo)
    Editor(gallery).remove_photo(names[0], photo_id)
    return erasure.Removal((), (), (), photos=(photo_id,))
