"""The augmented gallery and aligned probes as plain files, for any other recogniser."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, Rejected
from morf_dist.core.person import Person
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align
from morf_dist.execution.executor import Executor, Shared, in_order
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.pictures import light_name, save_picture
from morf_dist.relighting.relighter import Relighter, relighter_class

T = TypeVar("T")

_PEOPLE_PER_TASK = 8
_PROBES_PER_TASK = 32


@dataclass(frozen=True)
class Exported:
    """A row of the table that goes with the files."""

    subject: str | None
    path: str
    """Relative to the table."""
    kind: str
    """photo, relit or probe."""
    source: str
    """The SHA-256 of the enrolled file, or the path of the probe."""
    azimuth: float | None = None
    elevation: float | None = None


def export_people(gallery: Gallery, folder: str, executor: Executor) -> Iterator[list[Exported]]:
    """Writes each person's photos and relit images, and yields their rows."""
    relighter = executor.share(_relighter, gallery)
    futures = (
        executor.submit(_write_people, relighter, gallery.lights, batch, folder)
        for batch in _numbered(_people(gallery), _PEOPLE_PER_TASK)
    )
    for rows in in_order(futures, lambda: 2 * executor.cores):
        yield from rows


def export_probes(
    probes: Iterable[Entry | Reject], align: Align, folder: str, executor: Executor
) -> Iterator[Exported | Reject]:
    """Writes each probe's main face in the frame of the gallery's images."""
    tasks = _numbered(probes, _PROBES_PER_TASK)
    futures = (executor.submit(_write_probes, batch, align, folder) for batch in tasks)
    for rows in in_order(futures, lambda: 2 * executor.cores):
        yield from rows


def _numbered(items: Iterable[T], size: int) -> Iterator[list[tuple[int, T]]]:
    """In batches of `size`."""
    numbered = enumerate(items, 1)
    return iter(lambda: list(islice(numbered, size)), [])


def _people(gallery: Gallery) -> Iterator[Person]:
    for info in gallery.snapshot().segments.values():
        try:
            segment = gallery.read(info)
        except SegmentGone as error:
            raise MorfError("the gallery changed during the export; export it again") from error
        yield from map(segment.person, info.live)


def _relighter(gallery: Gallery) -> Relighter:
    return relighter_class(gallery.recipe.relight)(gallery.model)


def _write_people(
    relighter: Shared[Relighter], lights: Array, people: list[tuple[int, Person]], folder: str
) -> list[list[Exported]]:
    return [
        _write_person(AugmentedGallery(person, relighter.get(), lights), number, folder)
        for number, person in people
    ]


def _write_person(gallery: AugmentedGallery, number: int, folder: str) -> list[Exported]:
    person = gallery.person
    home = f"gallery/{_file_name(number, person.name)}"
    rows = [
        Exported(person.name, f"{home}/photo-{index}.png", "photo", photo.origin.digest)
        for index, photo in enumerate(person.photos)
    ]
    rows += [
        Exported(
            person.name,
            f"{home}/relit-{fit.photo}-{index:02d}_{light_name(light)}.png",
            "relit",
            person.photos[fit.photo].origin.digest,
            *(round(angle, 2) for angle in light),
        )
        for fit in person.fits
        for index, light in enumerate(gallery.lights.tolist())
    ]
    for row, image in zip(rows, gallery.images(), strict=True):
        save_picture(f"{folder}/{row.path}", image)
    return rows


def _write_probes(
    probes: list[tuple[int, Entry | Reject]], align: Align, folder: str
) -> list[Exported | Reject]:
    return [
        probe if isinstance(probe, Reject) else _write_probe(probe, number, align, folder)
        for number, probe in probes
    ]


def _write_probe(probe: Entry, number: int, align: Align, folder: str) -> Exported | Reject:
    try:
        face = main_face(decode(probe.read()), align)
    except Rejected as error:
        return Reject(probe.path, str(error), probe.subject)
    path = f"probes/{_file_name(number, Path(probe.path).stem)}.png"
    save_picture(f"{folder}/{path}", face.crop)
    return Exported(probe.subject, path, "probe", probe.path)


def _file_name(number: int, name: str) -> str:
    """Safe on any file system; the number keeps apart names that come out alike."""
    return f"{number:06d}-{re.sub(r'[^0-9A-Za-z]+', '_', name)[:48]}"
