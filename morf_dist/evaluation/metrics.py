"""Rates and curves of one run, from its table of trials. A rejected probe is an error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from morf_dist.core.arrays import Array

FPIR = 0.01
RESAMPLES = 1000
_RATES = np.unique(np.concatenate([np.geomspace(1e-4, 1, 81), np.linspace(0.01, 1, 100)]).round(6))


@dataclass(frozen=True)
class Rates:
    """Shares from 0 to 1, with 95% intervals. All but the last are of enrolled people's probes."""

    probes: int
    errors: int
    rejected: int
    rank1: float
    rank1_low: float
    rank1_high: float
    open_set: float
    """Right, and above the score that FPIR of the run's searches for a stranger pass."""
    open_set_low: float
    open_set_high: float
    named: float
    """Given the right name at the product's own threshold."""
    strangers_named: float


class Curve(NamedTuple):
    x: Array
    y: Array


def rates(trials: pa.Table, subsets: Mapping[str, Array]) -> dict[str, Rates]:
    """The rates of each subset, given as a mask. Intervals are by bootstrap over people."""
    mated, right = _flags(trials["mated"]), _flags(pc.equal(trials["rank"], 1))
    names = [name for name, mask in subsets.items() if (mask & mated).any()]
    masks = np.array([subsets[name] & mated for name in names], float)
    scores, strangers = _scores(trials["score"]), _scores(trials["stranger_score"])
    order = np.argsort(-strangers)

    def measure(weights: Array) -> Array:
        """Rank-1 and the open-set rate, (2, subsets), with each probe counted that often."""
        threshold = _thresholds(strangers[order], weights[order], np.array(FPIR))
        with np.errstate(invalid="ignore"):
            hits = np.stack([right, right & (scores > threshold)]) * weights
            return hits @ masks.T / (masks @ weights)

    people, person = np.unique(trials["truth"].to_numpy(), return_inverse=True)
    random, count = np.random.default_rng(0), len(people)
    draws = (np.bincount(random.integers(0, count, count), None, count) for _ in range(RESAMPLES))
    resampled = [measure(draw[person]) for draw in draws]
    low, high = np.nanpercentile(resampled, (2.5, 97.5), axis=0).tolist()
    point = measure(np.ones(len(person))).tolist()
    named = _flags(pc.equal(trials["subject"], trials["truth"]))
    rejected, misnamed = (_flags(trials[c].is_valid()) for c in ("error", "stranger_subject"))
    return {
        name: Rates(
            probes=int(mask.sum()),
            errors=int(mask @ ~right),
            rejected=int(mask @ rejected),
            rank1=point[0][at],
            rank1_low=low[0][at],
            rank1_high=high[0][at],
            open_set=point[1][at],
            open_set_low=low[1][at],
            open_set_high=high[1][at],
            named=float(mask @ named / mask.sum()),
            strangers_named=float(misnamed[subsets[name]].mean()),
        )
        for at, (name, mask) in enumerate(zip(names, masks, strict=True))
    }


def curves(trials: pa.Table) -> dict[str, Curve]:
    """The CMC, the ROC and the open-set curve."""
    mated = trials.filter(trials["mated"])
    impostors = np.sort(_scores(pc.list_flatten(trials["impostor_scores"])))[::-1]
    pairs = pc.sum(trials["impostors"]).as_py()
    ranks = mated["rank"].drop_null().to_numpy()
    listed = pc.max(pc.list_value_length(trials["impostor_scores"])).as_py()
    cmc = np.bincount(ranks, minlength=max(listed, 1) + 1)[1:].cumsum() / len(mated)

    # Beyond the listed candidates' share of all pairs, the threshold is not known.
    far = _RATES[(1 / max(pairs, 1) <= _RATES) & (len(impostors) / max(pairs, 1) > _RATES)]
    frr = 1 - _share_above(_scores(mated["true_score"]), impostors[(far * pairs).astype(int)])

    strangers = np.sort(_scores(trials["stranger_score"]))[::-1]
    fpir = _RATES[1 / len(strangers) <= _RATES]
    hits = np.where(_flags(pc.equal(mated["rank"], 1)), _scores(mated["score"]), -np.inf)
    found = _share_above(hits, _thresholds(strangers, np.ones(len(strangers)), fpir))
    return {
        "cmc": Curve(np.arange(1.0, len(cmc) + 1), cmc),
        "roc": Curve(far, frr),
        "open-set": Curve(fpir, found),
    }


def _thresholds(descending: Array, weights: Array, shares: Array) -> Array:
    """The lowest scores that at most `shares` of the weight lies above."""
    totals = weights.cumsum()
    passing = np.searchsorted(totals, shares * totals[-1] + 1e-9, side="right")
    return np.append(descending, -np.inf)[passing]


def _share_above(scores: Array, thresholds: Array) -> Array:
    return 1 - np.searchsorted(np.sort(scores), thresholds, side="right") / len(scores)


def _scores(column: pa.ChunkedArray) -> Array:
    return column.fill_null(-np.inf).to_numpy()


def _flags(column: pa.ChunkedArray) -> Array:
    return column.fill_null(False).to_numpy()
