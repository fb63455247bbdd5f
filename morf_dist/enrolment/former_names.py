"""Whose the photos are that a source still lists under a name that was renamed or merged away."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from morf_dist.core.errors import Rejected
from morf_dist.enrolment.stored_photos import content_of, source_of
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.inputs.sources import Entry


def owners(gallery: Gallery, name: str, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """Each entry of a former name, with the name to enrol it under.

    A photo that the renamed person has is theirs, and so are new ones beside it, unless somebody
    else now has the name. New photos alone are of a new person.
    """
    digests, files, taken = retrying(lambda: _photos_of_successors(gallery, name))

    def owner(entry: Entry) -> str | None:
        if known := files.get((source_of(entry), entry.stamp)):
            return known
        with suppress(Rejected):
            return digests.get(content_of(entry)[0].digest)
        return None

    known = list(map(owner, entries))
    found = set(filter(None, known))
    default = found.pop() if len(found) == 1 and not taken else name
    return ((own or default, entry) for own, entry in zip(known, entries, strict=True))


def followed(gallery: Gallery, name: str, start: Directory) -> str:
    """The present name of whoever had `name` at the `start` of a run."""

    def attempt() -> str:
        now = gallery.directory()
        if now.address(name) or not start.address(name):
            return name
        names = {gallery.name_at(now.snapshot, at) for at in now.successors(name)}
        # Those who had left the name behind before the run are other people.
        names = {each for each in names if start.address(each) not in start.successors(name)}
        return names.pop() if len(names) == 1 else name

    return retrying(attempt)


def _photos_of_successors(
    gallery: Gallery, name: str
) -> tuple[dict[str, str], dict[tuple[str, str], str], bool]:
    """Their names by their photos' digests and files, and whether the name is in use again."""
    directory = gallery.directory()
    digests, files = {}, {}
    for segment, position in directory.successors(name):
        roster = gallery.roster(directory.snapshot.segments[segment])
        for origin in roster.origins(position):
            digests[origin.digest] = roster.names[position]
            if origin.stamp:
                files[origin.source, origin.stamp] = roster.names[position]
    return digests, files, directory.address(name) is not None
