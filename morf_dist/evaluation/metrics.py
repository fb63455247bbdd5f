"""Rates and curves of one run, from its table of trials. A rejected probe is never a success."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import betaincinv

from morf_dist.core.arrays import Array

K = TypeVar("K")

FPIR = 0.01
RESAMPLES = 1000
_RATES = np.unique(np.concatenate([np.geomspace(1e-4, 1, 81), np.linspace(0.01, 1, 100)]).round(6))


class Rate(NamedTuple):
    """A share from 0 to 1, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    """Of one group of probes. A rate is None if the group has no probe that it applies to."""

    people: int
    probes: int
    """Of the gallery's people. The next three counts, and the first three rates, are of these."""
    errors: int
    rejected: int
    """Errors because the probe was rejected, although its person was enrolled."""
    not_enrolled: int
    """Errors because every gallery photo of the person was rejected."""
    strangers: int
    """Probes of people who are not in the gallery."""
    strangers_rejected: int
    rank1: Rate | None
    open_set: Rate | None
    """Right, and above the score that FPIR of the run's searches for a stranger pass."""
    named: Rate | None
    """Given the right name at the product's own threshold."""
    strangers_named: Rate | None
    """Of all the probes that were not rejected, each searched for without its own person."""


class Curve(NamedTuple):
    x: Array
    y: Array


def rates(trials: pa.Table, groups: Mapping[K, Array]) -> dict[K, Rates]:
    """The rates of each group, which is given as the numbers of its rows in `trials`.

    An interval is the bootstrap's over people, whose probes tend to fail together. That has no
    width where no error was seen, so it is widened to hold the exact binomial one of the counts.
    """
    members = _membership(list(groups.values()), len(trials))
    mated, right = _flags(trials["mated"]), _flags(pc.equal(trials["rank"], 1))
    named = _flags(pc.equal(trials["subject"], trials["truth"]))
    rejected, misnamed = (_flags(trials[c].is_valid()) for c in ("error", "stranger_subject"))
    scores, strangers = _scores(trials["score"]), _scores(trials["stranger_score"])
    order = np.argsort(-strangers)

    def tally(weights: Array) -> tuple[Array, Array]:
        """Each rate's numerator and denominator, (groups, 4), with each probe counted so often."""
        threshold = _thresholds(strangers[order], weights[order], np.array(FPIR))
        hits = np.stack([right, right & (scores > threshold), named, misnamed], 1)
        totals = members @ np.stack([mated * weights, ~rejected * weights], 1)
        return members @ (hits * weights[:, None]), totals[:, [0, 0, 0, 1]]

    people, person = np.unique(trials["truth"].to_numpy(), return_inverse=True)
    random, count = np.random.default_rng(0), len(people)
    draws = (np.bincount(random.integers(0, count, count), None, count) for _ in range(RESAMPLES))
    with np.errstate(invalid="ignore"):  # A resample may hold nobody of a group.
        resampled = np.stack([np.divide(*tally(draw[person])) for draw in draws], -1)
    hits, totals = tally(np.ones(len(person)))
    enrolled = _flags(trials["enrolled"])
    counted = {
        "probes": mated,
        "errors": mated & ~right,
        "rejected": enrolled & rejected,
        "not_enrolled": mated & ~enrolled,
        "strangers": ~mated,
        "strangers_rejected": ~mated & rejected,
    }
    found = {}
    for at, (name, rows) in enumerate(groups.items()):
        rank1, open_set, rightly, wrongly = map(_rate, hits[at], totals[at], resampled[at])
        found[name] = Rates(
            people=len(np.unique(person[rows])),
            **{count: int(flags[rows].sum()) for count, flags in counted.items()},
            rank1=rank1,
            open_set=open_set,
            named=rightly,
            strangers_named=wrongly,
        )
    return found


def open_set_threshold(trials: pa.Table) -> float:
    """The lowest score that at most FPIR of the searches for a stranger pass."""
    strangers = np.sort(_scores(trials["stranger_score"]))[::-1]
    return float(_thresholds(strangers, np.ones(len(strangers)), np.array(FPIR)))


def curves(trials: pa.Table) -> dict[str, Curve]:
    """The CMC, the ROC and the open-set curve; none if the probes are all of strangers."""
    mated = trials.filter(trials["mated"])
    if not len(mated):
        return {}
    impostors = np.sort(_scores(pc.list_flatten(trials["impostor_scores"])))[::-1]
    pairs = pc.sum(trials["impostors"]).as_py()
    ranks = mated["rank"].drop_null().to_numpy()
    others = pc.list_value_length(trials["impostor_scores"]).to_numpy()
    listed = (others + _flags(trials["rank"].is_valid())).max()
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


def _membership(groups: list[Array], trials: int) -> sparse.csr_array:
    """(groups, trials), with a 1 where the trial is in the group."""
    starts = np.cumsum([0, *map(len, groups)])
    rows = np.ones(starts[-1]), np.concatenate(groups), starts
    return sparse.csr_array(rows, shape=(len(groups), trials))


def _rate(hits: float, total: float, resampled: Array) -> Rate | None:
    if not total:
        return None
    low, high = np.nanpercentile(resampled, (2.5, 97.5))
    # Clopper and Pearson's interval.
    exact_low = betaincinv(hits, total - hits + 1, 0.025) if hits else 0
    exact_high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1
    return Rate(float(hits / total), float(min(low, exact_low)), float(max(high, exact_high)))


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
