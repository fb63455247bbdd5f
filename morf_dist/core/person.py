"""All that a gallery keeps about one person."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected

MAX_NAME_LENGTH = 256


@dataclass(frozen=True)
class Origin:
    """Where a photo came from, in enough detail to know it again without reading it."""

    source: str
    digest: str
    """SHA-256 of the file's bytes, in hexadecimal."""
    stamp: str = ""
    """Changes whenever the file does; empty for a photo that came as bytes."""

    @property
    def photo_id(self) -> str:
        """The short name by which users know the photo."""
        return photo_id(self.digest)


@dataclass(frozen=True)
class Picture:
    """A face's loose picture as a gallery keeps it: enough to enrol it with any network."""

    jpeg: bytes
    to_picture: Array
    """Affine map from crop pixels to its own, (2, 3)."""
    landmarks: Array
    """In crop pixels, (10, 2)."""


@dataclass(frozen=True)
class Photo:
    origin: Origin
    crop: Array
    """The face's working image, (HEIGHT, WIDTH) uint8."""
    embedding: Array
    """The face network's description, (D,) float32; empty if the matcher has no network."""
    resolution: float
    picture: Picture | None = None
    """None in a gallery of format 1, and where a segment was read for searching only."""
    quality: float | None = None
    """From 0 to 1; None in a gallery of format 1."""


@dataclass(frozen=True)
class Fit:
    """What a relighter made of one photo, or of several together."""

    photo: int
    """Index of the person's photo that is relit."""
    state: Array
    """One-dimensional, with the same length and type for every fit in a gallery."""


class Details(NamedTuple):
    """What a person has besides a name and photos; `Person` has the same fields."""

    attributes: Mapping[str, str] = {}
    former_names: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Person:
    name: str
    photos: tuple[Photo, ...]
    fits: tuple[Fit, ...]
    codes: Array
    """Packed search codes, (len(fits), L) uint8; L is 0 if the matcher has no index."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    former_names: tuple[str, ...] = ()
    """The names that were renamed to this one, or merged into it."""
    superseded: tuple[str, ...] = ()
    """Fingerprints of the attribute values that edits took away, so that no rerun restores them."""

    @property
    def details(self) -> Details:
        return Details(self.attributes, self.former_names, self.superseded)

    def with_details(self, details: Details) -> "Person":
        return replace(self, **details._asdict())


def photo_id(digest: str) -> str:
    return digest[:12]


def is_plain(text: str) -> bool:
    """Whether the text is valid Unicode without control characters."""
    return not any(unicodedata.category(character) in ("Cc", "Cs") for character in text)


def subject_name(text: str) -> str:
    """The one spelling of a name: single plain spaces between words, and accents composed."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not name:
        raise Rejected("the name is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise Rejected(f"the name is longer than {MAX_NAME_LENGTH} characters")
    if not is_plain(name):
        raise Rejected(f"the name {name!r} holds a control character or is not valid Unicode")
    return name
