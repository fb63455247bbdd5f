"""The illumination field in the log domain: log((lit + FLOOR) / (frontal + FLOOR)).

It is a sum of narrow kernels over the sphere of lights. Unlike a cubic, they can follow the
edge of a cast shadow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import directions, light_grid, obliquity
from morf_dist.core.training import LitPerson
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import resized

KERNEL_WIDTH = 0.15
RIDGE = 0.02
# Lights are read from the broad shading, which a few pixels of misalignment don't disturb.
_READING_SHAPE = (HEIGHT // 4, WIDTH // 4)
_READING_LIGHTS = np.vstack([np.zeros((1, 2)), light_grid(400, "wide") * (1.12, 1.1)])
_MOST_CENTRES = 96


class Reading(NamedTuple):
    light: Array
    strength: float
    """1 for a lone point light, and near 0 where diffuse light fills the shadows."""
    harshness: float
    """The spread of the log image that the light explains."""


@dataclass(frozen=True)
class LogField:
    centres: Array
    """The kernels' lights, (c, 2)."""
    weights: Array
    """(c, HEIGHT, WIDTH)."""
    face: Array
    """The mean frontally lit face, as log(grey level + FLOOR)."""

    def at(self, light: Array) -> Array:
        """The field under one light, (HEIGHT, WIDTH); zero for the frontal light."""
        mix = _kernel(np.stack([light, (0, 0)]), self.centres)
        return np.tensordot(mix[0] - mix[1], self.weights, 1)

    def mean_face(self, light: Array) -> Array:
        """(HEIGHT, WIDTH) uint8."""
        return np.clip(np.exp(self.face + self.at(light)) - FLOOR, 0, 255).astype(np.uint8)

    def read_light(self, crop: Array) -> Reading:
        """The light under which the mean face is most like `crop`, and how strongly it shows."""
        lights, views, fields = self._views
        seen = _centred(resized(np.log(crop + np.float32(FLOOR)), _READING_SHAPE).ravel())
        best = int(np.argmax(views @ seen))
        field = fields[best]
        strength = max(float(field @ (seen - self._small_face) / (field @ field + 1)), 0)
        return Reading(lights[best], strength, strength * float(field.std()))

    @cached_property
    def _small_face(self) -> Array:
        return _centred(resized(self.face, _READING_SHAPE).ravel())

    @cached_property
    def _views(self) -> tuple[Array, Array, Array]:
        small = np.stack([resized(weight, _READING_SHAPE).ravel() for weight in self.weights])
        mix = _kernel(_READING_LIGHTS, self.centres)
        fields = _centred((mix - mix[0]) @ small)
        views = fields + self._small_face
        return _READING_LIGHTS, views / np.linalg.norm(views, axis=1, keepdims=True), fields


def learn_log_field(lit: Sequence[LitPerson]) -> LogField:
    """Kernel ridge regression of the shape-free people's log ratios on their lights."""
    centres = _spread_out(np.concatenate([person.lights for person in lit]))
    normal = RIDGE * len(lit) * _kernel(centres, centres).astype(np.float64)
    moments = np.zeros((len(centres), HEIGHT * WIDTH))
    for person in lit:
        ratios = np.log((person.crops + FLOOR) / (person.frontal + FLOOR))
        mix = _kernel(person.lights, centres).astype(np.float64)
        normal += mix.T @ mix
        moments += mix.T @ ratios.reshape(len(ratios), -1)
    weights = np.linalg.solve(normal + 1e-3 * len(lit) * np.eye(len(centres)), moments)
    face = np.mean([np.log(person.frontal + FLOOR) for person in lit], axis=0)
    return LogField(centres, weights.reshape(-1, HEIGHT, WIDTH).astype(np.float32), face)


def _spread_out(lights: Array) -> Array:
    """A few of `lights` that leave none far away: each next one is the farthest from the rest."""
    vectors = directions(lights)
    chosen = [int(np.argmin(obliquity(lights)))]
    while len(chosen) < _MOST_CENTRES:
        closeness = (vectors @ vectors[chosen].T).max(axis=1)
        if closeness.min() > np.cos(np.radians(5)):
            break
        chosen.append(int(np.argmin(closeness)))
    return lights[chosen].astype(np.float32)


def _kernel(lights: Array, centres: Array) -> Array:
    cosines = directions(lights) @ directions(centres).T
    return np.exp((cosines - 1) / KERNEL_WIDTH).astype(np.float32)


def _centred(rows: Array) -> Array:
    return rows - rows.mean(axis=-1, keepdims=True)
