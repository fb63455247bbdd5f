"""Any matcher, seen as a search sees it: rows of evidence in, scores and a threshold out."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from morf_dist.calibration.evidence import network_matcher, network_query, row_width
from morf_dist.calibration.normalisation import (
    SIZES,
    Calibration,
    Comparisons,
    Scale,
    comparison_rate,
    threshold_for,
    uncalibrated_threshold,
)
from morf_dist.calibration.profiles import BLOCKS, Profile, find_profile, packaged
from morf_dist.calibration.runners_up import same_person_score
from morf_dist.core.arrays import Array
from morf_dist.core.model import Model, default_model
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.fused import Fused
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher, matcher_name

# Marks a stored calibration that was fitted after a network's profile had been applied.
_AFTER_PROFILE = "after_profile"
# In powers of ten. Copies of ordinary photos cannot teach it, so it is a margin.
_ONE_CAMERA = 3


def calibration_key(matcher: str) -> str:
    """Where a model, or a gallery's settings, keep the calibration of a matcher."""
    return f"calibration-{matcher}"


def calibration_keys(name: str, matcher: Matcher) -> list[str]:
    """In the order in which they count. A subclass inherits its base's calibration."""
    own, *bases = (matcher_name(k) for k in type(matcher).__mro__ if issubclass(k, Matcher))
    return [calibration_key(each) for each in (own, name, *bases)]


def as_setting(calibration: Calibration) -> dict[str, Any]:
    arrays = {name: array.tolist() for name, array in asdict(calibration).items()}
    return {**arrays, _AFTER_PROFILE: True}


def comparisons(matcher: Matcher, query: Any, evidence: Any) -> Comparisons:
    """`query` with its evidence, (people, channels)."""
    if not isinstance(matcher, Indexed):
        return Comparisons(np.ones(1), np.ones(1), (False,), np.reshape(evidence, (-1, 1)))
    table = np.reshape(evidence, (-1, len(matcher.absolute)))
    return Comparisons(matcher.traits(query), matcher.shares(query), matcher.absolute, table)


class Judgement(NamedTuple):
    """How to read one probe's rows."""

    scale: Scale
    raw: Scale
    """To the matcher's own score, by which an index finds the nearest people."""
    cohort: Comparisons
    is_calibrated: bool

    def threshold(self, fpir: float, photos: int) -> float | None:
        """The score that the best of `photos` strangers' photos passes at `fpir`, if known."""
        if self.is_calibrated:
            return threshold_for(fpir, photos)
        return uncalibrated_threshold(self.cohort, comparison_rate(fpir, photos))


