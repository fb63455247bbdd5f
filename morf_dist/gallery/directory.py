"""Who is where at one version, found by name or by photo without reading the store.

It holds 72 bytes of hashes for a person with one photo, in sorted runs that are merged as they
reach the same size. So following a growing gallery takes n log n time.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.attributes import fingerprint
from morf_dist.core.person import Details
from morf_dist.gallery.segment import Roster
from morf_dist.gallery.snapshot import Address, Snapshot

_POSITIONS = 2**24
_SEGMENTS_AT_ONCE = 256


@dataclass(frozen=True)
class Directory:
    snapshot: Snapshot = field(default_factory=Snapshot)
    _segments: Mapping[int, str] = field(default_factory=dict)
    """The live segments, by a serial number that is never used again."""
    _serials: int = 0
    _runs: tuple[Array, ...] = ()
    """Each is (3, n) int64: two independent hashes of a key, and a packed address."""

    def address(self, name: str) -> Address | None:
        return self._find(_name_key(name))

    def holder(self, digest: str) -> Address | None:
        """The person who has the photo."""
        return self._find(_photo_key(digest))

    def has_file(self, name: str, source: str, stamp: str) -> bool:
        """Whether the person has this file as it is now."""
        return bool(stamp and self._find(_file_key(name, source, stamp)))

    def successors(self, name: str) -> list[Address]:
        """The people who once had the name."""
        return list(self._find_all(_former_name_key(name)))

    def has_attribute(self, name: str, key: str, value: str) -> bool:
        return bool(self._find(_attribute_key(name, key, value)))

    def has_superseded(self, name: str, key: str, value: str) -> bool:
        """Whether an edit took this value from the person."""
        return bool(self._find(_superseded_key(name, fingerprint(key, value))))

    def lacking(self, snapshot: Snapshot) -> list[str]:
        return [key for key in snapshot.segments if key not in self.snapshot.segments]

    def at(self, snapshot: Snapshot, rosters: Iterable[tuple[str, Roster]]) -> "Directory":
        """The directory of a later version, given the rosters that this one is `lacking`."""
        segments = {n: key for n, key in self._segments.items() if key in snapshot.segments}
        serial, runs, waiting = self._serials, list(self._runs), iter(rosters)
        while True:
            new = []
            for key, roster in islice(waiting, _SEGMENTS_AT_ONCE):
                segments[serial] = key
                new.append(_table(roster, serial))
                serial += 1
            if not new:
                return Directory(snapshot, segments, serial, tuple(runs))
            run = np.hstack(new)
            while runs and runs[-1].size <= 2 * run.size:
                run = np.hstack([runs.pop(), run])
            # Dropped segments are weeded out only where that costs no more than the sort.
            if serial > len(segments) and run.shape[1] > len(segments):
                run = run[:, np.isin(run[2] // _POSITIONS, list(segments))]
            runs.append(run.take(np.argsort(run[0], kind="stable"), axis=1))

    def _find(self, key: str) -> Address | None:
        return next(self._find_all(key), None)

    def _find_all(self, key: str) -> Iterator[Address]:
        [first], [second] = _hashes([key])
        for run in self._runs:
            column = run[0].searchsorted(first)
            while column < run.shape[1] and run[0, column] == first:
                serial, position = divmod(int(run[2, column]), _POSITIONS)
                info = self.snapshot.segments.get(self._segments.get(serial, ""))
                if run[1, column] == second and info and position not in info.retired:
                    yield Address(info.id, position)
                column += 1


def _table(roster: Roster, serial: int) -> Array:
    """A column for each key of the segment's people."""
    people = list(range(len(roster.names)))
    owners = np.repeat(people, np.diff(roster.photo_offsets)).tolist()
    names = map(roster.names.__getitem__, owners)
    keys = [
        *map(_name_key, roster.names),
        *map(_photo_key, roster.digests),
        *map(_file_key, names, roster.sources, roster.stamps),
    ]
    positions = people + 2 * owners
    if roster.attributes or roster.former_names or roster.superseded:
        for position, name in enumerate(roster.names):
            keys += (own := list(_detail_keys(name, roster.details(position))))
            positions += [position] * len(own)
    return np.array([*_hashes(keys), serial * _POSITIONS + np.array(positions)], np.int64)


def _detail_keys(name: str, details: Details) -> Iterator[str]:
    yield from (_attribute_key(name, key, value) for key, value in details.attributes.items())
    yield from map(_former_name_key, details.former_names)
    yield from (_superseded_key(name, lost) for lost in details.superseded)


def _hashes(keys: Sequence[str]) -> tuple[list[int], list[int]]:
    """Python's string hash is fast and differs between processes, so these stay in this one."""
    return list(map(hash, keys)), [hash(key + "\0") for key in keys]


def _name_key(name: str) -> str:
    return f"name {name}"


def _former_name_key(name: str) -> str:
    return f"former {name}"


def _attribute_key(name: str, key: str, value: str) -> str:
    return f"attribute {key}={value}\n{name}"


def _superseded_key(name: str, lost: str) -> str:
    return f"superseded {lost} {name}"


def _photo_key(digest: str) -> str:
    return f"photo {digest}"


def _file_key(name: str, source: str, stamp: str) -> str:
    return f"file {source} {stamp}\n{name}"
