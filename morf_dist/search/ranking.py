"""The top-k merge and the shortlist rule. Ties go by name, so no order of shards matters."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.search.holdings import Member

LONGEST_SHORTLIST = 200


class Hit(NamedTuple):
    score: float
    member: Member


def best(hits: Iterable[Hit], count: int) -> list[Hit]:
    return heapq.nsmallest(count, hits, key=lambda hit: (-hit.score, hit.member.name))


def shortlist(estimates: Iterable[Hit], count: int, doubt: float) -> list[Hit]:
    """The best `count`, and all others that might yet win.

    When one person is far ahead the answer is already decided, and the list stays short.
    """
    ranked = best(estimates, max(count, LONGEST_SHORTLIST))
    return ranked[:count] + [hit for hit in ranked[count:] if hit.score >= ranked[0].score - doubt]


def contenders(pieces: Iterable[Array], count: int, doubts: Array) -> list[list[tuple[int, float]]]:
    """For each query, the columns and estimates that include a shard's shortlist.

    They do so even if the best is left out of the search. `pieces` are consecutive parts of a
    table (queries, people), which is never held whole.
    """
    floors = np.full(len(doubts), -np.inf, np.float32)
    kept = [(np.empty(0, int), np.empty(0, np.float32))] * len(doubts)
    start = 0
    for piece in pieces:
        for query in np.flatnonzero(piece.max(axis=1, initial=-np.inf) >= floors):
            new = np.flatnonzero(piece[query] >= floors[query])
            columns = np.concatenate([kept[query][0], new + start])
            values = np.concatenate([kept[query][1], piece[query, new]])
            floors[query] = floor = _floor(values, count, doubts[query])
            kept[query] = columns[values >= floor], values[values >= floor]
        start += piece.shape[1]
    return [list(zip(columns.tolist(), values.tolist(), strict=True)) for columns, values in kept]


def _floor(estimates: Array, count: int, doubt: float) -> float:
    """Nobody below it can be on the shortlist, whoever else is yet to come."""
    if len(estimates) <= count:
        return -np.inf
    ranked, longest = np.sort(estimates)[::-1], max(count, LONGEST_SHORTLIST)
    # A little lower, so that rounding loses nobody at the edge.
    floor = min(float(ranked[count]), float(ranked[1]) - doubt - 1e-3)
    return max(floor, float(ranked[longest])) if len(ranked) > longest else floor
