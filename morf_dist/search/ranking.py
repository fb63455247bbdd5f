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


def contenders(estimates: Array, count: int, doubt: float) -> list[int]:
    """Indices that include a shard's shortlist, even if its best is left out of the search."""
    most = min(max(count, LONGEST_SHORTLIST) + 1, len(estimates))
    top = np.sort(np.partition(estimates, -most)[-most:])[::-1].astype(float)
    floor = max(top[-1], min(top[min(count, most - 1)], top[min(1, most - 1)] - doubt))
    return np.flatnonzero(estimates >= floor).tolist()
