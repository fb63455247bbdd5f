"""The work of one enrolment task: some people's photos in, one draft segment out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.person import Details, Origin, Person, Photo, Picture
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import NotFound
from morf_dist.enrolment.copied_photos import CopiedEntry, CopiedPhotos
from morf_dist.enrolment.misfiled import MisfiledPhotos
from morf_dist.enrolment.picked_face import PickedEntry, picked_face
from morf_dist.enrolment.stated_attributes import reconciled
from morf_dist.enrolment.stored_photos import StoredPhotos, content_of
from morf_dist.faces.alignment import main_face_in_file, require_alone
from morf_dist.faces.compression import compressed
from morf_dist.faces.quality import quality, require_usable
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery, filing
from morf_dist.gallery.snapshot import SegmentInfo
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.matching.recogniser import Recogniser

REMOVED = "this {} was removed from the gallery; give --restore to undo that"
_UNFILED = "this photo was removed from this person; give --restore to undo that"


@dataclass(frozen=True)
class Order:
    name: str
    entries: tuple[Entry, ...]
    """Their `columns` are the attributes that they state."""
    stored_at: tuple[SegmentInfo, int] | None
    """The person's segment and position when the order was made."""
    details: Details | None = None
    """What the person starts with, if they are new."""


@dataclass
class OrderResult:
    """What became of one order. Entries are given by their index in it."""

    names: tuple[str, ...]
    """The person's name and former names."""
    written: bool = False
    new: dict[int, str] = field(default_factory=dict)
    """The digests of the entries whose content the person did not have."""
    rejects: dict[int, str] = field(default_factory=dict)
    replaced: int = 0
    updated: bool = False
    """Whether a stored person's attributes change."""
    erases: bool = False
    """Whether they lose a value, of which no byte may stay."""

    def reject(self, digest: str, reason: Rejected) -> None:
        for index in [index for index, other in self.new.items() if other == digest]:
            del self.new[index]
            self.rejects[index] = str(reason)


@dataclass(frozen=True)
class Built:
    outcomes: Sequence[OrderResult]
    draft: SegmentInfo | None
    """It holds the people who are `written`, in order."""


class _NewFace(NamedTuple):
    origin: Origin
    face: Face
    quality: float
    picture: Picture | None = None
    """If it is compressed already; doing that again would lose more."""


