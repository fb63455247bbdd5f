"""`sim-kanade`: i = b . s + e at each pixel, with Gaussian b and e (Sim and Kanade, 2001)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import directions, light_grid
from morf_dist.core.model import Model, halved
from morf_dist.core.settings import MAX_LIGHTS
from morf_dist.core.training import LitPerson, TrainingSet
from morf_dist.relighting.compared.class_based import ClassBased, basis_of, exposure
from morf_dist.relighting.cones.basis import coarse
from morf_dist.relighting.morf.base import shape_free_people, with_morphable_model
from morf_dist.relighting.morf.warps import FULL, HALF, resized, sample

# The error's statistics are kept at these lights, and interpolated between them.
_ANCHORS = directions(light_grid(54, "wide"))
_EXEMPLAR_LIGHTS = directions(light_grid(153, "wide"))


@dataclass(frozen=True)
class Statistics:
    basis: Array
    """The mean of b, (*FULL, 3)."""
    basis_covariance: Array
    """(*HALF, 3, 3)."""
    error: Array
    """The mean of e, (anchors, *HALF)."""
    error_spread: Array
    """Its standard deviation, (anchors, *HALF)."""
    error_correlation: Array
    """Between a person's errors under two lights, over all pixels, (anchors, anchors)."""


class SimKanade(ClassBased):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.statistics = Statistics(**model.part("sim-kanade"))
        self._error = lru_cache(2 * MAX_LIGHTS)(self.error)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        model = with_morphable_model(training, model)
        return model.with_part("sim-kanade", halved(gather(shape_free_people(training, model))))

    def light_of(self, image: Array) -> Array:
        """Kernel regression, with the mean face under many lights as the exemplars."""
        thumbnail = coarse(image[None])[0]
        likeness = self._exemplars @ thumbnail / max(np.linalg.norm(thumbnail), 1e-6)
        return np.exp((likeness - likeness.max()) / 0.005) @ _EXEMPLAR_LIGHTS

    def relit(self, crop: Array, own: Array, where: Array, towards: Array) -> Iterable[Array]:
        """The most probable b and e given the photo, then each new light's most probable e."""
        statistics = self.statistics
        mean = sample(statistics.basis, where)
        error, spread = cv2.split(sample(self.error(*own), where))
        expected = np.maximum(mean @ own, 0) + error
        gain = max(float(crop.mean() / expected.mean()), 1e-6)
        along = sample(resized(statistics.basis_covariance @ own, FULL), where)
        surprise = (crop / np.float32(gain) - expected) / (along @ own + spread**2 + 1e-4)
        basis = np.moveaxis(mean + along * surprise[..., None], 2, 0)
        deviation = spread * surprise
        correlations = (
            _near(towards, _ANCHORS) @ statistics.error_correlation @ _near(own, _ANCHORS)
        )
        for light, shading, correlation in zip(
            towards.tolist(), np.tensordot(towards, basis, 1), correlations.tolist(), strict=True
        ):
            error, spread = cv2.split(sample(self._error(*light), where))
            yield gain * (np.maximum(shading, 0) + error + correlation * spread * deviation)

    def error(self, *towards: float) -> Array:
        """The mean and the standard deviation of e under one light, (*FULL, 2)."""
        weights = _near(np.array(towards), _ANCHORS)
        fields = (self.statistics.error, self.statistics.error_spread)
        return resized(np.dstack([np.tensordot(weights, field, 1) for field in fields]), FULL)

    @cached_property
    def _exemplars(self) -> Array:
        basis = coarse(np.moveaxis(self.statistics.basis, 2, 0))
        errors = coarse(np.stack([resized(error, FULL) for error in self.statistics.error]))
        faces = np.maximum(_EXEMPLAR_LIGHTS @ basis, 0) + _near(_EXEMPLAR_LIGHTS, _ANCHORS) @ errors
        return faces / (np.linalg.norm(faces, axis=1, keepdims=True) + 1e-6)


def gather(people: list[LitPerson]) -> Statistics:
    bases = np.stack([basis_of(person) for person in people])
    errors = np.stack([_errors(*pair) for pair in zip(people, bases, strict=True)])
    spread = errors.std(axis=0)
    scores = np.moveaxis((errors - errors.mean(axis=0)) / (spread + 1e-6), 1, 0)
    scores = scores.reshape(len(_ANCHORS), -1)
    departures = bases - bases.mean(axis=0)
    covariance = np.einsum("nyxi,nyxj->yxij", departures, departures) / len(people)
    # Few people give a noisy covariance, so neighbouring pixels pool theirs.
    covariance = cv2.GaussianBlur(resized(covariance.reshape(*FULL, 9), HALF), (0, 0), 1)
    return Statistics(
        basis=bases.mean(axis=0),
        basis_covariance=covariance.reshape(*HALF, 3, 3),
        error=errors.mean(axis=0),
        error_spread=spread,
        error_correlation=scores @ scores.T / scores.shape[1],
    )


def _errors(person: LitPerson, basis: Array) -> Array:
    """What the Lambertian term leaves of the person's photos, at each anchor, (anchors, *HALF)."""
    towards = directions(person.lights)
    shading = np.maximum(np.tensordot(towards, basis, (1, 2)), 0)
    errors = [resized(error, HALF) for error in person.crops / exposure(person) - shading]
    return np.tensordot(_near(_ANCHORS, towards), errors, 1)


def _near(wanted: Array, known: Array) -> Array:
    """Kernel weights (..., n) that interpolate from the unit vectors `known` (n, 3) to `wanted`."""
    weights = np.exp((wanted @ known.T - 1).astype(np.float64) / 0.02)
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)
