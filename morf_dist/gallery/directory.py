"""Who is where at one version, found by name or by photo without reading the store.

It holds 72 bytes of hashes for a person with one photo, in sorted runs that are merged as they
reach the same size. So following a growing gallery takes n log n time.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.attributes import fingerprint
from morf_dist.gallery.segment import Roster
from morf_dist.gallery.snapshot import Address, Snapshot

_POSITIONS = 2**24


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
        serial, runs = self._serials, list(self._runs)
        for key, roster in rosters:
            segments[serial] = key
            rows = [(*_hashes(text), serial * _POSITIONS + at) for text, at in _keys(roster)]
            run = np.array(rows, np.int64).T
            while runs and runs[-1].size <= 2 * run.size:
                run = np.hstack([runs.pop(), run])
            # Dropped segments are weeded out only where that costs no more than the sort.
            if run.shape[1] > len(segments):
                run = run[:, np.isin(run[2] // _POSITIONS, list(segments))]
            runs.append(run.take(np.argsort(run[0], kind="stable"), axis=1))
            serial += 1
        return Directory(snapshot, segments, serial, tuple(runs))

    def _find(self, key: str) -> Address | None:
        return next(self._find_all(key), None)

    def _find_all(self, key: str) -> Iterator[Address]:
        first, second = _hashes(key)
        for run in self._runs:
            column = run[0].searchsorted(first)
            while column < run.shape[1] and run[0, column] == first:
                serial, position = divmod(int(run[2, column]), _POSITIONS)
                info = self.snapshot.segments.get(self._segments.get(serial, ""))
                if run[1, column] == second and info and position not in info.retired:
                    yield Address(info.id, position)
                column += 1


def _keys(roster: Roster) -> Iterator[tuple[str, int]]:
    for position, name in enumerate(roster.names):
        yield _name_key(name), position
        for row in roster.photo_rows(position):
            yield _photo_key(roster.digests[row]), position
            yield _file_key(name, roster.sources[row], roster.stamps[row]), position
        attributes, former_names, superseded = roster.details(position)
        for key, value in attributes.items():
            yield _attribute_key(name, key, value), position
        for former in former_names:
            yield _former_name_key(former), position
        for lost in superseded:
            yield _superseded_key(name, lost), position


def _hashes(key: str) -> tuple[int, int]:
    """Python's string hash is fast and differs between processes, so these stay in this one."""
    return hash(key), hash(f"{key}\0")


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
