"""The index of a large gallery: short codes find a few fits, and their whole codes rank those."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.matching.indexed import Field, Lookup
from morf_dist.search.contents import LoadedSegment
from morf_dist.search.index.inverted_lists import InvertedLists, visits
from morf_dist.search.index.protocol import Nomination
from morf_dist.search.index.quantiser import Quantiser
from morf_dist.search.ranking import LONGEST_SHORTLIST

_Fit = tuple[LoadedSegment, int, int]
"""Its segment, its person's position there, and its row."""


class _Run:
    """Segments whose live fits share inverted lists: a set for each kind of lookup that comes."""

    def __init__(self, parts: Sequence[LoadedSegment], quantiser: Quantiser) -> None:
        self.parts, self._quantiser = parts, quantiser
        self._starts = np.cumsum([0, *(len(part.fits) for part in parts)])
        self._places = np.concatenate([part.fits[["position", "row"]] for part in parts])
        self._lists: dict[tuple[Field, ...], InvertedLists] = {}

    def __len__(self) -> int:
        return len(self._places)

    def lists(self, fields: tuple[Field, ...]) -> InvertedLists:
        if fields not in self._lists:
            numbers = np.concatenate([part.fits["list"] for part in self.parts])
            codes = np.concatenate([part.fits["short_code"] for part in self.parts])
            self._lists[fields] = InvertedLists(self._quantiser, fields, numbers, codes)
        return self._lists[fields]

    def fits(self, numbers: Array) -> list[_Fit]:
        homes = (self._starts.searchsorted(numbers, "right") - 1).tolist()
        places = self._places[numbers].tolist()
        return [(self.parts[home], *place) for home, place in zip(homes, places, strict=True)]


class ApproximateIndex:
    def __init__(
        self, parts: Sequence[LoadedSegment], quantiser: Quantiser, photos: int, earlier: object
    ) -> None:
        """`photos` counts the whole gallery's. It shares the large, unchanged runs of `earlier`."""
        self._quantiser, self._photos = quantiser, photos
        rest, self._runs = dict.fromkeys(parts), list[_Run]()
        for run in earlier._runs if isinstance(earlier, ApproximateIndex) else ():
            if all(part in rest for part in run.parts):
                self._runs.append(run)
                for part in run.parts:
                    del rest[part]
        # Runs of like sizes are joined, so they are few and each fit is seldom laid out again.
        while self._runs and len(self._runs[-1]) <= 4 * sum(len(part.fits) for part in rest):
            rest.update(dict.fromkeys(self._runs.pop().parts))
        if rest:
            self._runs.append(_Run(list(rest), quantiser))
            self._runs[-1].lists(tuple(quantiser.codebooks)[:1])

    def nominate(
        self, lookups: Sequence[Lookup], margins: Sequence[float], count: int
    ) -> list[Nomination]:
        kinds = defaultdict(list)
        for at, lookup in enumerate(lookups):
            kinds[tuple(lookup)].append(at)
        found: dict[int, Nomination] = {}
        for places in kinds.values():
            found.update(
                zip(places, self._alike([lookups[at] for at in places], count), strict=True)
            )
        return [found[at] for at in range(len(lookups))]

    def _alike(self, lookups: Sequence[Lookup], count: int) -> list[Nomination]:
        """For lookups that all read the same fields."""
        fields, quantiser = tuple(lookups[0]), self._quantiser
        queries = np.array([quantiser.query(lookup) for lookup in lookups])
        if quantiser.has_lists_for(fields) and count <= LONGEST_SHORTLIST:
            visited, depth = visits(quantiser, queries, self._photos), 2 * count
        else:
            visited, depth = None, max(2 * count, LONGEST_SHORTLIST)
        answers = [run.lists(fields).search(queries, visited, depth) for run in self._runs]
        nominations = []
        for at, lookup in enumerate(lookups):
            scored = [
                pair
                for run, (rough, numbers) in zip(self._runs, answers, strict=True)
                for fits in [run.fits(numbers[at][numbers[at] >= 0])]
                for pair in zip(rough[at].tolist(), fits, strict=False)
            ]
            scored.sort(key=lambda pair: -pair[0])
            nominations.append(_reranked(lookup, scored[:depth], depth))
        return nominations


def _reranked(lookup: Lookup, scored: Sequence[tuple[float, _Fit]], depth: int) -> Nomination:
    if not scored:
        return Nomination([], (), depth)
    rough, fits = zip(*scored, strict=True)
    codes = np.array([part.stored.codes[row] for part, _, row in fits], np.float32)
    estimates = np.sum([np.vecdot(codes[:, slice(*f)], w) for f, w in lookup.items()], axis=0)
    nominees = [
        (-estimate, part.stored.roster.names[position], part.info.id, position)
        for estimate, (part, position, _) in zip(estimates.tolist(), fits, strict=True)
    ]
    return Nomination(nominees, rough, depth)
