"""Cubic tensor splines: a cubic in the light's direction at each pixel (equations 2 and 7).

The ten coefficients vary over the face as a bicubic B-spline, so a field is stored as its
control points, (10, *LATTICE).
"""

from functools import cache

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import directions

LATTICE = (36, 32)
_POWERS = np.array(
    [(k, m, 3 - k - m) for k in range(3, -1, -1) for m in range(3 - k, -1, -1)], np.int64
)


def tensor_basis(lights: Array) -> Array:
    """S of equation 7, (..., 10)."""
    return np.prod(directions(lights)[..., None, :] ** _POWERS, axis=-1)


def tensor_basis_slopes(lights: Array) -> Array:
    """The derivative of S by azimuth and by elevation, per degree, (..., 2, 10)."""
    step = 1e-4 * np.eye(2)
    around = lights[..., None, :].astype(np.float64)
    return (tensor_basis(around + step) - tensor_basis(around - step)) / 2e-4


def fit_tensors(images: Array, lights: Array) -> Array:
    """Each pixel's coefficients (10, rows, columns) from `images` (n, rows, columns).

    An odd polynomial must go negative where the face is in shadow. There a negative value is
    as good as zero, so each round moves the targets of dark pixels down to the fit.
    """
    basis = tensor_basis(lights)
    solver = np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(10), basis.T).astype(np.float32)
    observed = images.reshape(len(images), -1)
    dark = observed < 0.1 * observed.max(axis=0)
    tensors = solver @ observed
    for _ in range(5):
        fitted = basis.astype(np.float32) @ tensors
        tensors = solver @ np.where(dark & (fitted < 0), fitted, observed)
    return tensors.reshape(10, *images.shape[1:])


def control_points(fields: Array) -> Array:
    """The B-spline nearest to `fields` (..., rows, columns), as (..., *LATTICE)."""
    down, across = map(_b_spline, fields.shape[-2:], LATTICE)
    return np.linalg.pinv(down) @ fields @ np.linalg.pinv(across).T


def evaluate(controls: Array, shape: tuple[int, int]) -> Array:
    """The B-spline of `controls` (..., *LATTICE) at each pixel of an image of `shape`."""
    down, across = map(_b_spline, shape, LATTICE)
    return down @ controls @ across.T


@cache
def _b_spline(pixels: int, knots: int) -> Array:
    """The weight of each knot at each pixel's centre, (pixels, knots)."""
    position = 1 + (np.arange(pixels) + 0.5) / pixels * (knots - 3)
    distance = np.abs(position[:, None] - np.arange(knots))
    weights = np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3
    return (weights / 6).astype(np.float32)
