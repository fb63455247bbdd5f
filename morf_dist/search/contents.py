"""The part of one version of a gallery that one shard holds."""

import heapq
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morf_dist.calibration.normalisation import COHORT
from morf_dist.core.arrays import Array
from morf_dist.core.person import Person
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import Roster, Segment
from morf_dist.gallery.snapshot import Address, SegmentInfo

# One more than the cohort, since a search may leave a person out.
COHORT_RESERVE = COHORT + 1

FIT_ROW = [("row", "<u4"), ("position", "<u4"), ("lot", "<u4"), ("photos", "<u4")]
"""What a shard knows of every fit: its row, and its person's position, lot and number of photos."""


class Member(NamedTuple):
    name: str
    address: Address
    photos: int
    attributes: Mapping[str, str] | None = None


def lot(name: str) -> int:
    return zlib.crc32(name.encode())


def cohort_order(name: str) -> tuple[int, str]:
    return lot(name), name


def cohort_of(members: Iterable[Member]) -> list[Member]:
    """The people with the lowest lots: a fair sample that seldom changes."""
    return heapq.nsmallest(COHORT_RESERVE, members, key=lambda member: cohort_order(member.name))


class StoredSegment:
    """What searching needs of a segment. Each piece is read and checked when it is first used.

    So any of them may raise `SegmentGone`.
    """

    def __init__(self, gallery: Gallery, info: SegmentInfo) -> None:
        self.gallery, self.info = gallery, info

    @cached_property
    def roster(self) -> Roster:
        """Without where the photos came from, which is most of its memory."""
        with self.gallery.files(self.info) as files:
            roster = files.roster()
        blank = ("",) * len(roster.digests)
        return replace(
            roster, sources=blank, digests=blank, stamps=blank, picture_offsets=(), qualities=()
        )

    @cached_property
    def codes(self) -> Array:
        return self._column("codes").view(np.int8)

    @cached_property
    def embeddings(self) -> Array:
        return self._column("embeddings")

    @cached_property
    def whole(self) -> Segment:
        return Segment(
            **vars(self.roster),
            crops=self._column("crops"),
            embeddings=self.embeddings,
            states=self._column("states"),
            codes=self.codes.view(np.uint8),
        )

    def fit_rows(self) -> Array:
        """A FIT_ROW for each fit."""
        roster = self.roster
        positions = np.repeat(np.arange(len(roster.names)), np.diff(roster.fit_offsets))
        rows = np.empty(len(positions), FIT_ROW)
        rows["row"], rows["position"] = np.arange(len(rows)), positions
        rows["lot"] = np.take(list(map(lot, roster.names)), positions)
        rows["photos"] = np.diff(roster.photo_offsets)[positions]
        return rows

    def _column(self, name: str) -> Array:
        with self.gallery.files(self.info) as files:
            return files.column(name)


class LoadedSegment:
    """The people of one segment who are not retired."""

    def __init__(self, info: SegmentInfo, stored: StoredSegment, fits: Array) -> None:
        """`fits` has the fields of FIT_ROW, and maybe more, for at least those people."""
        self.info, self.stored = info, stored
        self.fits = fits[~np.isin(fits["position"], info.retired)] if info.retired else fits
        self.live = tuple(info.live)
        firsts = self.fits["position"].searchsorted(self.live)
        self.lots = self.fits["lot"][firsts]
        self.photos = int(self.fits["photos"][firsts].sum())

    def member(self, position: int) -> Member:
        roster, address = self.stored.roster, Address(self.info.id, position)
        attributes = roster.attributes[position] if roster.attributes else None
        return Member(roster.names[position], address, len(roster.photo_rows(position)), attributes)


class ShardContents:
    def __init__(self, parts: Sequence[LoadedSegment]) -> None:
        self.parts: Mapping[str, LoadedSegment] = {part.info.id: part for part in parts}
        self._lots = np.concatenate([np.empty(0, np.uint32), *(part.lots for part in parts)])
        self._starts = np.cumsum([0, *(len(part.lots) for part in parts)])

    def __iter__(self) -> Iterator[Member]:
        return (part.member(position) for part in self.parts.values() for position in part.live)

    def find(self, name: str) -> Member | None:
        return next((m for m in self._among(self._lots == lot(name)) if m.name == name), None)

    def lowest_lots(self, count: int) -> list[Member]:
        """The first `count` in `cohort_order`, and any who tie with the last."""
        if len(self._lots) <= count:
            return list(self)
        return self._among(self._lots <= np.partition(self._lots, count - 1)[count - 1])

    def members(self, addresses: Iterable[Address]) -> list[Member]:
        """Those of them who are here."""
        return [self.parts[key].member(at) for key, at in addresses if key in self.parts]

    def first_embedding(self, address: Address) -> Array:
        stored = self.parts[address.segment].stored
        return np.array(stored.embeddings[stored.roster.photo_offsets[address.position]])

    def person(self, address: Address) -> Person:
        return self.parts[address.segment].stored.whole.person(address.position)

    def _among(self, chosen: Array) -> list[Member]:
        numbers, parts = np.flatnonzero(chosen), list(self.parts.values())
        homes = self._starts.searchsorted(numbers, "right") - 1
        places = zip(homes.tolist(), (numbers - self._starts[homes]).tolist(), strict=True)
        return [parts[home].member(parts[home].live[at]) for home, at in places]
