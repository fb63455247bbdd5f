"""A segment: whole people in columns, written once by one task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate
from typing import TypeVar

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.person import Details, Fit, Origin, Person, Photo, Picture
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, Layout, checksum, group_file, read_group
from morf_dist.gallery.snapshot import SegmentInfo

T = TypeVar("T")

# Erasing one person copies a segment, and this many photos come with 130 MB of relit images.
FULL_PHOTOS = 256

_DIMENSIONS = {
    "crops": ("photo", "row", "column"),
    "embeddings": ("photo", "embedding"),
    "states": ("fit", "state"),
    "codes": ("fit", "code"),
    "pictures": ("byte",),
    "picture_transforms": ("photo", "xy", "xy1"),
    "landmarks": ("photo", "landmark", "xy"),
    "images": ("fit", "light", "row", "column"),
}
_SEARCH_COLUMNS = ("crops", "embeddings", "states", "codes")
_PICTURE_COLUMNS = ("pictures", "picture_transforms", "landmarks")


@dataclass(frozen=True)
class Roster:
    """Who is in a segment, retired or not, and which rows are whose.

    Format 1 lacks the fields that have defaults. They are written only if they hold something.
    """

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
    picture_offsets: Sequence[int] = ()
    """Photo i's JPEG is `pictures` from `picture_offsets[i]` up to `picture_offsets[i + 1]`."""
    qualities: Sequence[float | None] = ()
    attributes: Sequence[Mapping[str, str]] = ()
    """For each person, as are `former_names` and `superseded`."""
    former_names: Sequence[Sequence[str]] = ()
    superseded: Sequence[Sequence[str]] = ()

    def details(self, position: int) -> Details:
        return Details(
            self.attributes[position] if self.attributes else {},
            tuple(self.former_names[position]) if self.former_names else (),
            tuple(self.superseded[position]) if self.superseded else (),
        )

    def quality(self, row: int) -> float | None:
        return self.qualities[row] if self.qualities else None

    def photo_rows(self, position: int) -> range:
        return range(*self.photo_offsets[position : position + 2])

    def fit_rows(self, position: int) -> range:
        return range(*self.fit_offsets[position : position + 2])

    def origins(self, position: int) -> list[Origin]:
        return list(map(self.origin, self.photo_rows(position)))

    def origin(self, row: int) -> Origin:
        return Origin(self.sources[row], self.digests[row], self.stamps[row])


@dataclass(frozen=True, kw_only=True)
class Segment(Roster):
    """Everything but the relit images. The arrays are read-only."""

    crops: Array
    """A row for each photo, as have `embeddings` and `resolutions`."""
    embeddings: Array
    states: Array
    """A row for each fit, as has `codes`."""
    codes: Array
    picture_columns: Sequence[Array] = ()

    def person(self, position: int) -> Person:
        photos = tuple(map(self.photo, self.photo_rows(position)))
        rows = self.fit_rows(position)
        fits = tuple(Fit(self.fit_photos[row], self.states[row]) for row in rows)
        codes = self.codes[rows.start : rows.stop]
        return Person(self.names[position], photos, fits, codes, *self.details(position))

    def photo(self, row: int) -> Photo:
        picture = None
        if self.picture_columns:
            jpegs, transforms, landmarks = self.picture_columns
            jpeg = jpegs[slice(*self.picture_offsets[row : row + 2])].tobytes()
            picture = Picture(jpeg, transforms[row], landmarks[row])
        return Photo(
            self.origin(row),
            self.crops[row],
            self.embeddings[row],
            self.resolutions[row],
            picture,
            self.quality(row),
        )


class SegmentFiles:
    """A finished segment in the store. Every read is checked against its checksum."""

    def __init__(self, segments: Folder, info: SegmentInfo) -> None:
        self.folder = segments / info.id
        header = read_group(self.folder, info.checksum)
        self.checksums: dict[str, int] = header["checksums"]
        self._layouts = {row[0]: Layout(*row) for row in header["arrays"]}

    def roster(self) -> Roster:
        return read_roster(self.folder, self.checksums[f"people/{METADATA}"])

    def column(self, name: str) -> Array:
        return self._layouts[name].mapped(self.folder, self.checksums)

    def segment(self) -> Segment:
        fields = vars(self.roster())
        fields.update({name: self.column(name) for name in _SEARCH_COLUMNS})
        if "pictures" in self._layouts:
            fields["picture_columns"] = tuple(map(self.column, _PICTURE_COLUMNS))
        return Segment(**fields)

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
    roster, columns = _roster(people), _columns(people)
    arrays: dict[Layout, Iterable[Array]] = {
        Layout.whole(name, column): [column] for name, column in columns.items()
    }
    if lights:
        shape = (len(roster.fit_photos), lights, *columns["crops"].shape[1:])
        layout = Layout("images", shape, "uint8", chunk_rows=1)
        arrays[layout] = (relit[None] for relit in images)

    checksums: dict[str, int] = {}

    def noted(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
        for name, data in files:
            checksums[name] = checksum(data)
            yield name, data

    filled = {name: value for name, value in vars(roster).items() if value}
    # The roster goes first, so that erasure can tell whom an unfinished draft holds.
    folder.write_all(noted([(f"people/{METADATA}", group_file(filled))]))
    folder.write_all(
        noted(
            file
            for layout, chunks in arrays.items()
            for file in layout.files(chunks, _DIMENSIONS[layout.name])
        )
    )
    header = group_file({"arrays": [astuple(layout) for layout in arrays], "checksums": checksums})
    folder.write(METADATA, header)
    return SegmentInfo(id_, len(people), len(roster.digests), checksum(header))


def _roster(people: Sequence[Person]) -> Roster:
    photos = [photo for person in people for photo in person.photos]
    sizes = [len(photo.picture.jpeg) for photo in photos if photo.picture]
    return Roster(
        names=[person.name for person in people],
        photo_offsets=[0, *accumulate(len(person.photos) for person in people)],
        fit_offsets=[0, *accumulate(len(person.fits) for person in people)],
        fit_photos=[int(fit.photo) for person in people for fit in person.fits],
        resolutions=[float(photo.resolution) for photo in photos],
        sources=[photo.origin.source for photo in photos],
        digests=[photo.origin.digest for photo in photos],
        stamps=[photo.origin.stamp for photo in photos],
        picture_offsets=[0, *accumulate(sizes)] if sizes else (),
        qualities=[photo.quality for photo in photos] if sizes else (),
        attributes=_if_any([dict(person.attributes) for person in people]),
        former_names=_if_any([person.former_names for person in people]),
        superseded=_if_any([person.superseded for person in people]),
    )


def _if_any(values: list[T]) -> Sequence[T]:
    return values if any(values) else ()


def _columns(people: Sequence[Person]) -> dict[str, Array]:
    photos = [photo for person in people for photo in person.photos]
    columns = {
        "crops": np.stack([photo.crop for photo in photos]),
        "embeddings": np.stack([photo.embedding for photo in photos]),
        "states": np.stack([fit.state for person in people for fit in person.fits]),
        "codes": np.concatenate([person.codes for person in people]),
    }
    if pictures := [photo.picture for photo in photos if photo.picture]:
        assert len(pictures) == len(photos)
        columns["pictures"] = np.frombuffer(b"".join(each.jpeg for each in pictures), np.uint8)
        columns["picture_transforms"] = np.stack([each.to_picture for each in pictures])
        columns["landmarks"] = np.stack([each.landmarks for each in pictures])
    return columns
