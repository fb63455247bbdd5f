"""Frames around a face: maps from the pixels of an 84 x 96 crop to those of an image."""

import cmath
from typing import NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, DLIB_POINTS, LANDMARKS, WIDTH
from morf_dist.core.geometry import scale_of, similarity, turning
from morf_dist.faces.pyramid import CENTRE

_MIRRORED_ORDER = [2, 3, 0, 1, 4, 6, 5, 7, 9, 8]
_CENTRE = complex(*CENTRE)
# With points as complex numbers, any affine map is a z + b conj(z) + c. This fits a, b and c.
_PLACES = (ALL_LANDMARKS - CENTRE) @ (1, 1j)
_AFFINE_FIT = np.kron(
    np.linalg.pinv(np.column_stack([_PLACES, _PLACES.conj(), np.ones(len(_PLACES))])), (1, 1j)
)
_MIDDLE = complex(_PLACES.mean())
# How far the eyes' frame has shrunk, against the head's, at a half profile and near a full one.
_HALF_PROFILE, _PROFILE = 0.75, 0.55


class Frame(NamedTuple):
    """One that is turned and zoomed, but not skewed. Points (x, y) are complex numbers here."""

    centre: complex
    turn: complex
    """Where one crop pixel to the right leads."""

    @property
    def width(self) -> float:
        return WIDTH * abs(self.turn)

    @property
    def matrix(self) -> Array:
        return turning(self.turn, self.centre - self.turn * _CENTRE)

    def at(self, point: complex) -> complex:
        """Where a point of the crop lies in the image."""
        return self.centre + self.turn * (point - _CENTRE)


def placement(centre: complex, width: float, roll: float = 0) -> Frame:
    """The frame `width` pixels wide around `centre`, turned by `roll` radians."""
    return Frame(centre, cmath.rect(width / WIDTH, roll))


def head_frame(landmarks: Array) -> Frame:
    """The frame around `landmarks` (10, 2) that keeps its size as a head turns."""
    even, uneven, shift = (_AFFINE_FIT @ landmarks.ravel()).tolist()
    # Turning shortens one axis only, so the longer one tells the size.
    turn = cmath.rect(abs(even) + abs(uneven), cmath.phase(even))
    middle = even * _MIDDLE + uneven * _MIDDLE.conjugate() + shift
    return Frame(middle - turn * _MIDDLE, turn)


def working_frame(landmarks: Array) -> Array:
    """The map (2, 3) that fits dlib's five of `landmarks` (10, 2).

    In profile those five draw together and it would hold only an eye, so the head's takes over.
    """
    eyes, head = similarity(LANDMARKS, landmarks[DLIB_POINTS]), head_frame(landmarks).matrix
    share = np.interp(scale_of(eyes) / scale_of(head), (_PROFILE, _HALF_PROFILE), (1, 0))
    return eyes + share * (head - eyes)


def mirrored(landmarks: Array, width: int) -> Array:
    """`landmarks` (..., 10, 2) in the mirror image of a picture `width` pixels wide."""
    return (landmarks * (-1, 1) + (width - 1, 0))[..., _MIRRORED_ORDER, :]
