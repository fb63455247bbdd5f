"""Any matcher, seen as a search sees it: evidence in, scores and a threshold out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from morf_dist.calibration.normalisation import (
    Calibration,
    Comparisons,
    Scale,
    comparison_rate,
    uncalibrated_threshold,
)
from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher


def calibration_key(matcher: str) -> str:
    """Where a model, or a gallery's settings, keep the calibration of a matcher."""
    return f"calibration-{matcher}"


def find_calibration(matcher: str, settings: Mapping[str, Any], model: Model) -> Calibration | None:
    """The user's own if there is one, or else the model's."""
    key = calibration_key(matcher)
    if key in settings:
        return Calibration.of(settings[key])
    return Calibration.of(model.part(key)) if model.has(key) else None


def evidence(matcher: Matcher, queries: Sequence[Any], templates: Sequence[Any]) -> Array:
    """(queries, templates, channels); a plain matcher's score is its one channel."""
    if isinstance(matcher, Indexed):
        return np.stack([matcher.evidence(query, templates) for query in queries])
    return np.stack([matcher.score(queries, template) for template in templates], 1)[..., None]


def comparisons(matcher: Matcher, query: Any, rows: Any) -> Comparisons:
    """`query` with its evidence, a row for each person."""
    if not isinstance(matcher, Indexed):
        return Comparisons(np.ones(1), np.ones(1), (False,), np.reshape(rows, (-1, 1)))
    table = np.reshape(rows, (-1, len(matcher.absolute)))
    return Comparisons(matcher.traits(query), matcher.shares(query), matcher.absolute, table)


def judgement(
    calibration: Calibration | None, cohort: Comparisons, fpir: float, photos: int
) -> tuple[Scale, float | None]:
    """One probe's scale, and the score that a name needs in a search of `photos` photos."""
    rate = comparison_rate(fpir, photos)
    if calibration:
        return calibration.scale(cohort), float(-np.log10(rate))
    return Scale(cohort.shares, 0.0), uncalibrated_threshold(cohort, rate)
