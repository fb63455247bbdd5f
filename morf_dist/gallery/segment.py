"""A segment: whole people in columns, written once by one task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.person import Fit, Origin, Person, Photo
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, Layout, checksum, group_file, read_group
from morf_dist.gallery.snapshot import SegmentInfo

# Erasing one person copies a segment, and this many photos come with 130 MB of relit images.
FULL_PHOTOS = 256

_COLUMNS = ("crops", "embeddings", "states", "codes")


@dataclass(frozen=True)
class Roster:
    """Who is in a segment, retired or not, and which rows are whose."""

    names: Sequence[str]
    photo_offsets: Sequence[int]
    """Person i has the photo rows from `photo_offsets[i]` up to `photo_offsets[i + 1]`."""
    fit_offsets: Sequence[int]
    """The same for fit rows."""
    fit_photos: Sequence[int]
    """For each fit, which of its person's photos it relights, counted from their first."""
    resolutions: Sequence[float]
    sources: Sequence[str]
    digests: Sequence[str]
    stamps: Sequence[str]

    def photo_rows(self, position: int) -> range:
        return range(*self.photo_offsets[position : position + 2])

    def fit_rows(self, position: int) -> range:
        return range(*self.fit_offsets[position : position + 2])

    def origins(self, position: int) -> list[Origin]:
        rows = self.photo_rows(position)
        return [Origin(self.sources[row], self.digests[row], self.stamps[row]) for row in rows]


@dataclass(frozen=True)
class Segment(Roster):
    """Everything but the relit images. The arrays are read-only."""

    crops: Array
    """A row for each photo, as have `embeddings` and `resolutions`."""
    embeddings: Array
    states: Array
    """A row for each fit, as has `codes`."""
    codes: Array

    def person(self, position: int) -> Person:
        photos = tuple(
            Photo(origin, self.crops[row], self.embeddings[row], self.resolutions[row])
            for row, origin in zip(self.photo_rows(position), self.origins(position), strict=True)
        )
        rows = self.fit_rows(position)
        fits = tuple(Fit(self.fit_photos[row], self.states[row]) for row in rows)
        return Person(self.names[position], photos, fits, self.codes[rows.start : rows.stop])


class SegmentFiles:
    """A finished segment in the store. Every read is checked against its checksum."""

    def __init__(self, segments: Folder, info: SegmentInfo) -> None:
        self.folder = segments / info.id
        header = read_group(self.folder, info.checksum)
        self.checksums: dict[str, int] = header["checksums"]
        self._layouts = {row[0]: Layout(*row) for row in header["arrays"]}

    def roster(self) -> Roster:
        return read_roster(self.folder, self.checksums[f"people/{METADATA}"])

    def segment(self) -> Segment:
        columns = {
            name: self._layouts[name].mapped(self.folder, self.checksums) for name in _COLUMNS
        }
        return Segment(**{**vars(self.roster()), **columns})

    def images(self, fit_row: int) -> Array:
        """One fit under every light, (lights, HEIGHT, WIDTH) uint8."""
        return self._layouts["images"].read(self.folder, self.checksums, fit_row)[0]


def read_roster(segment: Folder, expected: int | None = None) -> Roster:
    # The garbage collector skips such tuples, and would walk a million people's lists.
    return Roster(**{k: tuple(v) for k, v in read_group(segment / "people", expected).items()})


def write_segment(
    segments: Folder, id_: str, people: Sequence[Person], lights: int, images: Iterable[Array]
) -> SegmentInfo:
    """Writes a draft, which counts once a commit names it. `images` has an item for each fit.

    With no `lights`, no images are stored.
    """
    folder = segments / id_
    photos = [photo for person in people for photo in person.photos]
    fits = [fit for person in people for fit in person.fits]
    roster = Roster(
        names=[person.name for person in people],
        photo_offsets=[0, *accumulate(len(person.photos) for person in people)],
        fit_offsets=[0, *accumulate(len(person.fits) for person in people)],
        fit_photos=[int(fit.photo) for fit in fits],
        resolutions=[float(photo.resolution) for photo in photos],
        sources=[photo.origin.source for photo in photos],
        digests=[photo.origin.digest for photo in photos],
        stamps=[photo.origin.stamp for photo in photos],
    )
    columns = (
        np.stack([photo.crop for photo in photos]),
        np.stack([photo.embedding for photo in photos]),
        np.stack([fit.state for fit in fits]),
        np.concatenate([person.codes for person in people]),
    )
    arrays: dict[Layout, Iterable[Array]] = {
        Layout.whole(name, column): [column] for name, column in zip(_COLUMNS, columns, strict=True)
    }
    if lights:
        layout = Layout("images", (len(fits), lights, HEIGHT, WIDTH), "uint8", chunk_rows=1)
        arrays[layout] = (relit[None] for relit in images)

    checksums: dict[str, int] = {}

    def noted(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
        for name, data in files:
            checksums[name] = checksum(data)
            yield name, data

    # The roster goes first, so that erasure can tell whom an unfinished draft holds.
    folder.write_all(noted([(f"people/{METADATA}", group_file(vars(roster)))]))
    folder.write_all(noted(f for layout, chunks in arrays.items() for f in layout.files(chunks)))
    header = group_file({"arrays": [astuple(layout) for layout in arrays], "checksums": checksums})
    folder.write(METADATA, header)
    return SegmentInfo(id_, len(people), len(photos), checksum(header))
