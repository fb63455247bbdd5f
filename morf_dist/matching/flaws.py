"""Flaws of a photo that make strangers look alike when both of their photos have them."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.blur import blurred

# Rows and columns of the working crop.
_EYES = np.s_[17:32, 6:29], np.s_[17:32, 55:78]
_BROW_TO_NOSE, _CHEEKS, _MOUTH = np.s_[12:36, 6:78], np.s_[40:56, 8:76], np.s_[64:88, 18:66]


class Flaws(NamedTuple):
    """Each goes from 0, which most photos have, to 1."""

    harshness: float
    coarseness: float
    blur: float
    """Whether from the lens, from motion or from enlarging a small face."""
    noise: float
    covered_eyes: float
    covered_mouth: float

    @classmethod
    def of(cls, crop: Array, resolution: float) -> "Flaws":
        """Judged from the working crop and its resolution, which every gallery keeps."""
        image = crop.astype(np.float32)
        fine, medium, coarse = (blurred(image, sigma) for sigma in (0.8, 1.6, 3.2))
        grain = _ratio(cv2.norm(image, fine, cv2.NORM_L1), cv2.norm(medium, coarse, cv2.NORM_L1))
        eyes = max(_level(crop[eye], 0.75) for eye in _EYES)
        eye_shadow = _ratio(_level(crop[_CHEEKS], 0.5) + 8, eyes + 8)
        detail = cv2.absdiff(fine, coarse)
        flatness = _ratio(cv2.mean(detail[_BROW_TO_NOSE])[0], cv2.mean(detail[_MOUTH])[0])
        return cls(
            harshness(crop),
            coarseness(resolution),
            _ramp(-grain, 1.25, 1.7),
            _ramp(grain, -0.55, 0.3),
            _ramp(eye_shadow, 0.45, 1),
            _ramp(flatness, 0.8, 1.6),
        )


def harshness(crop: Array) -> float:
    """0 in even light, 1 if a quarter of the face is in deep shadow."""
    levels = _sorted(crop[::2, ::2])
    shadow, highlight = int(levels[len(levels) // 4]), int(levels[-len(levels) // 20])
    # A ratio ignores exposure, until the face is so dark that the constants outweigh it.
    return _ramp(math.log((highlight + 8) / (shadow + 1)), 0.95, 1.8)


def coarseness(resolution: float) -> float:
    """0 if the photo has all the detail that the matchers use, 1 for a face 30 pixels wide."""
    return _ramp(resolution, 0.75, 0.36)


def _ratio(top: float, bottom: float) -> float:
    return math.log((top + 0.1) / (bottom + 0.1))


def _level(part: Array, share: float) -> int:
    return int(_sorted(part)[int(share * part.size)])


def _sorted(part: Array) -> Array:
    return np.sort(part, axis=None, kind="stable")  # For bytes, that is a radix sort.


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
