"""Making in a rebuilt gallery the erasures and edits that were made in the old one since.

People are matched by their photos as well as their names, since a name may have changed hands.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from morf_dist.core.attributes import fingerprint
from morf_dist.core.person import Details, photo_id
from morf_dist.enrolment.editing import Editor
from morf_dist.gallery import erasure
from morf_dist.gallery.gallery import Gallery, filing, retrying
from morf_dist.gallery.purge import finish_purge
from morf_dist.gallery.snapshot import Change

# The setting that holds the last version of the old gallery whose erasures have been copied.
_COPIED_UP_TO = "rebuilt-from-version"


class _Listed(NamedTuple):
    segment: str
    name: str
    digests: list[str]
    details: Details


def catch_up(old: Gallery, new: Gallery) -> None:
    """Photos that `new` lacks are left to enrolment. It can be run again after a kill."""
    retrying(lambda: _CatchUp(old, new).run())


class _CatchUp:
    def __init__(self, old: Gallery, new: Gallery) -> None:
        self._old, self._new, self._source = old, new, old.directory()
        self._since = new.snapshot().settings.get(_COPIED_UP_TO, 0)
        self._details = {each.name: each.details for each in _listed(old) if any(each.details)}

    def run(self) -> None:
        source = self._source.snapshot
        # Those since the last run only, so that someone restored in the new gallery stays.
        recent = [key for key, version in source.tombstones.items() if version > self._since]
        if recent:
            self._remove_people()
        if self._details:
            self._rename()
            self._copy_details()
        if recent:
            self._remove_photos()
        while recent:
            base = self._new.snapshot()
            tombstones = dict.fromkeys(recent, base.version + 1)
            if self._new.commit(base, Change({}, tombstones, {_COPIED_UP_TO: source.version})):
                break
        finish_purge(self._new)

    @cached_property
    def _editor(self) -> Editor:
        return Editor(self._new)

    def _erased(self, kind: str, text: str) -> bool:
        return self._old.erased(self._source.snapshot, kind, text, self._since)

    def _remove_people(self) -> None:
        removed, displaced = list[str](), list[str]()
        for person in _listed(self._new):
            if self._erased("name", person.name) and not self._present_name(person):
                removed.append(person.name)
            elif any(self._erased("photo", digest) for digest in person.digests):
                free = not self._source.address(person.name)
                (removed if free else displaced).append(person.name)
        erasure.remove(self._new, removed)
        # Somebody has the name again, so it must get no tombstone.
        for name in displaced:
            self._editor.discard(name, lambda _: True)

    def _remove_photos(self) -> None:
        for person in list(_listed(self._new)):
            names = (person.name, *person.details.former_names)
            if ids := {
                photo_id(digest)
                for digest in person.digests
                if any(self._erased(*filing(name, digest)) for name in names)
            }:
                self._editor.discard(person.name, ids.__contains__)

    def _rename(self) -> None:
        pending = {p.name: name for p in _listed(self._new) if (name := self._present_name(p))}
        while pending:
            # Whoever is to give up a name goes together with whoever is to take it.
            chain, name = {}, next(iter(pending))
            while name in pending:
                chain[name] = pending.pop(name)
                name = chain[name]
            self._editor.rename(chain, merge=True)

    def _present_name(self, person: _Listed) -> str | None:
        """What the old gallery now calls the person, if it has renamed them."""
        successors = self._source.successors(person.name)
        if not successors:
            return None
        holders = set(map(self._source.holder, person.digests))
        found = [at for at in successors if at in holders]
        if not (
            found
            or self._source.address(person.name)
            or self._new.directory().successors(person.name)
        ):
            found = successors  # All their photos have been replaced as well.
        return self._old.name_at(self._source.snapshot, found[0]) if found else None

    def _copy_details(self) -> None:
        behind = [
            person
            for person in _listed(self._new)
            if person.name in self._details
            and self._combined(person.name, person.details) != person.details
        ]
        for _, people in groupby(behind, lambda person: person.segment):
            self._editor.change_details(
                [person.name for person in people],
                lambda person: self._combined(person.name, person.details),
            )

    def _combined(self, name: str, ours: Details) -> Details:
        theirs = self._details[name]
        names = dict.fromkeys([*ours.former_names, *theirs.former_names])
        superseded = sorted({*ours.superseded, *theirs.superseded})
        return Details(_attributes(theirs, ours), tuple(names), tuple(superseded))


def _attributes(theirs: Details, ours: Details) -> Mapping[str, str]:
    """The old gallery's, except where an edit in the new one added or replaced a value."""
    attributes = {
        key: value
        for key, value in ours.attributes.items()
        if {fingerprint(key, value), fingerprint(key, "")}.isdisjoint(theirs.superseded)
    }
    edited_here = set(ours.superseded).difference(theirs.superseded)
    for key, value in theirs.attributes.items():
        stands = key in attributes or fingerprint(key, "") in edited_here
        if not (stands and fingerprint(key, value) in edited_here):
            attributes[key] = value
    return attributes


def _listed(gallery: Gallery) -> Iterator[_Listed]:
    for info, roster, position in gallery.everyone():
        digests = [roster.digests[row] for row in roster.photo_rows(position)]
        yield _Listed(info.id, roster.names[position], digests, roster.details(position))
