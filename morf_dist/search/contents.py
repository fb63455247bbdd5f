"""The part of one version of a gallery that one shard holds."""

import heapq
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morf_dist.calibration.normalisation import COHORT
from morf_dist.core.arrays import Array
from morf_dist.core.person import Person
from morf_dist.gallery.segment import Segment
from morf_dist.gallery.snapshot import Address, SegmentInfo

# One more than the cohort, since a search may leave a person out.
COHORT_RESERVE = COHORT + 1


class Member(NamedTuple):
    name: str
    address: Address
    photos: int
    attributes: Mapping[str, str] | None = None


def cohort_order(name: str) -> tuple[int, str]:
    return zlib.crc32(name.encode()), name


def cohort_of(members: Iterable[Member]) -> list[Member]:
    """The people with the lowest lots: a fair sample that seldom changes."""
    return heapq.nsmallest(COHORT_RESERVE, members, key=lambda member: cohort_order(member.name))


class LoadedSegment:
    """The people of one segment who are not retired."""

    def __init__(self, info: SegmentInfo, segment: Segment) -> None:
        self.info, self.segment = info, segment
        self.live = tuple(info.live)
        members = list(map(self.member, self.live))
        self.photos = sum(member.photos for member in members)
        self.cohort = cohort_of(members)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {self.segment.names[position]: position for position in self.live}

    def member(self, position: int) -> Member:
        segment, address = self.segment, Address(self.info.id, position)
        attributes = segment.attributes[position] if segment.attributes else None
        return Member(
            segment.names[position], address, len(segment.photo_rows(position)), attributes
        )


class ShardContents:
    def __init__(self, parts: Sequence[LoadedSegment]) -> None:
        self.parts: Mapping[str, LoadedSegment] = {part.info.id: part for part in parts}

    def __iter__(self) -> Iterator[Member]:
        return (part.member(position) for part in self.parts.values() for position in part.live)

    def find(self, name: str) -> Member | None:
        parts = (part for part in self.parts.values() if name in part.positions)
        return next((part.member(part.positions[name]) for part in parts), None)

    def members(self, addresses: Iterable[Address]) -> list[Member]:
        """Those of them who are here."""
        return [self.parts[key].member(at) for key, at in addresses if key in self.parts]

    def first_embedding(self, address: Address) -> Array:
        segment = self.parts[address.segment].segment
        return np.array(segment.embeddings[segment.photo_offsets[address.position]])

    def person(self, address: Address) -> Person:
        return self.parts[address.segment].segment.person(address.position)
