"""Affine maps, as (2, 3) arrays acting on (x, y) pixel centres, and resampling through them.

Single maps are worked out in Python's own numbers, which for six of them is faster than NumPy.
"""

import math

import cv2
import numpy as np

from morf_dist.core.arrays import Array

_AS_COMPLEX = np.array([1, 1j])


def apply(transform: Array, points: Array) -> Array:
    """Where `transform` takes `points` (..., 2)."""
    return points @ transform[:, :2].T + transform[:, 2]


def compose(outer: Array, inner: Array) -> Array:
    """The map that applies `inner`, then `outer`."""
    (a, b, c), (d, e, f) = inner.tolist()
    return np.array(
        [(x * a + y * d, x * b + y * e, x * c + y * f + z) for x, y, z in outer.tolist()]
    )


def similarity(source: Array, target: Array) -> Array:
    """The turn, zoom and shift that takes `source` (N, 2) closest to `target`."""
    start, end = (source @ _AS_COMPLEX).tolist(), (target @ _AS_COMPLEX).tolist()
    middle = sum(start) / len(start)
    moment = sum((old - middle).conjugate() * new for old, new in zip(start, end, strict=True))
    turn = moment / sum(abs(old - middle) ** 2 for old in start)
    return turning(turn, sum(end) / len(end) - turn * middle)


def turning(turn: complex, shift: complex) -> Array:
    """The map that takes a point z, as a complex number, to `turn` * z + `shift`."""
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def resizing(source: tuple[float, ...], target: tuple[float, ...]) -> Array:
    """The map that lays an image of shape `source` over one of shape `target`, edge on edge."""
    x, y = target[1] / source[1], target[0] / source[0]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])


def scale_of(transform: Array) -> float:
    """By how much `transform` enlarges lengths."""
    (a, b, _), (c, d, _) = transform.tolist()
    return abs(a * d - b * c) ** 0.5


def resample(image: Array, transform: Array, shape: tuple[int, int]) -> Array:
    """The picture of `shape` whose pixels `transform` maps into `image`; edges are replicated.

    To shrink, it is cut at a whole multiple of its size and then averaged, so nothing aliases.
    """
    scale = scale_of(transform)
    multiple = max(1, math.ceil(scale - 0.25))
    fine = (shape[0] * multiple, shape[1] * multiple)
    cut = cv2.warpAffine(
        image,
        transform if multiple == 1 else compose(transform, resizing(fine, shape)),
        fine[::-1],
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if scale < 1 else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cut if multiple == 1 else cv2.resize(cut, shape[::-1], interpolation=cv2.INTER_AREA)
