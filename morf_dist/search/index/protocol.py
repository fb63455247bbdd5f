"""What a shard's index answers, and how the shards' answers become one."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from morf_dist.matching.indexed import Lookup
from morf_dist.search.ranking import Nominee


class Nomination(NamedTuple):
    """The people whom one shard puts forward for one probe."""

    nominees: list[Nominee]
    """An approximate index may name a person once for each of their fits."""
    rough: Sequence[float] = ()
    """The score by which an approximate index found each."""
    depth: int = 0
    """How many it looked for."""


class Index(Protocol):
    """Over one version of some segments. A later version's is made from it, and shares its work."""

    def nominate(
        self, lookups: Sequence[Lookup], margins: Sequence[float], count: int
    ) -> list[Nomination]:
        """For each lookup, the best `count` and those within its margin of the best."""


def merged(nominations: Sequence[Nomination]) -> list[Nominee]:
    """What one index of the whole gallery would have put forward: each person once, best first."""
    nominees = list(chain(*(each.nominees for each in nominations)))
    rough, depth = list(chain(*(each.rough for each in nominations))), nominations[0].depth
    if depth and len(rough) >= depth:
        # Those who tie for the last place are all dropped, since a shard may know of more.
        ranked = sorted(rough, reverse=True)
        floor = min((score for score in ranked if score > ranked[depth - 1]), default=ranked[0])
        nominees = [each for each, score in zip(nominees, rough, strict=True) if score >= floor]
    best: dict[str, Nominee] = {}
    for nominee in sorted(nominees):
        best.setdefault(nominee[1], nominee)
    return list(best.values())
