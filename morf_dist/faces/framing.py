"""Frames around a face: maps from the pixels of an 84 x 96 crop to those of an image."""

import numpy as np
from numpy.typing import ArrayLike

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, DLIB_POINTS, LANDMARKS, WIDTH
from morf_dist.core.geometry import scale_of, similarity
from morf_dist.faces.pyramid import CENTRE

_MIRRORED_ORDER = [2, 3, 0, 1, 4, 6, 5, 7, 9, 8]
# With points as complex numbers, any affine map is a z + b conj(z) + c. This fits a, b and c.
_PLACES = (ALL_LANDMARKS - CENTRE) @ (1, 1j)
_AFFINE_FIT = np.linalg.pinv(np.column_stack([_PLACES, _PLACES.conj(), np.ones(len(_PLACES))])).T
_MIDDLE = _PLACES.mean()
# How far the eyes' frame has shrunk, against the head's, at a half profile and near a full one.
_HALF_PROFILE, _PROFILE = 0.75, 0.55


def placement(centre: Array, width: ArrayLike, roll: ArrayLike = 0) -> Array:
    """Frames (..., 2, 3) `width` pixels wide around `centre` (..., 2), turned by `roll` radians."""
    return _frame(centre @ (1, 1j), np.multiply(width, np.exp(np.multiply(roll, 1j))) / WIDTH)


def head_frame(landmarks: Array) -> Array:
    """Frames (..., 2, 3) around `landmarks` (..., 10, 2) that keep their size as a head turns."""
    points = landmarks @ (1, 1j)
    fit = points @ _AFFINE_FIT
    even, uneven = fit[..., 0], fit[..., 1]
    # Turning shortens one axis only, so the longer one tells the size.
    turn = (abs(even) + abs(uneven)) * np.exp(1j * np.angle(even))
    return _frame(points.mean(axis=-1) - turn * _MIDDLE, turn)


def working_frame(landmarks: Array) -> Array:
    """The frame that fits dlib's five of `landmarks` (10, 2).

    In profile those five draw together and it would hold only an eye, so the head's takes over.
    """
    eyes, head = similarity(LANDMARKS, landmarks[DLIB_POINTS]), head_frame(landmarks)
    share = np.interp(scale_of(eyes) / scale_of(head), (_PROFILE, _HALF_PROFILE), (1, 0))
    return eyes + share * (head - eyes)


def centres(frames: Array) -> Array:
    """The middle (..., 2) of each of `frames` (..., 2, 3)."""
    return frames[..., :2] @ CENTRE + frames[..., 2]


def widths(frames: Array) -> Array:
    """How many pixels wide each of `frames` (..., 2, 3) is."""
    return WIDTH * np.hypot(frames[..., 0, 0], frames[..., 1, 0])


def mirrored(landmarks: Array, width: int) -> Array:
    """`landmarks` (..., 10, 2) in the mirror image of a picture `width` pixels wide."""
    return (landmarks * (-1, 1) + (width - 1, 0))[..., _MIRRORED_ORDER, :]


def _frame(centre: Array, turn: Array) -> Array:
    columns = np.empty((*np.shape(centre), 3), complex)
    columns[..., 0], columns[..., 1] = turn, 1j * turn
    columns[..., 2] = centre - turn * complex(*CENTRE)
    return columns.view(float).reshape(*columns.shape, 2).swapaxes(-1, -2)
