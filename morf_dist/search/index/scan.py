"""The exact index: people's codes, laid out so that a batch of queries can scan them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.onnx_runtime import GREATEST_WEIGHT, cached_graph, session
from morf_dist.matching.indexed import Field, Lookup
from morf_dist.search.contents import LoadedSegment
from morf_dist.search.index.protocol import Nomination
from morf_dist.search.ranking import Nominee, contenders

# Enough people to outweigh Python, and few enough for the processor's cache, where rows whose
# length is a power of two would collide.
PEOPLE_PER_RUN = 2300
_ZERO = GREATEST_WEIGHT + 1
_PRODUCT = f"""
<ir_version: 8, opset_import: ["": 17]>
product (uint8[M, K] weights, int8[K, N] codes) => (int32[M, N] sums) <uint8 zero = {{{_ZERO}}}>
{{ sums = MatMulInteger(weights, codes, zero) }}
"""


class Run:
    """Parts that are scanned together. Each field of their codes is a table (length, fits)."""

    def __init__(self, parts: Sequence[LoadedSegment], fields: Iterable[Field]) -> None:
        self.parts = parts
        self.people = sum(len(part.live) for part in parts)
        fits = np.concatenate([np.unique_counts(p.fits["position"]).counts for p in parts])
        self.owners = np.repeat(np.arange(self.people), fits)
        codes = np.concatenate([part.stored.codes[part.fits["row"]] for part in parts])
        self.tables = {field: cv2.transpose(codes[:, slice(*field)]) for field in fields}


class ExactScan:
    def __init__(
        self, parts: Sequence[LoadedSegment], fields: Sequence[Field], earlier: object
    ) -> None:
        """It shares the full runs of `earlier` that have not changed."""
        rest = dict.fromkeys(parts)
        self._runs: list[Run] = []
        for run in earlier._runs if isinstance(earlier, ExactScan) else ():
            if run.people >= PEOPLE_PER_RUN and all(part in rest for part in run.parts):
                self._runs.append(run)
                for part in run.parts:
                    del rest[part]
        self._runs += (Run(group, fields) for group in _groups(rest))
        self._parts = [part for run in self._runs for part in run.parts]
        self._starts = np.cumsum([0, *(len(part.live) for part in self._parts)])

    def nominate(
        self, lookups: Sequence[Lookup], margins: Sequence[float], count: int
    ) -> list[Nomination]:
        # In this order the lookups that read one field are neighbours.
        order = sorted(range(len(lookups)), key=lambda at: list(lookups[at]))
        scan = _Scan([lookups[at] for at in order])
        found = contenders(self._sums(scan), count, np.array(margins)[order] / scan.steps)
        rows = np.argsort(order).tolist()
        return [Nomination(self._named(scan.steps[row], *found[row])) for row in rows]

    def _sums(self, scan: "_Scan") -> Iterator[tuple[Array, Array]]:
        start = 0
        for run in self._runs:
            yield scan.sums(run), run.owners + start
            start += run.people

    def _named(self, step: float, people: Array, sums: Array) -> list[Nominee]:
        homes = self._starts.searchsorted(people, "right") - 1
        parts = (self._parts[home] for home in homes.tolist())
        places = (people - self._starts[homes]).tolist()
        return [
            (shortfall, part.stored.roster.names[part.live[at]], part.info.id, part.live[at])
            for shortfall, part, at in zip((-step * sums).tolist(), parts, places, strict=True)
        ]


class _Scan:
    """Lookups in whole numbers. A sum times its lookup's step is an estimate."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        largest = [max(np.abs(weights).max() for weights in each.values()) for each in lookups]
        self.steps = np.maximum(largest, 1e-12, dtype=float) / GREATEST_WEIGHT
        self._weights: dict[Field, tuple[slice, Array]] = {}
        for field in dict.fromkeys(field for lookup in lookups for field in lookup):
            readers = [row for row, lookup in enumerate(lookups) if field in lookup]
            rows = slice(readers[0], readers[-1] + 1)
            nothing = np.zeros_like(lookups[readers[0]][field])
            weights = np.array([lookup.get(field, nothing) for lookup in lookups[rows]])
            levels = np.rint(weights / self.steps[rows, None]) + _ZERO
            self._weights[field] = rows, levels.astype(np.uint8)

    def sums(self, run: Run) -> Array:
        """(lookups, fits)."""
        total = np.zeros((len(self.steps), len(run.owners)), np.int32)
        for field, (rows, weights) in self._weights.items():
            total[rows] += _product().run(None, {"weights": weights, "codes": run.tables[field]})[0]
        return total


def _groups(parts: Iterable[LoadedSegment]) -> Iterator[list[LoadedSegment]]:
    group, people = [], 0
    for part in parts:
        group.append(part)
        people += len(part.live)
        if people >= PEOPLE_PER_RUN:
            yield group
            group, people = [], 0
    if group:
        yield group


@cache
def _product() -> Any:
    """NumPy has no fast product of bytes."""
    return session(cached_graph("product-1", _product_graph))


def _product_graph() -> bytes:
    from onnx.parser import parse_model

    return parse_model(_PRODUCT).SerializeToString()
