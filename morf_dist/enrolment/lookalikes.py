"""New people who clearly match somebody else in the gallery.

A run looks for them after its last commit, so of two runs that race, the later sees the other's
people. Until then each of its segments has a mark in the log, by which a rerun knows what a killed
run left unchecked. The service looks before it commits, and refuses.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.person import Person
from morf_dist.enrolment.photo_conditions import conditions_of
from morf_dist.execution.executor import Executor, Shared, in_order
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.embeddings import Embeddings, Selection, read_embeddings, sample_embeddings
from morf_dist.gallery.errors import SegmentGone, UnknownPerson
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.gallery.snapshot import SegmentInfo, Snapshot
from morf_dist.search.duplicates import compare_with_pool
from morf_dist.search.neighbours import close_pairs
from morf_dist.search.pool import Pool, indexing_pool, is_approximated
from morf_dist.search.similar_pairs import (
    Compared,
    Pair,
    PairTally,
    blocks,
    closest_photos,
    compare_blocks,
    compared_pairs,
    floor_for,
    gallery_scorer,
    photos_in,
)

# Strangers who are reported: this share of the new people, and at most so many in one run.
_FALSE_SHARE, _MOST_FALSE_PAIRS = 0.002, 1
# However small the gallery, less than this is no clear match.
_LOWEST_FLOOR = 4.5
# Strangers score up to this much higher if both photos are harshly lit, small or tightly cut.
_SHARED_CONDITIONS = 4.0
_PEOPLE_PER_LOOKUP = 512


class LookalikeFound(MorfError):
    def __init__(self, pair: Pair) -> None:
        super().__init__(
            f"{pair.subject!r} looks like {pair.other!r}, who is enrolled (score {pair.score:.1f})"
        )
        self.other = pair.other


class _Block(NamedTuple):
    people: list[Selection]
    new: bool
    pending: bool
    """Whether no earlier round has compared it."""


def find_lookalikes(gallery: Gallery, names: Collection[str], executor: Executor) -> list[Pair]:
    """The people of `names` against everyone, each other included; best first."""
    sample = sample_embeddings(gallery)
    tally = _tally(gallery, sample, *_divided(gallery.directory(), names))
    compare = _look_up if is_approximated(gallery.snapshot()) else _compare_with_all
    compare(gallery, names, executor, sample, tally)
    home = gallery.directory().address
    present = [pair for pair in tally.pairs() if home(pair.subject) and home(pair.other)]
    return _later_name_first(_clear_matches(present, tally.threshold(), gallery.person), names)


def _look_up(
    gallery: Gallery, names: Collection[str], executor: Executor, sample: Array, tally: PairTally
) -> None:
    """Through the index, which this also brings up to date."""
    listed = list(names)

    def look_up(start: int) -> list[Pair]:
        batch = listed[start : start + _PEOPLE_PER_LOOKUP]
        people = retrying(lambda: read_embeddings(gallery, _where(gallery.directory(), batch)))
        return pool.run(lambda replica: close_pairs(replica, people, sample, tally.least))

    with (
        closing(indexing_pool(gallery, executor)) as pool,
        ThreadPoolExecutor(2 * pool.replicas) as threads,
    ):
        starts = range(0, len(listed), _PEOPLE_PER_LOOKUP)
        found = in_order((threads.submit(look_up, at) for at in starts), lambda: 2 * pool.replicas)
        tally.add(compared_pairs(chain.from_iterable(found), tally.floor))


def _compare_with_all(
    gallery: Gallery, names: Collection[str], executor: Executor, sample: Array, tally: PairTally
) -> None:
    """Workers read what they compare. The successors of rewritten segments follow."""
    comparer = executor.share(_Comparer, gallery, sample)
    new, old = _divided(gallery.directory(), names)
    done: set[str] = set()
    while True:
        pairs = list(_block_pairs(new, old, done))
        jobs = (executor.submit(_compare, comparer, *pair, tally.floor) for pair in pairs)
        complete = True
        for compared, whole in in_order(jobs, lambda: 2 * executor.cores):
            tally.add(compared)
            complete &= whole
        if complete:
            return
        done.update(info.id for info, _ in (*new, *old))
        new, old = _divided(gallery.directory(), names)


class LookalikeGuard:
    """Stops the commit of one new person who has a lookalike. `pool` spares reading the store."""

    def __init__(self, pool: Pool | None) -> None:
        self._pool = pool
        self._compared: dict[str, set[str]] = {}

    def check(self, gallery: Gallery, snapshot: Snapshot, draft: SegmentInfo) -> None:
        """Raises `LookalikeFound`. Asked again, it reads only the segments that are new."""
        new, old = [(draft, [0])], [(info, info.live) for info in snapshot.segments.values()]
        sample, ours = sample_embeddings(gallery), read_embeddings(gallery, new)
        tally, done = _tally(gallery, sample, new, old), self._compared.setdefault(draft.id, set())
        if self._pool and not done:
            done |= compare_with_pool(self._pool, ours, sample, tally)
        scorer = gallery_scorer(gallery, sample)
        for block in blocks(each for each in old if each[0].id not in done):
            tally.add(compare_blocks(scorer, ours, read_embeddings(gallery, block), tally.floor))
        done.update(snapshot.segments)

        def person(name: str) -> Person:
            return gallery.read(draft).person(0) if name in ours.names else gallery.person(name)

        if match := next(_clear_matches(tally.pairs(), tally.threshold(), person), None):
            raise LookalikeFound(match)


def _tally(
    gallery: Gallery, sample: Array, new: Sequence[Selection], old: Sequence[Selection]
) -> PairTally:
    people, photos = sum(len(positions) for _, positions in new), photos_in(new)
    false_pairs = min(_FALSE_SHARE * max(people, 1), _MOST_FALSE_PAIRS)
    comparisons = photos * (photos_in(old) + (photos - photos / max(people, 1)) / 2)
    floor = floor_for(gallery_scorer(gallery, sample), sample, comparisons, false_pairs)
    return PairTally(max(floor, _LOWEST_FLOOR), false_pairs)


def _where(directory: Directory, names: Iterable[str]) -> list[Selection]:
    chosen = defaultdict(set)
    for segment, position in filter(None, map(directory.address, names)):
        chosen[segment].add(position)
    infos = directory.snapshot.segments.values()
    return [(info, sorted(chosen[info.id])) for info in infos if info.id in chosen]


def _divided(directory: Directory, names: Iterable[str]) -> tuple[list[Selection], list[Selection]]:
    """Where the people of `names` are, and where all the others are."""
    new = _where(directory, names)
    taken = {info.id: positions for info, positions in new}
    infos = directory.snapshot.segments.values()
    old = [(info, sorted(set(info.live).difference(taken.get(info.id, ())))) for info in infos]
    return new, [each for each in old if each[1]]


def _block_pairs(
    new: Sequence[Selection], old: Sequence[Selection], done: set[str]
) -> Iterator[tuple[list[Selection], list[Selection] | None]]:
    """The blocks that are yet to be compared, new people's first; None for a block with itself."""
    every = [
        _Block(block, people is new, pending)
        for people in (new, old)
        for pending in (True, False)
        # Larger than the pool's, since a worker must read them, and no search is waiting.
        for block in blocks((s for s in people if (s[0].id in done) != pending), scale=2)
    ]
    for left, right in combinations_with_replacement(every, 2):
        if left.new and (left.pending or right.pending):
            yield left.people, None if right is left else right.people


