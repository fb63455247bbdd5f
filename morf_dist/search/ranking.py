"""The top-k merge and the shortlist rule. Ties go by name, so no order of shards matters."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from morf_dist.search.holdings import Member

LONGEST_SHORTLIST = 200


class Hit(NamedTuple):
    score: float
    member: Member


def best(hits: Iterable[Hit], count: int) -> list[Hit]:
    return heapq.nsmallest(count, hits, key=lambda hit: (-hit.score, hit.member.name))


def shortlist(estimates: Iterable[Hit], count: int, doubt: float) -> list[Hit]:
    """The best `count`, and all others that might yet win.

    When one person is far ahead the answer is already decided, and the list stays short. Applied
    in each shard and again to their union, it gives what it would give for the whole gallery.
    """
    ranked = best(estimates, max(count, LONGEST_SHORTLIST))
    return ranked[:count] + [hit for hit in ranked[count:] if hit.score >= ranked[0].score - doubt]
