"""A gallery in a folder or on S3: its versions, its people, and commits to it."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.person import Person, photo_id, subject_name
from morf_dist.core.storage import Location, NotFound, absolute, anchored
from morf_dist.gallery.definition import Definition, read_definition
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.errors import Damaged, NoGallery, SegmentGone, UnknownPerson
from morf_dist.gallery.folder import THREADS, Folder
from morf_dist.gallery.log import Log
from morf_dist.gallery.nodes import METADATA
from morf_dist.gallery.segment import Roster, Segment, SegmentFiles, read_roster
from morf_dist.gallery.snapshot import Address, Change, SegmentInfo, Snapshot

T = TypeVar("T")

# What an interrupted first enrolment, a file manager or a new disk leaves in an empty folder.
_HARMLESS = re.compile(
    r"segments|log|(model|network)-[0-9a-f]{16}|\..*\.partial|\.DS_Store|lost\+found"
)


class Gallery:
    """Safe to share between threads. It pickles as its location."""

    def __init__(self, root: Folder, definition: Definition, given: Location | None = None) -> None:
        """`given` is the location as the user spelled it, whose links may later lead elsewhere."""
        self.root = root
        self.definition = definition
        self.location = root.location
        self.recipe = definition.recipe
        self.network = definition.network
        self.lights = np.array(definition.lights, np.float32).reshape(-1, 2)
        self.segments = root / "segments"
        self.log = Log(root / "log", self._is_in_place)
        self._given = anchored(given or root.location)
        self._directory = Directory()
        self._directory_lock = threading.Lock()

    @classmethod
    def open(cls, location: Location) -> "Gallery":
        gallery = cls.find(location)
        if not gallery:
            raise NoGallery(f"there is no gallery at {absolute(location)}; `morf enroll` makes one")
        return gallery

    @classmethod
    def find(cls, location: Location) -> "Gallery | None":
        """The gallery, or None if one may be created there."""
        root = Folder(absolute(location))
        definition = read_definition(root)
        if not definition:
            # Looked at before a second try, since another writer may be creating the gallery.
            children, committed = root.children(), Log(root / "log").has(1)
            definition = read_definition(root)
        if definition:
            return cls(root, definition, location)
        if committed:
            raise Damaged(f"the gallery is damaged: {root.path(METADATA)} is missing or unreadable")
        if not all(map(_HARMLESS.fullmatch, children)):
            raise NoGallery(f"{root.location} is not a gallery, and it is not empty")
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Gallery.open, (self.location,)

    @cached_property
    def model(self) -> Model:
        return self.definition.read_model(self.root)

    @property
    def stored_lights(self) -> int:
        """How many relit images are stored for each fit."""
        return len(self.lights) if self.recipe.images else 0

    def require_format_2(self, lack: str) -> None:
        """Refuses what a gallery of format 1 has no room for, such as "attributes"."""
        if self.definition.format == 1:
            raise UsageError(
                f"{self.location} has gallery format 1, which keeps no {lack}; make a gallery "
                "that does with `morf rebuild GALLERY NEW --photos SOURCE`"
            )

    def snapshot(self) -> Snapshot:
        """The latest version; the same object as before if nothing has changed.

        Raises `Replaced` if the location no longer holds the history that this object has seen.
        """
        return self.log.latest()

    def read(self, info: SegmentInfo) -> Segment:
        with self.files(info) as files:
            return files.segment()

    def roster(self, info: SegmentInfo) -> Roster:
        with self.using(info.id):
            return read_roster(self.segments / info.id)

    def name_at(self, snapshot: Snapshot, address: Address) -> str:
        return self.roster(snapshot.segments[address.segment]).names[address.position]

    @contextmanager
    def files(self, info: SegmentInfo) -> Iterator[SegmentFiles]:
        with self.using(info.id):
            yield SegmentFiles(self.segments, info)

    def directory(self) -> Directory:
        """Who is where in the latest version. Only segments new to this object are read."""
        with self._directory_lock:
            self._directory = retrying(self._updated_directory)
            return self._directory

    def names(self) -> list[str]:
        """Everyone in the latest version, sorted."""
        return sorted(self.homes()[1])

    def homes(self) -> tuple[Snapshot, dict[str, str]]:
        """The latest version, and the segment of each name in it."""

        def read() -> tuple[Snapshot, dict[str, str]]:
            snapshot = self.snapshot()
            infos = list(snapshot.segments.values())
            rosters = zip(infos, self._rosters(infos), strict=True)
            return snapshot, {r.names[at]: info.id for info, r in rosters for at in info.live}

        return retrying(read)

    def everyone(self) -> Iterator[tuple[SegmentInfo, Roster, int]]:
        """Each person's segment and position. One whom a writer moves meanwhile may come twice."""
        listed: set[str] = set()
        while pending := [i for i in self.snapshot().segments.values() if i.id not in listed]:
            for info in pending:
                listed.add(info.id)
                try:
                    roster = self.roster(info)
                except SegmentGone:
                    continue
                yield from ((info, roster, position) for position in info.live)

    def person(self, name: str) -> Person:
        return self._of_person(name, lambda files, at: files.segment().person(at))

    def listing(self, name: str) -> tuple[Roster, int]:
        """The roster that has the person, and their position in it. No array is read."""
        try:
            return self._of_person(name, lambda files, at: (files.roster(), at))
        except UnknownPerson:
            raise self.unknown(name) from None

    def unknown(self, name: str) -> UnknownPerson:
        """The error for a name that nobody has. It says who had it, so it is not for searchers."""
        now = " and ".join(map(repr, self.present_names(name)))
        return UnknownPerson(f"{name!r} is not in the gallery" + (now and f"; they are now {now}"))

    def present_names(self, former: str) -> list[str]:
        """The names of the people who once had this one."""

        def read() -> list[str]:
            directory = self.directory()
            return sorted(
                self.name_at(directory.snapshot, at) for at in directory.successors(former)
            )

        return retrying(read)

    def images(self, name: str) -> Array | None:
        """A person's stored relit images, (fits, lights, HEIGHT, WIDTH), if any are stored."""

        def read(files: SegmentFiles, position: int) -> Array | None:
            rows = files.roster().fit_rows(position)
            return np.stack([files.images(row) for row in rows]) if self.stored_lights else None

        return self._of_person(name, read)

    def tombstone(self, kind: str, text: str) -> str:
        """What is left of an erased "name", "photo" digest or `filing`: enough to know it again."""
        key = bytes.fromhex(self.definition.salt)
        return hashlib.blake2b(f"{kind} {text}".encode(), key=key, digest_size=16).hexdigest()

    def erased(self, snapshot: Snapshot, kind: str, text: str, after: int = 0) -> bool:
        """Whether a name or photo has a tombstone from a version later than `after`."""
        return snapshot.tombstones.get(self.tombstone(kind, text), 0) > after

    def commit(self, base: Snapshot, change: Change) -> bool:
        """Makes the version after `base` and deletes what it drops; False if `base` is outdated."""
        if not self.log.commit(base, change):
            return False
        self.delete(change.dropped)
        return True

    def delete(self, segments: Iterable[str]) -> None:
        """Deletes segments that no commit can name any more; never one that the gallery lists."""
        if doomed := set(segments):
            for segment in doomed.difference(self.snapshot().segments):
                (self.segments / segment).delete()

    def store_setting(self, key: str, value: Any) -> None:
        """Commits a small JSON value to `Snapshot.settings`. It can never be erased."""
        while not self.commit(self.snapshot(), Change(settings={key: value})):
            pass

    @contextmanager
    def using(self, segment: str) -> Iterator[None]:
        """Tells a segment that was dropped and deleted meanwhile from a damaged one."""
        try:
            yield
        except (Damaged, NotFound) as error:
            if segment in self.snapshot().dropped:
                raise SegmentGone(f"a newer version has dropped segment {segment}") from error
            raise

    def _is_in_place(self) -> bool:
        with suppress(NotFound):
            salt = self.definition.salt.encode()
            return absolute(self._given) == self.location and salt in self.root.read(METADATA)
        return False

    def _rosters(self, infos: Sequence[SegmentInfo]) -> Iterator[Roster]:
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(infos), 8 * THREADS):
                yield from pool.map(self.roster, infos[start : start + 8 * THREADS])

    def _updated_directory(self) -> Directory:
        snapshot, known = self.snapshot(), self._directory
        if snapshot is known.snapshot:
            return known
        new = known.lacking(snapshot)
        rosters = self._rosters([snapshot.segments[key] for key in new])
        return known.at(snapshot, zip(new, rosters, strict=True))

    def _of_person(self, name: str, read: Callable[[SegmentFiles, int], T]) -> T:
        def attempt() -> T:
            directory = self.directory()
            address = directory.address(subject_name(name))
            if not address:
                raise UnknownPerson(f"{name!r} is not in the gallery")
            with self.files(directory.snapshot.segments[address.segment]) as files:
                return read(files, address.position)

        return retrying(attempt)


def filing(name: str, digest: str) -> tuple[str, str]:
    """The tombstone's kind and text for a photo that was removed from one name, and not from all.

    The photo's id will do for its `digest`.
    """
    return "filing", f"{photo_id(digest)} {name}"


def retrying(attempt: Callable[[], T]) -> T:
    """Repeats `attempt`, which takes its own snapshot, until no segment vanishes under it."""
    while True:
        with suppress(SegmentGone):
            return attempt()
