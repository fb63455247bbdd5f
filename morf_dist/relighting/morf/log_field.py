"""The illumination field in the log domain: log((lit + FLOOR) / (frontal + FLOOR)).

It is a sum of narrow kernels over the sphere of lights. Unlike a cubic, they can follow the
edge of a cast shadow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import directions, light_grid, obliquity
from morf_dist.core.training import LitPerson
from morf_dist.relighting.morf.light_reading import SHAPE, LightReader, Reading
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import resized

KERNEL_WIDTH = 0.15
RIDGE = 0.02
_MOST_CENTRES = 96
# Stored states are rendered with these, so they must not change.
_AMBIENT_LIGHTS = light_grid(60, "wide") * 1.1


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
        return np.tensordot(self._mix(light[None])[0], self.weights, 1)

    @cached_property
    def ambient(self) -> Array:
        """The shading under light from all around, with a mean of 1, (HEIGHT, WIDTH)."""
        shading = np.exp(np.tensordot(self._mix(_AMBIENT_LIGHTS), self.weights, 1)).mean(axis=0)
        return shading / shading.mean()

    def mean_face(self, light: Array) -> Array:
        """(HEIGHT, WIDTH) uint8."""
        return np.clip(np.exp(self.face + self.at(light)) - FLOOR, 0, 255).astype(np.uint8)

    def read_light(self, crop: Array) -> Reading:
        """The lamp and the ambient light under which the mean face is most like `crop`."""
        return self._reader.read(crop)

    @cached_property
    def _reader(self) -> LightReader:
        images = (self.face, self.ambient, *self.weights)
        small = np.stack([resized(image, SHAPE).ravel() for image in images])
        return LightReader(small[0], small[1], lambda lights: self._mix(lights) @ small[2:])

    def _mix(self, lights: Array) -> Array:
        """How much of each kernel's image is in the fields under `lights` (k, 2), as (k, c)."""
        kernels = _kernel(np.vstack([lights, (0, 0)]), self.centres)
        return kernels[:-1] - kernels[-1]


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
