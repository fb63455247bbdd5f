"""Who is where at one version, found by name or by photo without reading the store.

It holds 72 bytes of hashes for a person with one photo, in sorted runs that are merged as they
reach the same size. So following a growing gallery takes n log n time.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from morf_dist.core.arrays import Array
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
        return self._live(_name_key(name))

    def every_address(self, name: str) -> list[Address]:
        """Where the person's data lies, retired rows included."""
        return list(self._find(_name_key(name)))

    def holder(self, digest: str) -> Address | None:
        """The person who has the photo."""
        return self._live(_photo_key(digest))

    def has_file(self, name: str, source: str, stamp: str) -> bool:
        """Whether the person has this file as it is now."""
        return bool(stamp and self._live(_file_key(name, source, stamp)))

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
                older = runs.pop()
                run = np.hstack([older[:, np.isin(older[2] // _POSITIONS, list(segments))], run])
            runs.append(run.take(np.argsort(run[0], kind="stable"), axis=1))
            serial += 1
        return Directory(snapshot, segments, serial, tuple(runs))

    def _live(self, key: str) -> Address | None:
        segments = self.snapshot.segments
        live = (at for at in self._find(key) if at.position not in segments[at.segment].retired)
        return next(live, None)

    def _find(self, key: str) -> Iterator[Address]:
        first, second = _hashes(key)
        for run in self._runs:
            column = run[0].searchsorted(first)
            while column < run.shape[1] and run[0, column] == first:
                serial, position = divmod(int(run[2, column]), _POSITIONS)
                if run[1, column] == second and serial in self._segments:
                    yield Address(self._segments[serial], position)
                column += 1


def _keys(roster: Roster) -> Iterator[tuple[str, int]]:
    for position, name in enumerate(roster.names):
        yield _name_key(name), position
        for row in roster.photo_rows(position):
            yield _photo_key(roster.digests[row]), position
            yield _file_key(name, roster.sources[row], roster.stamps[row]), position


def _hashes(key: str) -> tuple[int, int]:
    """Python's string hash is fast and differs between processes, so these stay in this one."""
    return hash(key), hash(f"{key}\0")


def _name_key(name: str) -> str:
    return f"name {name}"


def _photo_key(digest: str) -> str:
    return f"photo {digest}"


def _file_key(name: str, source: str, stamp: str) -> str:
    return f"file {source} {stamp}\n{name}"
