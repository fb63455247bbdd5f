"""Calibrated scores outside a search: of one probe and one person, and among stored photos."""

from typing import Any

import numpy as np

from morf_dist.calibration.evidence import Enrolled, evidence, network_matcher
from morf_dist.calibration.normalisation import MEAN_WEIGHT, Scale, tail_scale, threshold_for
from morf_dist.calibration.profiles import find_profile
from morf_dist.calibration.runners_up import same_person_score
from morf_dist.calibration.scoring import Scorer
from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.matching.matcher import Matcher
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.relighting.augmented import AugmentedGallery

__all__ = ["EmbeddingScorer", "pair_score", "threshold_for"]

_COHORT = 64


def pair_score(
    matcher: Matcher, query: Any, person: AugmentedGallery, fpir: float
) -> tuple[float, float]:
    """The score of `query` for `person`, with no gallery, and the score that a match needs."""
    scorer = Scorer(matcher, None, find_profile(_network_matcher(matcher), np.empty(0)))
    [[row]] = evidence(matcher, [query], [Enrolled(matcher, person)])
    score = scorer.judge(query, (), people=1).scale(row)
    return float(score), threshold_for(fpir, len(person.person.photos))


class EmbeddingScorer:
    """Scores photos against each other by their embeddings alone.

    `sample` (n, D) has one embedding each of some of the gallery's people, and may be empty.
    """

    def __init__(self, matcher: Matcher, sample: Array) -> None:
        self._matcher = _network_matcher(matcher)
        self._profile = profile = find_profile(self._matcher, sample)
        standard = Scale(np.array(1 / profile.spread), -profile.mean / profile.spread)
        slope, self._offset = tail_scale(standard, *profile.tail)
        self._slope = float(slope)
        self._cohort = self._alone(sample[:_COHORT]) if len(sample) else None

    def prepare(self, embeddings: Array) -> Array:
        """A float32 row for each embedding: itself at length 1, then what it adds to a score."""
        rows = self._alone(embeddings)
        if self._cohort is not None:
            # As in a search, a cohort that is more like the photo than expected raises its bar.
            scores = self.scores(rows, self._cohort)
            strangers = scores < same_person_score(_COHORT)
            usual = self._offset + self._slope * self._profile.mean
            raised = np.sum(scores - usual, axis=1, where=strangers) / (
                MEAN_WEIGHT + strangers.sum(1)
            )
            rows[:, -1] -= np.maximum(raised, 0) / 2
        return rows

    def _alone(self, embeddings: Array) -> Array:
        units, crowding = unit_rows(embeddings), self._profile.crowding
        attraction = self._profile.spread * crowding(units) if crowding else np.zeros(len(units))
        own = self._offset / 2 - self._slope * attraction
        return np.column_stack([units, own]).astype(np.float32)

    def scores(self, left: Array, right: Array) -> Array:
        """(len(left), len(right)), for rows of `prepare`. It is symmetric."""
        return self._score(left[:, :-1] @ right[:, :-1].T, left[:, -1:] + right[:, -1])

    def paired(self, left: Array, right: Array) -> Array:
        """The score of each row of `left` with the same row of `right`."""
        return self._score(np.vecdot(left[:, :-1], right[:, :-1]), left[:, -1] + right[:, -1])

    def above(self, left: Array, right: Array, floor: float) -> tuple[Array, Array, Array]:
        """The rows, columns and scores of the pairs above `floor`; quicker than `scores`."""
        cosines = left[:, :-1] @ right[:, :-1].T
        needed = (floor - left[:, -1:] - right[:, -1].max(initial=-1e3)) / self._slope
        # A little lower, so that rounding loses no pair at the edge.
        lowest = (self._matcher.cosine_of(np.maximum(needed, -50)) - 1e-5).astype(np.float32)
        rows, columns = np.divmod(np.flatnonzero(cosines > lowest), max(len(right), 1))
        scores = self._score(cosines[rows, columns], left[rows, -1] + right[columns, -1])
        kept = scores > floor
        return rows[kept], columns[kept], scores[kept]

    def _score(self, cosines: Array, own: Array) -> Array:
        return self._slope * self._matcher.evidence_of(cosines) + own


def _network_matcher(matcher: Matcher) -> NetworkMatcher:
    if found := network_matcher(matcher):
        return found
    raise UsageError("this needs a matcher with a face network, such as `fused`")
