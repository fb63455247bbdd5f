"""Looking at one person of a gallery, and putting them right."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from morf_dist.api.attributes import given_attributes, given_keys
from morf_dist.api.inputs import Name
from morf_dist.core.errors import UsageError
from morf_dist.core.storage import Location
from morf_dist.enrolment.editing import Editor
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import given_name


@dataclass(frozen=True)
class EnrolledPhoto:
    id: str
    """The first 12 hexadecimal digits of its file's SHA-256."""
    quality: float | None
    """From 0 to 1; None in a gallery of format 1."""


@dataclass(frozen=True)
class Profile:
    subject: str
    attributes: dict[str, str]
    photos: tuple[EnrolledPhoto, ...]


def show(gallery: Location, subject: Name) -> Profile:
    """A person's attributes and photos."""
    return profile(Gallery.open(gallery), given_name(subject))


def rename(gallery: Location, old: Name, new: Name, *, merge: bool = False) -> Profile:
    """Gives a person another name. With `merge` it may be taken, and the two become one person."""
    opened, name = Gallery.open(gallery), given_name(new)
    Editor(opened).rename({given_name(old): name}, merge=merge)
    return profile(opened, name)


def edit(
    gallery: Location,
    subject: Name,
    attributes: Mapping[str, str | int] | None = None,
    *,
    unset: str | Iterable[str] = (),
) -> Profile:
    """Sets some of a person's attributes, and erases those in `unset`. The others stay."""
    opened, name = Gallery.open(gallery), given_name(subject)
    values, keys = given_attributes(attributes or {}), given_keys(unset)
    if both := [key for key in keys if key in values]:
        raise UsageError(f"the attribute {both[0]!r} cannot be both set and unset")
    if empty := [key for key in given_keys(attributes or {}) if key not in values]:
        raise UsageError(f"the attribute {empty[0]!r} has no value; unset it to erase it")
    Editor(opened).edit_attributes(name, values, keys)
    return profile(opened, name)


def profile(gallery: Gallery, name: str) -> Profile:
    roster, position = gallery.listing(name)
    photos = tuple(
        EnrolledPhoto(roster.origin(row).photo_id, roster.quality(row))
        for row in roster.photo_rows(position)
    )
    return Profile(name, dict(roster.details(position).attributes), photos)


def given_photo_id(text: str) -> str:
    if not (isinstance(text, str) and re.fullmatch("[0-9a-fA-F]{12}", text)):
        raise UsageError(f"a photo's id is 12 hexadecimal digits, as `show` gives it, not {text!r}")
    return text.lower()
