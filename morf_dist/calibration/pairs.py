"""Calibrated scores outside a search: of one probe and one person, and among stored photos."""

from typing import Any

import numpy as np

from morf_dist.calibration.normalisation import Calibration, comparison_rate
from morf_dist.calibration.scoring import calibration_key, comparisons, evidence
from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.model import default_model
from morf_dist.matching.fused import Fused
from morf_dist.matching.matcher import Matcher
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.relighting.augmented import AugmentedGallery


def threshold_for(fpir: float, photos: int = 1) -> float:
    """The score that the best of `photos` strangers' photos passes at the rate `fpir`."""
    return float(-np.log10(comparison_rate(fpir, photos)))


def pair_score(
    matcher: Matcher, query: Any, person: AugmentedGallery, fpir: float
) -> tuple[float, float]:
    """The score of `query` for `person`, with no gallery, and the score that a match needs."""
    _network_matcher(matcher)
    name = "fused" if isinstance(matcher, Fused) else "resnet"
    calibration = Calibration.of(default_model().part(calibration_key(name)))
    scale = calibration.scale(comparisons(matcher, query, []))
    score = scale(evidence(matcher, [query], [matcher.template(person)])[0, 0])
    return float(score), threshold_for(fpir, len(person.person.photos))


class EmbeddingScorer:
    """Scores photos against each other by their embeddings alone.

    `sample` (n, D) has one embedding each of some of the gallery's people, and may be empty.
    """

    def __init__(self, matcher: Matcher, sample: Array) -> None:
        self._network = _network_matcher(matcher).face_network

    def prepare(self, embeddings: Array) -> Array:
        """A float32 row for each embedding, with all that depends on that photo alone."""
        return unit_rows(embeddings)

    def scores(self, left: Array, right: Array) -> Array:
        """(len(left), len(right)), for rows of `prepare`. It is symmetric."""
        distances = np.sqrt(np.maximum(2 - 2 * left @ right.T, 1e-3))
        spreads = np.log(self._network.stranger_distance / distances)
        return spreads / self._network.stranger_spread - 0.5

    def above(self, left: Array, right: Array, floor: float) -> tuple[Array, Array, Array]:
        """The rows, columns and scores of the pairs above `floor`; quicker than `scores`."""
        scores = self.scores(left, right)
        rows, columns = np.nonzero(scores > floor)
        return rows, columns, scores[rows, columns]


def _network_matcher(matcher: Matcher) -> NetworkMatcher:
    found = matcher.by_network if isinstance(matcher, Fused) else matcher
    if not isinstance(found, NetworkMatcher):
        raise UsageError("this needs a matcher with a face network, such as `fused`")
    return found
