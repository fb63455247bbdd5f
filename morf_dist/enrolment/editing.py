"""Edits of people who are enrolled: renaming and merging, removing a photo, and attributes.

Each rewrites its people in one commit, and then deletes every byte of how they were before. Each
can be run again after a kill.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from morf_dist.core.attributes import MAX_ATTRIBUTES, fingerprint, with_attributes
from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.person import Details, Person, Photo
from morf_dist.enrolment.rewriting import Edit, Editing, rewrite
from morf_dist.gallery.errors import Conflict, UnknownPhoto
from morf_dist.gallery.gallery import Gallery, filing
from morf_dist.matching.recogniser import Recogniser


class Editor:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._recogniser = Recogniser(gallery.recipe, gallery.model)

    def rename(self, names: Mapping[str, str], *, merge: bool = False) -> None:
        """Gives each person their new name, all at once. With `merge`, it may be taken."""
        self._gallery.require_format_2("former names")

        def edit(people: Mapping[str, Person]) -> Edit | None:
            moves = {old: new for old, new in names.items() if old in people}
            for old in names.keys() - moves.keys():
                renamed = people.get(names[old])
                if not (renamed and old in renamed.former_names):
                    raise self._gallery.unknown(old)
            groups: dict[str, list[Person]] = defaultdict(list)
            # Whoever has the name comes first, and so keeps their attributes.
            for name in sorted(people, key=lambda name: name in moves):
                groups[moves.get(name, name)].append(people[name])
            for name, group in groups.items():
                if len(group) > 1 and not merge:
                    raise Conflict(f"the name {name!r} is taken; --merge makes the two one person")
            if all(old == new for old, new in moves.items()):
                return None
            return Edit([self._joined(name, group) for name, group in groups.items()])

        self._rewrite([*names, *names.values()], edit)

    def remove_photo(self, name: str, photo_id: str) -> None:
        """Erases one photo. It may still be enrolled under another name."""
        gallery = self._gallery

        def edit(people: Mapping[str, Person]) -> Edit | None:
            person = self._one(people, name)
            tombstones = [filing(each, photo_id) for each in (name, *person.former_names)]
            rest = [photo for photo in person.photos if photo.origin.photo_id != photo_id]
            if len(rest) == len(person.photos):
                if any(gallery.erased(gallery.snapshot(), *key) for key in tombstones):
                    return None
                raise UnknownPhoto(f"{name!r} has no photo {photo_id!r}")
            advice = "enrol another photo first, or remove or rename the person"
            if not rest:
                raise Conflict(f"that is the only photo of {name!r}; {advice}")
            try:
                return Edit([self._refitted(person, rest)], tombstones)
            except Rejected as reason:
                raise Conflict(f"{name!r} cannot do without it: {reason}; {advice}") from reason

        self._rewrite([name], edit)

    def discard(self, name: str, unwanted: Callable[[str], bool]) -> None:
        """Erases photos by their ids, and the person if too few are left. Leaves no tombstone."""

        def edit(people: Mapping[str, Person]) -> Edit | None:
            if not (person := people.get(name)):
                return None
            rest = [photo for photo in person.photos if not unwanted(photo.origin.photo_id)]
            with suppress(Rejected):
                return Edit([self._refitted(person, rest)] if rest else [])
            return Edit([])

        self._rewrite([name], edit)

    def replace_attributes(self, name: str, attributes: Mapping[str, str]) -> None:
        self.change_details([name], lambda person: with_attributes(person, attributes).details)

    def edit_attributes(self, name: str, values: Mapping[str, str], unset: Sequence[str]) -> None:
        """Sets `values`, takes away the keys in `unset`, and leaves the others."""

        def change(person: Person) -> Details:
            for key in unset:
                if key not in person.attributes and fingerprint(key, "") not in person.superseded:
                    keys = ", ".join(person.attributes) or "none"
                    raise UsageError(f"{name!r} has no attribute {key!r}; they have {keys}")
            kept = {key: value for key, value in person.attributes.items() if key not in unset}
            return with_attributes(person, kept | dict(values)).details

        self.change_details([name], change)

    def change_details(self, names: Sequence[str], change: Callable[[Person], Details]) -> None:
        self._gallery.require_format_2("attributes")

        def edit(people: Mapping[str, Person]) -> Edit | None:
            before = [self._one(people, name) for name in names]
            after = [person.with_details(change(person)) for person in before]
            for person in after:
                _require_room(person.name, person.attributes)
            same = all(a.details == b.details for a, b in zip(before, after, strict=True))
            return None if same else Edit(after)

        self._rewrite(names, edit)

    def _rewrite(self, names: Iterable[str], edit: Editing) -> None:
        rewrite(self._gallery, self._recogniser, names, edit)

    def _one(self, people: Mapping[str, Person], name: str) -> Person:
        if name not in people:
            raise self._gallery.unknown(name)
        return people[name]

    def _joined(self, name: str, group: Sequence[Person]) -> Person:
        """One person with all that the group has. Where attributes differ, the first's count."""
        first, *others = group
        attributes = dict(first.attributes)
        superseded = {lost for person in group for lost in person.superseded}
        for key, value in (pair for other in others for pair in other.attributes.items()):
            if attributes.setdefault(key, value) != value:
                superseded.add(fingerprint(key, value))
        _require_room(name, attributes)
        names = dict.fromkeys(each for p in group for each in (*p.former_names, p.name))
        former_names = tuple(each for each in names if each != name)
        person = replace(first, name=name).with_details(
            Details(attributes, former_names, tuple(sorted(superseded)))
        )
        if not others:
            return person
        try:
            return self._refitted(person, [photo for each in group for photo in each.photos])
        except Rejected as reason:
            raise Conflict(f"their photos cannot be used together: {reason}") from reason

    def _refitted(self, person: Person, photos: Sequence[Photo]) -> Person:
        """A fit may draw on all of a person's photos, so none is kept."""
        return self._recogniser.person(person.name, photos).with_details(person.details)


def _require_room(name: str, attributes: Mapping[str, str]) -> None:
    if len(attributes) > MAX_ATTRIBUTES:
        raise UsageError(f"{name!r} would have more than {MAX_ATTRIBUTES} attributes")