class SegmentBuilder:
    """Holds the model. `restored` is the last version whose tombstones don't count.

    If `checked`, a photo that is clearly not the person in the name's other photos is rejected.
    """

    def __init__(
        self,
        location: str,
        recipe: Recipe,
        model: Model,
        writer: Writer,
        restored: int,
        main_face: bool,
        checked: bool,
    ) -> None:
        self._location, self._writer, self._restored = location, writer, restored
        self._recogniser = Recogniser(recipe, model)
        self._main_face = main_face
        self._misfiled = MisfiledPhotos(self._recogniser.matcher) if checked else None
        self._gallery: Gallery | None = None

    def build(self, orders: Sequence[Order]) -> Built | None:
        """None if another writer has dropped a segment that the orders name, or the draft."""
        self._gallery = self._gallery or Gallery.find(self._location)
        try:
            return self._build(orders)
        except SegmentGone:
            return None

    def _build(self, orders: Sequence[Order]) -> Built:
        stored = self._stored(orders)
        known = [StoredPhotos(person.photos if person else ()) for person in stored]
        details = [
            person.details if person else order.details or Details()
            for order, person in zip(orders, stored, strict=True)
        ]
        outcomes = [
            OrderResult((order.name, *own.former_names))
            for order, own in zip(orders, details, strict=True)
        ]
        erased, copies = self._erased(), CopiedPhotos(self._recogniser.recipe.align)
        faces, stated = [], []
        for at, (order, outcome) in enumerate(zip(orders, outcomes, strict=True)):
            found = self._faces(order, known[at], outcome, erased, copies)
            stated.append(self._with_stated(details[at], order, known[at], outcome))
            faces.append([face for face in found if face.origin.digest in outcome.new.values()])
        photos = self._photos([face for own in faces for face in own])
        people = []
        for at, (order, before, outcome) in enumerate(zip(orders, stored, outcomes, strict=True)):
            new = [next(photos) for _ in faces[at]]
            if self._reject_misfiled(order, known[at], new, outcome):
                # What a stranger's row states is not the person's.
                stated[at] = self._with_stated(details[at], order, known[at], outcome)
                new = [photo for photo in new if photo.origin.digest in outcome.new.values()]
            person = self._person(order.name, before, known[at], new, outcome)
            if before and before.attributes != stated[at].attributes:
                person, outcome.updated = person or before, True
                outcome.erases = not before.attributes.items() <= stated[at].attributes.items()
            if person:
                outcome.written = True
                people.append(person.with_details(stated[at]))
        return Built(outcomes, self._write(people) if people else None)

    def _stored(self, orders: Sequence[Order]) -> list[Person | None]:
        places: dict[SegmentInfo, list[int]] = defaultdict(list)
        for info, position in filter(None, (order.stored_at for order in orders)):
            places[info].append(position)
        people: dict[str, Person] = {}
        for info, positions in places.items():
            segment = (self._gallery or Gallery.open(self._location)).read(info)
            # Copies, since views would keep every segment in memory.
            people |= {segment.names[at]: deepcopy(segment.person(at)) for at in positions}
        return [people.get(order.name) for order in orders]

    def _erased(self) -> Callable[[str, str], bool]:
        gallery = self._gallery
        if not gallery:
            return lambda kind, text: False
        snapshot = gallery.snapshot()
        return lambda kind, text: gallery.erased(snapshot, kind, text, self._restored)

    def _faces(
        self,
        order: Order,
        known_photos: StoredPhotos,
        outcome: OrderResult,
        erased: Callable[[str, str], bool],
        copies: CopiedPhotos,
    ) -> list[_NewFace]:
        """The face in each photo that is new to the person."""
        faces: dict[str, _NewFace] = {}
        unknown = [
            pair for pair in enumerate(order.entries) if not known_photos.recognises(pair[1])
        ]
        for index, entry in unknown:
            try:
                if erased("name", order.name):
                    raise Rejected(REMOVED.format("person"))
                origin, data = content_of(entry)
                face = None
                if isinstance(entry, PickedEntry):
                    align = self._recogniser.recipe.align
                    face, origin = picked_face(decode(data), origin, entry.point, align)
                if known_photos.has(origin):
                    continue
                if erased("photo", origin.digest):
                    raise Rejected(REMOVED.format("photo"))
                if any(erased(*filing(name, origin.digest)) for name in outcome.names):
                    raise Rejected(_UNFILED)
                if isinstance(entry, CopiedEntry):
                    face, picture = copies.face(entry)
                    faces[origin.digest] = _NewFace(origin, face, quality(face), picture)
                elif origin.digest not in faces:
                    faces[origin.digest] = self._new_face(origin, face or self._face_in(data))
                outcome.new[index] = origin.digest
            except Rejected as reason:
                outcome.rejects[index] = str(reason)
        return list(faces.values())

    def _with_stated(
        self, details: Details, order: Order, known_photos: StoredPhotos, outcome: OrderResult
    ) -> Details:
        """`details` with the attributes that the entries state. Rejects any that disagree."""
        rows = [entry.columns for entry in order.entries]
        if not any(rows):
            return details
        own = {
            index
            for index, entry in enumerate(order.entries)
            if index not in outcome.rejects
            and (index not in outcome.new or known_photos.has_path(entry))
        }
        superseded = () if self._restored else details.superseded
        attributes, rejects = reconciled(details.attributes, superseded, rows, own, outcome.rejects)
        for index, reason in rejects.items():
            outcome.new.pop(index, None)
            outcome.rejects.setdefault(index, reason)
        return details._replace(attributes=attributes)

    def _reject_misfiled(
        self, order: Order, known_photos: StoredPhotos, new: Sequence[Photo], outcome: OrderResult
    ) -> bool:
        """Whether any of the `new` photos shows somebody else."""
        if not self._misfiled:
            return False
        paths = {digest: order.entries[index].path for index, digest in outcome.new.items()}
        reasons = self._misfiled.find(order.name, known_photos.kept(new), new, paths)
        for digest, reason in reasons.items():
            outcome.reject(digest, Rejected(reason))
        return bool(reasons)

    def _face_in(self, data: bytes) -> Face:
        face, count = main_face_in_file(data, self._recogniser.recipe.align)
        return face if self._main_face else require_alone(face, count)

    def _new_face(self, origin: Origin, face: Face) -> _NewFace:
        align = self._recogniser.recipe.align
        # Photos that come aligned are taken as they are, even where no face would be found.
        return _NewFace(origin, face, require_usable(face) if align == "auto" else quality(face))

    def _photos(self, new: Sequence[_NewFace]) -> Iterator[Photo]:
        if not new:
            return iter(())
        photos = self._recogniser.photos([each.face for each in new], [each.origin for each in new])
        if self._gallery and self._gallery.definition.format == 1:
            return iter(photos)
        return (
            replace(photo, picture=each.picture or compressed(each.face), quality=each.quality)
            for photo, each in zip(photos, new, strict=True)
        )

    def _person(
        self,
        name: str,
        before: Person | None,
        known_photos: StoredPhotos,
        new: list[Photo],
        outcome: OrderResult,
    ) -> Person | None:
        """The person as they should now be stored, or None if nothing changes."""
        old, kept = before.photos if before else (), known_photos.kept(new)
        if not new and len(kept) == len(old):
            moved = any(a.origin != b.origin for a, b in zip(old, kept, strict=True))
            return replace(before, photos=tuple(kept)) if before and moved else None
        try:
            person = self._recogniser.person(name, [*kept, *new])
        except Rejected as reason:
            failures = self._failures(name, new) or dict.fromkeys(outcome.new.values(), reason)
            if not failures:
                return None
            for digest, failure in failures.items():
                outcome.reject(digest, failure)
            rest = [photo for photo in new if photo.origin.digest not in failures]
            return self._person(name, before, known_photos, rest, outcome)
        outcome.replaced = min(len(old) - len(kept), len(new))
        return person

    def _failures(self, name: str, photos: Sequence[Photo]) -> dict[str, Rejected]:
        """The photos that cannot be fitted even alone, so that they don't drag down the others."""
        failures = {}
        for photo in () if self._recogniser.relighter.joint_only else photos:
            try:
                self._recogniser.person(name, [photo])
            except Rejected as reason:
                failures[photo.origin.digest] = reason
        return failures

    def _write(self, people: Sequence[Person]) -> SegmentInfo:
        draft = self._writer.new_id()
        try:
            return self._writer.write(draft, people, *relit_images(self._recogniser, people))
        except NotFound:
            self._gallery = self._gallery or Gallery.find(self._location)
            with self._gallery.using(draft) if self._gallery else nullcontext():
                raise


def relit_images(recogniser: Recogniser, people: Sequence[Person]) -> tuple[int, Iterator[Array]]:
    """How many relit images are stored for each fit, and those of each of the people's fits."""
    images = (
        recogniser.augmented(replace(person, fits=(fit,))).relit()[0]
        for person in people
        for fit in person.fits
    )
    return len(recogniser.lights) if recogniser.recipe.images else 0, images
