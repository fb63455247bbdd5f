"""The part of one version of a gallery that one shard holds."""

import heapq
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.person import Person
from morf_dist.gallery.segment import Segment
from morf_dist.gallery.snapshot import Address, SegmentInfo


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
        self._first_fits = np.array(segment.fit_offsets[:-1])

    @cached_property
    def positions(self) -> dict[str, int]:
        return {self.segment.names[position]: position for position in self.info.live}

    def member(self, position: int) -> Member:
        photos = len(self.segment.photo_rows(position))
        return Member(self.segment.names[position], Address(self.info.id, position), photos)

    def estimates(self, estimator: Callable[[Array], Array]) -> Array:
        """Each person's best estimate, (queries, people)."""
        estimates = estimator(self.segment.codes.view(np.int8))
        if estimates.shape[1] > self.info.people:
            estimates = np.maximum.reduceat(estimates, self._first_fits, axis=1)
        return estimates[:, self.live] if self.info.retired else estimates


class Holdings:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts: Mapping[str, Part] = {part.info.id: part for part in parts}
        self._order = parts

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[Member]:
        return (part.member(position) for part in self._order for position in part.info.live)

    def __getitem__(self, column: int) -> Member:
        """The person of one column of `estimates`."""
        at = int(np.searchsorted(self._starts, column, side="right")) - 1
        part = self._order[at]
        return part.member(int(part.live[column - self._starts[at]]))

    def find(self, name: str) -> Member | None:
        found = (
            part.member(part.positions[name]) for part in self._order if name in part.positions
        )
        return next(found, None)

    def person(self, address: Address) -> Person:
        return self.parts[address.segment].segment.person(address.position)

    def estimates(self, estimator: Callable[[Array], Array]) -> Array:
        return np.hstack([part.estimates(estimator) for part in self._order])

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(len(part.live) for part in self._order)])
