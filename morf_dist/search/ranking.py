"""The top-k merge and the shortlist rule. Ties go by name, so no order of shards matters."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from morf_dist.calibration.runners_up import NEAREST, same_person_score
from morf_dist.core.arrays import Array
from morf_dist.search.contents import Member

LONGEST_SHORTLIST = 200
# In powers of ten, if the scores are calibrated.
DECISIVE_GAP = 1.2
_LOWEST = -(2**31)

Nominee = tuple[float, str, str, int]
"""A person whom the index puts forward: minus their estimate, their name, segment and position.

Nominees are many, and a plain tuple is the quickest thing to make, send and sort.
"""


class Hit(NamedTuple):
    score: float
    member: Member
    raw: float
    """The matcher's own score."""

    @property
    def name(self) -> str:
        return self.member.name


def best(hits: Iterable[Hit], count: int) -> list[Hit]:
    return heapq.nsmallest(count, hits, key=lambda hit: (-hit.score, hit.name))


def nearest(hits: Iterable[Hit]) -> list[Hit]:
    """Those among whom the runners-up are looked for, in the order that an index estimates."""
    return heapq.nsmallest(NEAREST, hits, key=lambda hit: (-hit.raw, hit.name))


def shortlist(nominees: Iterable[Nominee], count: int, margin: float) -> list[Nominee]:
    """The best `count`, and all others that might yet win."""
    ranked = sorted(nominees)[: max(count, LONGEST_SHORTLIST)]
    return ranked[:count] + [
        nominee for nominee in ranked[count:] if nominee[0] <= ranked[0][0] + margin
    ]


def decided(hits: Iterable[Hit], people: int) -> bool:
    """Whether the best is hardly a stranger's luck, among so many `people`.

    It stands far above the next, or so high that the next must be the same person.
    """
    scores = [hit.score for hit in best(hits, 2)]
    return len(scores) == 2 and scores[0] > min(scores[1], same_person_score(people)) + DECISIVE_GAP


def contenders(
    pieces: Iterable[tuple[Array, Array]], count: int, margins: Array
) -> list[tuple[Array, Array]]:
    """For each query, people and their best estimates, which include a shard's shortlist.

    They do so even if the best is left out of the search. Each piece is a table of estimates
    (queries, fits) int32, with the person of each fit in ascending order.
    """
    floors = np.full((len(margins), 1), _LOWEST, np.int32)
    found, fresh = [np.empty((3, 0), int)], 0
    for estimates, people in pieces:
        queries, fits = np.divmod(np.flatnonzero(estimates >= floors), len(people))
        found.append(_best_fits(np.array([queries, people[fits], estimates[queries, fits]])))
        fresh += len(fits)
        if fresh > LONGEST_SHORTLIST * len(margins):
            found, fresh = _pruned(found, floors, count, margins), 0
    return [(people, values) for _, people, values in _pruned(found, floors, count, margins)]


def _best_fits(found: Array) -> Array:
    """Of rows of queries, people and estimates, one column for each query and person."""
    firsts = np.flatnonzero(np.diff(found[:2], prepend=-1).any(axis=0))
    return found if len(firsts) == found.shape[1] else np.maximum.reduceat(found, firsts, axis=1)


def _pruned(found: Sequence[Array], floors: Array, count: int, margins: Array) -> list[Array]:
    """Raises `floors`, and gives what each query still has above its own."""
    table = np.hstack(found)
    # Narrow integers get a radix sort.
    order = np.argsort(table[0].astype(np.min_scalar_type(len(margins))), kind="stable")
    ends = np.bincount(table[0], minlength=len(margins)).cumsum()
    kept = []
    for query, columns in enumerate(np.split(order, ends[:-1])):
        estimates = table[2, columns]
        if len(estimates) > count:
            floors[query] = _floor(estimates, count, margins[query])
        kept.append(table[:, columns[estimates >= floors[query]]])
    return kept


def _floor(estimates: Array, count: int, margin: float) -> int:
    """Nobody below it can be on the shortlist, whoever else is yet to come."""
    ranked, longest = np.sort(estimates)[::-1], max(count, LONGEST_SHORTLIST)
    # A little lower, so that rounding loses nobody at the edge.
    floor = min(ranked[count], ranked[1] - margin - 1)
    return int(max(floor, ranked[longest] if len(ranked) > longest else _LOWEST))
