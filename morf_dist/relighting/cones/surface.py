"""From a basis to a surface: integrability, the bas-relief family, and heights (3.2 and 3.3).

A basis holds albedo times normal, (HEIGHT, WIDTH, 3), with x to the right, y up and z to the
camera. Heights are in pixels, towards the camera.
"""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH

_SMOOTHING = 2.0
_STEEPEST = 4.0
# The two mixed derivatives correlate above this for a real face, and below it for noise.
_LEAST_AGREEMENT = 0.68
# The median sideways slope of a face in the working frame.
_FACE_SLOPE = 0.5


def integrable(basis: Array) -> Array:
    """The mixture of the basis's columns that is a surface's, up to a bas-relief transform.

    With b = M e, equal mixed derivatives give a . (e x de/dy) = c . (e x de/dx) at each pixel,
    where a and c are the cross products of M's last row with its first and its second.
    """
    # Whitening keeps the answer from depending on the mixture that came in.
    basis = np.linalg.svd(basis.reshape(-1, 3), full_matrices=False)[0].reshape(basis.shape)
    smooth = cv2.GaussianBlur(basis, (0, 0), _SMOOTHING)
    lengths = np.linalg.norm(smooth, axis=2, keepdims=True)
    smooth = smooth / (lengths + 0.2 * lengths.mean())
    down, across = np.gradient(smooth, axis=(0, 1))
    a, c = _agreeing(*(np.cross(smooth, slope).reshape(-1, 3) for slope in (-down, across)))
    last = np.cross(a, c)
    length = np.linalg.norm(last)
    mixture = np.stack([np.cross(a, last) / length, np.cross(c, last) / length, last])
    return basis @ mixture.T * np.sign(np.median(basis @ last))


def _agreeing(left: Array, right: Array) -> tuple[Array, Array]:
    """The a and c that make `left` @ a and `right` @ c correlate best.

    Plain least squares would rather make both small, and with noise finds a cylinder.
    Reweighting leaves out eyes, nostrils and highlights, which are no smooth surface.
    """
    weights = np.ones((len(left), 1))
    for _ in range(8):
        (left_axes, left_mix), (right_axes, right_mix) = (
            np.linalg.qr(side * weights) for side in (left, right)
        )
        u, correlations, vt = np.linalg.svd(left_axes.T @ right_axes)
        a, c = np.linalg.solve(left_mix, u[:, 0]), np.linalg.solve(right_mix, vt[0])
        errors = (left @ a - right @ c)[:, None] ** 2
        errors /= errors.mean()
        weights = (errors + 4 * np.median(errors) + 1e-6) ** -0.5
    if correlations[0] < _LEAST_AGREEMENT:
        raise Rejected(
            "no surface explains the photos; a cone needs one pose and expression, under lights "
            "that differ both sideways and in height"
        )
    return a / np.linalg.norm(a), c / np.linalg.norm(a)


def face_like(basis: Array) -> Array:
    """The member of the bas-relief family that faces the camera and bulges as a face does."""
    across, up = slopes(basis, np.inf)
    tilt = np.array([np.median(across), np.median(up)])
    convex = np.sign(np.median(across[:, : WIDTH // 2]) - np.median(across[:, WIDTH // 2 :]))
    depth = convex * _FACE_SLOPE / np.median(abs(across - tilt[0]))
    return np.dstack([depth * (basis[..., :2] + tilt * basis[..., 2:]), basis[..., 2]])


def slopes(basis: Array, steepest: float = _STEEPEST) -> tuple[Array, Array]:
    """The surface's rise to the right and upwards."""
    x, y, z = np.moveaxis(basis, 2, 0)
    z = np.maximum(z, np.hypot(x, y) / steepest + 1e-30)
    return -x / z, -y / z


def heights(basis: Array) -> Array:
    """The surface whose slopes are nearest to the basis's: Poisson's equation, solved by DCT."""
    across, up = slopes(basis)
    rightward = np.pad((across[:, 1:] + across[:, :-1]) / 2, ((0, 0), (1, 1)))
    downward = np.pad(-(up[1:] + up[:-1]) / 2, ((1, 1), (0, 0)))
    divergence = np.diff(rightward, axis=1) + np.diff(downward, axis=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(size) / size) - 2 for size in (HEIGHT, WIDTH))
    laplacian = rows[:, None] + columns
    laplacian[0, 0] = np.inf
    return cv2.idct(cv2.dct(divergence) / laplacian)
