"""How likely a face is to match its person, whatever the network and the light."""

import cv2
import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.face import ARCFACE_POINTS, WIDTH, Face

# Below this, a photo is too poor to enrol.
USABLE = 0.1
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)


def quality(face: Face) -> float:
    """From 0, for a face that nobody could be identified from, to 1."""
    return round(float(np.prod(list(_factors(face).values()))), 3)


def require_usable(face: Face) -> float:
    """The face's quality. Raises `Rejected`, with the reason, if it is too poor to enrol."""
    value = quality(face)
    if value < USABLE:
        factors = _factors(face)
        reason = min(factors, key=factors.__getitem__)
        raise Rejected(f"too poor to identify anyone from: the face is {reason}")
    return value


def _factors(face: Face) -> dict[str, float]:
    left_eye, right_eye, nose = face.landmarks[ARCFACE_POINTS][:3, 0]
    yaw = abs(nose - (left_eye + right_eye) / 2) / max(right_eye - left_eye, 1)
    return {
        "too small": float(np.interp(WIDTH * face.resolution, (12, 40), (0, 1))),
        "blurred": float(np.interp(_sharpness(face), (0.33, 0.45), (0, 1))),
        "turned away": float(np.interp(yaw, (0.3, 1.2), (1, 0))),
    }


def _sharpness(face: Face) -> float:
    """Fine contrast as a share of coarse contrast."""
    log = cv2.LUT(face.crop, _LOG)
    fine, middle, coarse = (cv2.GaussianBlur(log, (0, 0), sigma) for sigma in (1, 2, 4))
    return float(np.abs(fine - middle).mean() / (np.abs(middle - coarse).mean() + 1e-6))
