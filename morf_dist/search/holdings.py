"""The part of one version of a gallery that one shard holds."""

import heapq
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.person import Person
from morf_dist.gallery.segment import Segment
from morf_dist.gallery.snapshot import Address, SegmentInfo
from morf_dist.matching.indexed import Estimator

_PEOPLE_PER_RUN = 1024


class Member(NamedTuple):
    name: str
    address: Address
    photos: int


def lot(member: Member) -> tuple[int, str]:
    """The cohort is the people with the lowest lots: a fair sample that seldom changes."""
    return zlib.crc32(member.name.encode()), member.name


class Part:
    """The people of one segment who are not retired."""

    def __init__(self, info: SegmentInfo, segment: Segment, cohort_size: int) -> None:
        self.info, self.segment = info, segment
        self.live = np.array(info.live)
        members = list(map(self.member, info.live))
        self.photos = sum(member.photos for member in members)
        self.cohort = heapq.nsmallest(cohort_size, members, key=lot)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {self.segment.names[position]: position for position in self.info.live}

    def member(self, position: int) -> Member:
        photos = len(self.segment.photo_rows(position))
        return Member(self.segment.names[position], Address(self.info.id, position), photos)


class Run:
    """Parts that are scanned together: enough to outweigh Python, and few enough to cache."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._codes = [part.segment.codes.view(np.int8) for part in parts]
        fits = np.concatenate([np.diff(part.segment.fit_offsets) for part in parts])
        self._first_fits = np.cumsum(fits) - fits
        self._live = np.concatenate([np.isin(range(p.info.people), p.live) for p in parts])

    def estimates(self, estimator: Estimator) -> Array:
        """Each person's best estimate, (queries, people)."""
        estimates = estimator(self._codes)
        if estimates.shape[1] > len(self._live):
            estimates = np.maximum.reduceat(estimates, self._first_fits, axis=1)
        return estimates if self._live.all() else estimates[:, self._live]


class Holdings:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts: Mapping[str, Part] = {part.info.id: part for part in parts}
        self._order = parts

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Member]:
        return (part.member(position) for part in self._order for position in part.info.live)

    def __getitem__(self, column: int) -> Member:
        """The person of one column of `estimates`."""
        at = bisect_right(self._starts, column) - 1
        part = self._order[at]
        return part.member(int(part.live[column - self._starts[at]]))

    def find(self, name: str) -> Member | None:
        found = (
            part.member(part.positions[name]) for part in self._order if name in part.positions
        )
        return next(found, None)

    def person(self, address: Address) -> Person:
        return self.parts[address.segment].segment.person(address.position)

    def estimates(self, estimator: Estimator) -> Iterator[Array]:
        """(queries, people), in consecutive pieces."""
        return (run.estimates(estimator) for run in self._runs)

    @cached_property
    def _runs(self) -> list[Run]:
        starts = zip(
            (start // _PEOPLE_PER_RUN for start in self._starts), self._order, strict=False
        )
        return [Run([part for _, part in run]) for _, run in groupby(starts, itemgetter(0))]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(part.live) for part in self._order)]
