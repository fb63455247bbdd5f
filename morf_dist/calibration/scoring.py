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
from morf_dist.core.network_file import BUILT_IN
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher, matcher_name


def calibration_key(matcher: str) -> str:
    """Where a model, or a gallery's settings, keep the calibration of a matcher."""
    return f"calibration-{matcher}"


def find_calibration(
    name: str, matcher: Matcher, settings: Mapping[str, Any]
) -> Calibration | None:
    """The user's own if there is one, or else the model's. A subclass inherits its base's."""
    bases = (kind for kind in type(matcher).__mro__ if issubclass(kind, Matcher))
    keys = [calibration_key(each) for each in (name, *map(matcher_name, bases))]
    if stored := next((settings[key] for key in keys if key in settings), None):
        return Calibration.of(stored)
    # A model is calibrated with the built-in network.
    fitted = filter(matcher.model.has, keys if matcher.network in (None, BUILT_IN.name) else ())
    return next((Calibration.of(matcher.model.part(key)) for key in fitted), None)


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
