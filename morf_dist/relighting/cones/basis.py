"""Estimating B*: photos under unknown lights, factored as max(B s, 0) (section 3.1)."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.relighting.morf.warps import resized

_SATURATED = 254
# A pixel is in shadow below this share of its brightest value in any photo.
_SHADOW = 0.15
# The third singular value over the first; copies of one or two photos stay below this.
_LEAST_VARIETY = 0.012
_ROUNDS = 10
_COARSE = (HEIGHT // 4, WIDTH // 4)


def factor(photos: Array) -> Array:
    """The basis (HEIGHT, WIDTH, 3) of `photos` (n, HEIGHT, WIDTH), up to a 3 x 3 matrix.

    The lights come from alternating least squares on coarse copies, in which a blink or a slight
    movement cannot pass for a third light.
    """
    pixels = coarse(photos)
    mixtures, strengths, _ = np.linalg.svd(pixels, full_matrices=False)
    if strengths[2] <= _LEAST_VARIETY * strengths[0]:
        raise Rejected("the photos are too alike; a cone needs 3 clearly different lights")
    # The power leaves out a coarse pixel if any of those behind it is unusable.
    weights = np.maximum(coarse(usable(photos)) ** 16, 1e-4)
    lights = mixtures[:, :3]
    for _ in range(_ROUNDS):
        basis = weighted_fit(lights, pixels, weights)
        lights = weighted_fit(basis, pixels.T, weights.T)
    return photometric_stereo(photos, lights)


def photometric_stereo(photos: Array, lights: Array) -> Array:
    """Albedo times normal (rows, columns, 3), from photos under the light vectors (n, 3)."""
    pixels, weights = (array.reshape(len(photos), -1) for array in (photos, usable(photos)))
    return weighted_fit(lights, pixels, weights).reshape(*photos.shape[1:], 3)


def usable(photos: Array) -> Array:
    """A weight for each pixel: nearly 0 where it is shadowed or saturated, else 1.

    The small weight settles a pixel that fewer than three photos show well.
    """
    levels = photos / np.maximum(photos.mean(axis=(1, 2), keepdims=True), 1)
    lit = np.where(levels > _SHADOW * levels.max(axis=0), 1, 1e-3)
    return np.where(photos < _SATURATED, lit, 0.03)


def weighted_fit(known: Array, values: Array, weights: Array) -> Array:
    """For each column of `values` (n, m), the x with `known` (n, 3) @ x nearest to it, (m, 3)."""
    products = (known[:, :, None] * known[:, None]).reshape(-1, 9)
    normal = (weights.T @ products).reshape(-1, 3, 3)
    ridge = 1e-9 * np.trace(normal, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    return np.linalg.solve(normal + ridge, ((weights * values).T @ known)[..., None])[..., 0]


def coarse(images: Array) -> Array:
    """Blurred thumbnails as rows, (n, pixels) float64."""
    blurred = (cv2.GaussianBlur(image, (0, 0), 2) for image in images.astype(np.float32))
    return np.stack([resized(image, _COARSE).ravel() for image in blurred], dtype=np.float64)
