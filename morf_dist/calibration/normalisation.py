"""From evidence to a score and a threshold that hold a false-positive rate.

How alike strangers look depends on the probe and on the cameras. So a probe is also compared with
a cohort, a fixed sample of the gallery, and its evidence is measured against the cohort's. What
was learned in training stands in for the part of the cohort that a small gallery lacks.

A calibrated score of s means that about one stranger's photo in 10^s does as well.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError

COHORT = 32
# How many cohort members the learned mean, and the learned spread, count as.
MEAN_WEIGHT, SPREAD_WEIGHT = 1.5, 16
# The tail is fitted for these cohort sizes, to this top share of the strangers' scores.
SIZES = (0, 2, 4, 8, 16, COHORT)
TAIL = 0.01
FEWEST_COMPARISONS = 500


class Comparisons(NamedTuple):
    """One probe against a few people."""

    traits: Array
    shares: Array
    absolute: tuple[bool, ...]
    evidence: Array
    """(people, channels)."""
    lowest_mean: Array | float = 0.0
    """For an absolute channel: the cohort cannot put strangers' mean below this."""
    usual_mean: Array | float = 0.0
    widening: float = 0.0
    """For such a channel: the share by which the spread grows, per spread above `usual_mean`."""


class Scale(NamedTuple):
    """One probe's linear map from evidence to scores."""

    weights: Array
    offset: float

    def __call__(self, evidence: Array) -> Array:
        return np.vecdot(evidence, self.weights) + self.offset


@dataclass(frozen=True)
class Calibration:
    means: Array
    """Regression of strangers' evidence on a probe's traits, (traits, channels)."""
    covariance: Array
    """Of what the regression leaves, (channels, channels)."""
    tails: Array
    """For each of SIZES, where the exponential tail starts and its scale, (sizes, 2)."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Calibration":
        return cls(*(np.array(stored[field.name], float) for field in fields(cls)))

    def scale(self, cohort: Comparisons) -> Scale:
        weights, offset = _standardiser(self.means, self.covariance, cohort)
        start, decay = (np.interp(len(cohort.evidence), SIZES, part) for part in self.tails.T)
        return tail_scale(Scale(weights, offset), start, decay)


def tail_scale(standard: Scale, start: float, decay: float) -> Scale:
    """From standard scores, of which the share TAIL lie above `start`, to powers of ten."""
    decade = decay * np.log(10)
    return Scale(
        standard.weights / decade, float((standard.offset - start) / decade - np.log10(TAIL))
    )


def comparison_rate(fpir: float, photos: int) -> float:
    """The false-match rate of one comparison at which a search of `photos` errs at `fpir`."""
    return float(-np.expm1(np.log1p(-fpir) / max(photos, 1)))


def threshold_for(fpir: float, photos: int = 1) -> float:
    """The score that the best of `photos` strangers' photos passes at the rate `fpir`."""
    return float(-np.log10(comparison_rate(fpir, photos)))


def uncalibrated_threshold(cohort: Comparisons, rate: float) -> float | None:
    """The raw score that a stranger passes at `rate`, by Student's t; None if too few tell."""
    from scipy.special import stdtrit

    scores = _without_best(cohort) @ cohort.shares
    if len(scores) < 2:
        return None
    spread = scores.std(ddof=1) * np.sqrt(1 + 1 / len(scores))
    return float(scores.mean() - spread * stdtrit(len(scores) - 1, rate))


def check_enough(strangers: Sequence[Comparisons]) -> int:
    """How many comparisons there are. Raises `UsageError` if they are too few to fit to."""
    count = sum(len(row.evidence) for row in strangers)
    if count < FEWEST_COMPARISONS:
        raise UsageError(
            f"calibration needs {FEWEST_COMPARISONS} comparisons of a probe with another person, "
            f"and these photos give {count}; add probes or people"
        )
    return count


