"""Affine maps, as (2, 3) arrays acting on (x, y) pixel centres, and resampling through them."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array


def apply(transform: Array, points: Array) -> Array:
    """Where `transform` takes `points` (..., 2)."""
    return points @ transform[:, :2].T + transform[:, 2]


def compose(outer: Array, inner: Array) -> Array:
    """The map that applies `inner`, then `outer`."""
    return np.column_stack([outer[:, :2] @ inner[:, :2], apply(outer, inner[:, 2])])


def similarity(source: Array, target: Array) -> Array:
    """The turn, zoom and shift that takes `source` (N, 2) closest to `target`."""
    start, end = source @ (1, 1j), target @ (1, 1j)
    centred = start - start.mean()
    turn = np.vdot(centred, end) / np.vdot(centred, centred)
    shift = end.mean() - turn * start.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def resizing(source: tuple[int, ...], target: tuple[int, ...]) -> Array:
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
    multiple = max(1, int(np.ceil(scale - 0.25)))
    fine = (shape[0] * multiple, shape[1] * multiple)
    cut = cv2.warpAffine(
        image,
        compose(transform, resizing(fine, shape)),
        fine[::-1],
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if scale < 1 else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(cut, shape[::-1], interpolation=cv2.INTER_AREA)