class _Comparer:
    def __init__(self, gallery: Gallery, sample: Array) -> None:
        self._gallery, self._scorer = gallery, gallery_scorer(gallery, sample)

    def compare(
        self, left: list[Selection], right: list[Selection] | None, floor: float
    ) -> tuple[Compared, bool]:
        """What the segments that are still there give, and whether all were."""
        ours = self._read(left)
        theirs = None if right is None else self._read(right)
        found = len(ours.names) + len(theirs.names if theirs else ())
        whole = found == sum(len(positions) for _, positions in (*left, *(right or ())))
        return compare_blocks(self._scorer, ours, theirs, floor), whole

    def _read(self, people: list[Selection]) -> Embeddings:
        while True:
            with suppress(SegmentGone):
                return read_embeddings(self._gallery, people)
            dropped = self._gallery.snapshot().dropped
            people = [each for each in people if each[0].id not in dropped]


def _compare(
    comparer: Shared[_Comparer], left: list[Selection], right: list[Selection] | None, floor: float
) -> tuple[Compared, bool]:
    return comparer.get().compare(left, right, floor)


def _clear_matches(
    pairs: Iterable[Pair], threshold: float, person: Callable[[str], Person]
) -> Iterator[Pair]:
    """The pairs whose score is more than the conditions that their photos share can explain."""
    for pair in pairs:
        with suppress(UnknownPerson):
            shared = 1.0
            if pair.score < threshold + _SHARED_CONDITIONS:
                photos = closest_photos(person(pair.subject), person(pair.other))
                shared = np.min([conditions_of(photo) for photo in photos], axis=0).max()
            if pair.score >= threshold + _SHARED_CONDITIONS * shared:
                yield pair


def _later_name_first(pairs: Iterable[Pair], names: Iterable[str]) -> list[Pair]:
    """Of two new people, the `subject` is the one who came second."""
    found = list(pairs)
    named = {name for pair in found for name in (pair.subject, pair.other)}
    places = {name: place for place, name in enumerate(names) if name in named}
    return [
        replace(pair, subject=pair.other, other=pair.subject)
        if places.get(pair.other, -1) > places[pair.subject]
        else pair
        for pair in found
    ]
