"""Estimating a photo's light: one distant lamp, and ambient light from all around.

The mean face is rendered under many lamps, each with several shares of ambient light. The
estimate is the mean of those lightings, each weighted by how well it explains the photo.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import angles, directions, light_grid
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import resized

# Lights are read from the broad shading, which a few pixels of misalignment don't disturb.
SHAPE = (HEIGHT // 6, WIDTH // 6)
_LAMPS = np.vstack([np.zeros((1, 2)), light_grid(180, "wide") * (1.18, 1.15)])
_LAMP_SHARES = (1, 0.9, 0.7, 0.45, 0.15)
# Cameras differ in contrast, so an error that is only one of contrast counts by this share.
_CONTRAST_WEIGHT = 0.3
# A faint lamp behind the head can explain any bright edge, so it needs more evidence.
_OBLIQUE_PENALTY = 0.6
# A lighting with this much more log squared error than another gets 1 / e of its weight.
_TEMPERATURE = 0.05


def _face_weights() -> Array:
    """1 within the face, falling to 0 in the lower corners, where the background often shows."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in SHAPE), indexing="ij")
    radius = np.hypot(x, np.maximum(y, -0.7 * y))
    return np.clip((1.4 - radius) / 0.4, 0, 1).ravel().astype(np.float32)


_WEIGHTS = _face_weights()
_WEIGHTED_MEAN = _WEIGHTS**2 / (_WEIGHTS @ _WEIGHTS)


class Reading(NamedTuple):
    light: Array
    """The lamp's azimuth and elevation. It means little where `directionality` is low."""
    strength: float
    """The multiple of the lamp's log field that best explains the shading; 1 for a lone lamp."""
    harshness: float
    """The spread of the log image that the lamp explains."""
    directionality: float
    """The lamp's share of the light on the face, from 0 to 1; the rest is ambient."""


def with_ambient(lamp: Array, ambient: Array, directionality: float) -> Array:
    """A lamp's shading mixed with the ambient shading. That and the result have a mean of 1."""
    return directionality / lamp.mean() * lamp + (1 - directionality) * ambient


class LightReader:
    def __init__(self, face: Array, ambient: Array, fields: Callable[[Array], Array]) -> None:
        """Takes a `LogField`'s mean face and ambient shading, and a function from lights (k, 2)
        to their log fields. Each image is a row of the pixels of SHAPE.
        """
        self._face, self._fields = face, fields
        lamps = np.exp(fields(_LAMPS))
        shadings = [with_ambient(lamp, ambient, share) for share in _LAMP_SHARES for lamp in lamps]
        views = _weighted(np.log(shadings) + face)
        self._contrasts = np.linalg.norm(views, axis=1)
        self._views = views / self._contrasts[:, None]
        self._directions = np.tile(directions(_LAMPS), (len(_LAMP_SHARES), 1))
        self._shares = np.repeat(_LAMP_SHARES, len(_LAMPS))
        self._penalties = _OBLIQUE_PENALTY * (1 - self._shares) * (1 - self._directions[:, 2]) ** 2

    def read(self, crop: Array) -> Reading:
        log = resized(np.log(crop + np.float32(FLOOR)), SHAPE).ravel()
        weights = self._posterior(_weighted(log))
        light = angles(weights @ self._directions)
        [field] = self._fields(light[None])
        expected, seen = _weighted(field), _weighted(log - self._face)
        # The ridge keeps the strength of a frontal lamp, whose field is zero, finite.
        strength = max(float(expected @ seen / (expected @ expected + 0.4)), 0.0)
        directionality = min(float(weights @ self._shares), 1.0)
        return Reading(light, strength, strength * float(field.std()), directionality)

    def _posterior(self, seen: Array) -> Array:
        """A weight for each lighting; they sum to 1."""
        explained = np.maximum(self._views @ seen, 0)
        errors = seen @ seen - explained**2 + _CONTRAST_WEIGHT * (explained - self._contrasts) ** 2
        costs = np.log(np.maximum(errors, 1e-3)) + self._penalties
        weights = np.exp((costs.min() - costs) / _TEMPERATURE)
        return weights / weights.sum()


def _weighted(images: Array) -> Array:
    """Log images (..., pixels) without their exposure, and faded where the face may end."""
    return (images - (images @ _WEIGHTED_MEAN)[..., None]) * _WEIGHTS