def fit_calibration(strangers: Sequence[Comparisons]) -> Calibration:
    """Fit to probes that were each compared with people who they are not."""
    strangers = [row for row in strangers if len(row.evidence)]
    if not strangers:
        raise UsageError("calibration needs probes of more people")
    traits = np.concatenate([np.tile(row.traits, (len(row.evidence), 1)) for row in strangers])
    used = np.concatenate([np.tile(row.shares > 0, (len(row.evidence), 1)) for row in strangers])
    evidence = np.concatenate([row.evidence for row in strangers])
    means = np.column_stack(
        [
            _regress(traits[rows], values[rows])
            for rows, values in zip(used.T, evidence.T, strict=True)
        ]
    )
    residuals, weights = (evidence - traits @ means) * used, used.astype(float)
    covariance = residuals.T @ residuals / np.maximum(weights.T @ weights, 1)
    # A channel that no probe used keeps the spread that its matcher assumes.
    covariance += np.diag(np.where(used.any(axis=0), 1e-12, 1))

    tails: list[tuple[float, float]] = []
    random = np.random.default_rng(0)
    for size in SIZES:
        scores = _held_out_scores(means, covariance, strangers, size, random)
        tails.append(tails[-1] if tails and len(scores) < FEWEST_COMPARISONS else _tail(scores))
    return Calibration(means, covariance, np.array(tails))


def _regress(traits: Array, values: Array) -> Array:
    """Least squares, with all but the constant held towards 0 where the probes hardly vary."""
    ridge = np.diag([1e-9, *[0.005 * len(values) + 1e-9] * (traits.shape[1] - 1)])
    return np.linalg.solve(traits.T @ traits + ridge, traits.T @ values)


def _standardiser(means: Array, covariance: Array, cohort: Comparisons) -> Scale:
    """The scale under which this probe's strangers have mean 0 and spread 1."""
    others = _without_best(cohort)
    mean = (MEAN_WEIGHT * (cohort.traits @ means) + others.sum(axis=0)) / (
        MEAN_WEIGHT + len(others)
    )
    risen = np.maximum(mean - cohort.usual_mean, 0) / np.sqrt(np.diag(covariance))
    widened = 1 + cohort.widening * risen * cohort.absolute
    covariance = covariance * np.outer(widened, widened)
    # A probe unlike most of the cohort is no less like its own look-alikes. So in an absolute
    # channel a cohort can only raise the bar, by its mean or by its scatter.
    deviations = others - mean
    scatter = SPREAD_WEIGHT * covariance + deviations.T @ deviations
    scatter /= SPREAD_WEIGHT + len(others)
    shortfall = np.maximum(np.diag(covariance) / np.diag(scatter), 1)
    stretch = np.where(cohort.absolute, np.sqrt(shortfall), 1)
    scatter *= np.outer(stretch, stretch)
    mean = np.where(cohort.absolute, np.maximum(mean, cohort.lowest_mean), mean)
    weights = cohort.shares / np.sqrt(np.diag(scatter))
    weights /= np.sqrt(weights @ scatter @ weights)
    return Scale(weights, float(-mean @ weights))


def _without_best(cohort: Comparisons) -> Array:
    """The best match may be the probe's own person."""
    return cohort.evidence[np.argsort(cohort.evidence @ cohort.shares, kind="stable")[:-1]]


def _held_out_scores(
    means: Array,
    covariance: Array,
    strangers: Sequence[Comparisons],
    size: int,
    random: np.random.Generator,
) -> Array:
    """Standardised scores of the people left over when `size` of them are drawn as the cohort."""
    scores = [np.empty(0)]
    for row in strangers:
        if len(row.evidence) > size:
            cohort, rest = np.split(random.permutation(row.evidence), [size])
            scores.append(_standardiser(means, covariance, row._replace(evidence=cohort))(rest))
    return np.concatenate(scores)


def _tail(scores: Array) -> tuple[float, float]:
    """Large galleries lie beyond what can be counted, so the top scores are extrapolated."""
    top = np.sort(scores)[-max(round(TAIL * len(scores)), 50) :]
    # The scale is taken one standard error high, so that few scores make a cautious threshold.
    decay = max(float((top - top[0]).mean()) * (1 + len(top) ** -0.5), 1e-3)
    return float(top[0] + decay * np.log(len(top) / len(scores) / TAIL)), decay
