"""`naive`: the MoRF paper's control, which darkens rectangles to suggest a shadow."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.person import Fit
from morf_dist.relighting.relighter import Relighter

_DARKNESS = 0.3
# A light this many degrees off the axis darkens half of the image.
_HALF_DARK = 55


class Naive(Relighter):
    """Darkens the columns and rows that are furthest from the light, more as it grows oblique."""

    default_grid = "paper"

    def fit(self, crops: Array) -> Fit:
        """Of several photos, the most symmetric is taken as the most frontally lit."""
        levels = crops / (crops.mean(axis=(1, 2), keepdims=True) + 1)
        asymmetry = abs(levels - levels[..., ::-1]).sum(axis=(1, 2))
        return Fit(int(np.argmin(asymmetry)), np.empty(0, np.float32))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        dark = np.rint(crop * _DARKNESS).astype(np.uint8)
        images = np.repeat(crop[None], len(lights), axis=0)
        for image, (azimuth, elevation) in zip(images, lights.tolist(), strict=True):
            columns, rows = _far_side(azimuth, WIDTH), _far_side(elevation, HEIGHT)
            image[:, columns] = dark[:, columns]
            image[rows] = dark[rows]
        return images


def _far_side(angle: float, size: int) -> slice:
    count = round(size * min(abs(angle) / _HALF_DARK / 2, 0.8))
    return slice(size - count, size) if angle > 0 else slice(0, count)