class Scorer:
    """With a `profile` and no `calibration`, it makes one from the profile and the model."""

    def __init__(
        self, matcher: Matcher, calibration: Calibration | None, profile: Profile | None
    ) -> None:
        self._matcher, self._calibration, self.profile = matcher, calibration, profile
        self._prior = _prior(matcher, profile) if profile and not calibration else None

    @classmethod
    def find(
        cls, name: str, matcher: Matcher, settings: Mapping[str, Any], sample: Array
    ) -> "Scorer":
        """The owner's calibration if there is one. `sample` has the cohort's embeddings."""
        keys, network = calibration_keys(name, matcher), network_matcher(matcher)
        stored = next((settings[key] for key in keys if key in settings), None)
        if network and (not stored or stored.get(_AFTER_PROFILE)):
            return cls(matcher, stored and Calibration.of(stored), find_profile(network, sample))
        stored = stored or next(map(matcher.model.part, filter(matcher.model.has, keys)), None)
        return cls(matcher, Calibration.of(stored) if stored else None, None)

    def judge(self, query: Any, cohort_rows: Any, people: int) -> Judgement:
        """For a probe with these rows against the cohort, in a gallery of so many `people`."""
        rows = np.reshape(cohort_rows, (-1, row_width(self._matcher)))
        cohort = comparisons(self._matcher, query, ())
        raw = np.eye(rows.shape[1], len(cohort.shares))
        crowding, flaws = self._expected(query, raw.shape)
        expected = crowding + flaws
        if self.profile and len(rows):
            expected += self._source_effect(query, self.profile, rows)
            average = rows.mean(axis=0)
            # Flaws that the whole cohort shares are already in its mean. And where crowding is
            # low, the mean rises without the strangers being any more alike than usual.
            lowest = -_affine(flaws, average)
            usual = lowest + max(self.profile.mean - _affine(crowding, average)[0], 0)
            cohort = cohort._replace(
                lowest_mean=lowest, usual_mean=usual, widening=self.profile.widening
            )
        cohort = cohort._replace(evidence=rows @ raw - _affine(expected, rows))
        scale, calibration = Scale(cohort.shares, 0.0), self._calibration_for(cohort)
        if calibration:
            scale = calibration.scale(_without_namesakes(calibration, cohort, people))
        offset = float(scale.offset - expected[0] @ scale.weights)
        return Judgement(
            Scale((raw - expected[1:]) @ scale.weights, offset),
            Scale(raw @ cohort.shares, 0.0),
            cohort,
            calibration is not None,
        )

    def _expected(self, query: Any, shape: tuple[int, ...]) -> Array:
        """What crowding, and what shared flaws, give a stranger in each channel.

        Each is an affine map of a row: a constant and then a weight for each of its numbers.
        """
        width, channels = shape
        crowding, flaws = maps = np.zeros((2, 1 + width, channels))
        if profile := self.profile:
            probe = network_query(query)
            attraction = profile.crowding(probe.embedding[None])[0] if profile.crowding else 0
            crowding[0, 0] = profile.mean + profile.spread * attraction
            crowding[1 + channels, 0] = profile.spread
            weights = [profile.spread * profile.shared_flaws]
            if channels > 1:
                weights.append(packaged().arrays[f"{BLOCKS}/shared_flaws"])
            shared = (np.array([*probe.flaws, probe.conditions.tightness]) @ weights).T
            flaws[0], flaws[2 + channels :] = shared[0], shared[1:]
        return maps

    def _source_effect(self, query: Any, profile: Profile, rows: Array) -> Array:
        """The same for a small or tight probe and a photo that is coarser than the cohort's.

        They may come from one camera, whose strangers are alike in ways that the cohort can't show.
        """
        _, coarseness, tightness = query.conditions
        decade = profile.spread * profile.tail[1] * np.log(10)
        effects = [_ONE_CAMERA * decade * (coarseness + tightness) / 2]
        if isinstance(self._matcher, Fused):
            learned = _fused_calibration(self._matcher.model).means[2:, 1]
            effects.append(max(learned @ (coarseness, tightness), 0))
        column = len(effects) + 1 + Flaws._fields.index("coarseness")
        effect = np.zeros((1 + rows.shape[1], len(effects)))
        effect[1 + column] = effects
        effect[0] = -rows[:, column].mean() * effect[1 + column]
        return effect

    def _calibration_for(self, cohort: Comparisons) -> Calibration | None:
        if not (self._prior and self.profile):
            return self._calibration
        share = cohort.shares[0]
        tails = share * self.profile.tail + (1 - share) * self._prior.tails
        return replace(self._prior, tails=tails)


def _affine(weights: Array, rows: Array) -> Array:
    return weights[0] + rows @ weights[1:]


def _prior(matcher: Matcher, profile: Profile) -> Calibration:
    """The network's channel as its profile has it, and block correlation's as the model has."""
    if not isinstance(matcher, Fused):
        tails = np.tile(profile.tail, (len(SIZES), 1))
        return Calibration(np.zeros((4, 1)), np.array([[profile.spread**2]]), tails)
    learned = _fused_calibration(matcher.model)
    stretch = np.array([profile.spread / np.sqrt(learned.covariance[0, 0]), 1])
    covariance = learned.covariance * np.outer(stretch, stretch)
    return Calibration(learned.means * (0, 1), covariance, learned.tails)


@lru_cache(4)
def _fused_calibration(model: Model) -> Calibration:
    key = calibration_key("fused")
    return Calibration.of((model if model.has(key) else default_model()).part(key))


def _without_namesakes(calibration: Calibration, cohort: Comparisons, people: int) -> Comparisons:
    """The cohort with the probe's own person once at most, however many names they have."""
    scores = calibration.scale(cohort._replace(evidence=cohort.evidence[:0]))(cohort.evidence)
    # If nearly all of a fair-sized cohort score high, it is the cameras that make them alike.
    ranked = np.sort(np.append(scores, np.zeros(4)))
    own = scores > max(ranked[len(ranked) // 3], 0) + same_person_score(people)
    if own.sum() < 2:
        return cohort
    own[scores.argmax()] = False
    return cohort._replace(evidence=cohort.evidence[~own])
