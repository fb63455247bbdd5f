"""One self-contained page on which a clerk reviews pairs of names, photo beside photo."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import resources
from typing import NamedTuple

from morf_dist.core.person import Person, Photo
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import encode
from morf_dist.search.similar_pairs import Pair, closest_photos

# About 20 MB of pictures, and days of reviewing.
MOST_SHOWN = 1000


class _Side(NamedTuple):
    name: str
    attributes: dict[str, str]
    photos: int
    photo_id: str
    jpeg: str
    """In Base64."""


def review_page(gallery: Gallery, pairs: Sequence[Pair]) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = (resources.files(__package__) / "duplicates_report.html").read_text(encoding="utf-8")
    return environment.from_string(page).render(
        people=gallery.snapshot().people,
        shown=list(_shown(gallery, pairs[:MOST_SHOWN])),
        not_shown=len(pairs[MOST_SHOWN:]),
    )


def _shown(gallery: Gallery, pairs: Sequence[Pair]) -> Iterator[tuple[float, list[_Side]]]:
    """Each pair's score and its two most alike photos, unless somebody has left meanwhile."""
    for pair in pairs:
        with suppress(UnknownPerson):
            people = gallery.person(pair.subject), gallery.person(pair.other)
            yield pair.score, list(map(_side, people, closest_photos(*people)))


def _side(person: Person, photo: Photo) -> _Side:
    jpeg = photo.picture.jpeg if photo.picture else encode(photo.crop, "JPEG")
    return _Side(
        person.name,
        dict(person.attributes),
        len(person.photos),
        photo.origin.photo_id,
        b64encode(jpeg).decode(),
    )
