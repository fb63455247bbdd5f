"""Distant point lights, as rows of (azimuth, elevation) in degrees.

(0, 0) is at the camera. Positive azimuth lights the left of the image, which is the person's
right, and positive elevation lights from above, as in the Yale face sets.
"""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.settings import Grid

# Lowest and highest (azimuth, elevation). Faces are seldom lit from far below.
_RANGES = {"paper": ((-60, -60), (60, 60)), "wide": ((-115, -45), (115, 75))}


def directions(lights: Array) -> Array:
    """Unit vectors to `lights` (..., 2), with x to the image's right, y up, z to the camera."""
    radians = np.radians(lights)
    sines, cosines = np.sin(radians), np.cos(radians)
    across, ahead = -sines[..., :1] * cosines[..., 1:], cosines[..., :1] * cosines[..., 1:]
    return np.concatenate([across, sines[..., 1:], ahead], axis=-1)


def angles(vectors: Array) -> Array:
    """The lights that `vectors` (..., 3) point to; the inverse of `directions`."""
    x, y, z = vectors[..., :1], vectors[..., 1:2], vectors[..., 2:]
    return np.degrees(np.concatenate([np.arctan2(-x, z), np.arctan2(y, np.hypot(x, z))], axis=-1))


def obliquity(lights: Array) -> Array:
    """Each light's angle from the camera's axis, in degrees."""
    return np.degrees(np.arccos(np.clip(directions(lights)[..., 2], -1, 1)))


def nearest(lights: Array, light: Array) -> Array:
    """The indices of `lights`, from the nearest to `light` to the farthest."""
    return np.argsort(-directions(lights) @ directions(light), kind="stable")


def light_grid(count: int, grid: Grid) -> Array:
    """`count` lights spread evenly over the range of `grid`, in rows of equal elevation."""
    if count == 0:
        return np.empty((0, 2), np.float32)
    (left, low), (right, high) = _RANGES[grid]
    rows = max(1, round(np.sqrt(count * (high - low) / (right - left))))
    lights = [
        (azimuth, elevation)
        for elevation, row in zip(
            _spread(low, high, rows), np.array_split(np.arange(count), rows), strict=True
        )
        for azimuth in _spread(left, right, len(row))
    ]
    return np.array(lights, np.float32)


def _spread(low: float, high: float, count: int) -> Array:
    """The centres of `count` equal cells."""
    return low + (high - low) * (np.arange(count) + 0.5) / count
