"""How likely a face is to match its person, whatever the face network and the light.

A small network of its own predicts how much of a person's likeness the crop keeps, and whether
it is a photograph at all. The landmarks tell how far the head is turned.
"""

from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import ARCFACE_POINTS, WIDTH, Face
from morf_dist.core.onnx_runtime import session
from morf_dist.faces.pyramid import PATCH_SIZE, normalise

USABLE = 0.15
"""The least quality that a photo needs to be enrolled."""
FLAWS = ("blurred", "noisy", "covered")

# The likeness at which every other search fails, and the change that multiplies the odds by e.
_EVEN_LIKENESS, _LIKENESS_SCALE = 0.5, 0.09
# Quality falls from all to nothing between these turns of the head; see `_turn`.
_HALF_PROFILE, _PROFILE = 0.18, 0.47
# A crop with fewer pixels across than this is blurred for that reason.
_SMALL = 24
_UNREAL = "not like a real face"


def quality(face: Face) -> float:
    """From 0, for a face that nobody could be identified from, to 1."""
    return _product(_factors(face))


def require_usable(face: Face) -> float:
    """The face's quality. Raises `Rejected`, with the reason, if it is too poor to enrol."""
    factors = _factors(face)
    if (value := _product(factors)) < USABLE:
        # A drawing has no likeness either, and that would be the less helpful thing to say.
        reason = _UNREAL if factors[_UNREAL] < 0.5 else min(factors, key=factors.__getitem__)
        raise Rejected(f"too poor to identify anyone from: the face is {reason}")
    return value


def network_input(crop: Array) -> Array:
    """The local contrast of a crop, which depends little on light and skin tone."""
    return normalise(cv2.resize(crop, (PATCH_SIZE, PATCH_SIZE), interpolation=cv2.INTER_AREA))


def _factors(face: Face) -> dict[str, float]:
    """What is left of the quality after each thing that may be wrong with the face."""
    outputs = _session().run(None, {"images": network_input(face.crop)[None, None]})[0][0]
    likeness, real = outputs[:2].tolist()
    flaw = "too small" if WIDTH * face.resolution < _SMALL else FLAWS[outputs[2:].argmax()]
    return {
        _UNREAL: _chance(real),
        "turned away": float(np.interp(_turn(face), (_HALF_PROFILE, _PROFILE), (1, 0))),
        flaw: _chance((likeness - _EVEN_LIKENESS) / _LIKENESS_SCALE),
    }


def _turn(face: Face) -> float:
    """1 less the eyes' distance from each other, as a share of their distance from the mouth."""
    left_eye, right_eye, _, left, right = (face.landmarks[ARCFACE_POINTS] @ (1, 1j)).tolist()
    return 1 - 2 * abs(right_eye - left_eye) / max(abs(left + right - left_eye - right_eye), 1e-6)


def _chance(log_odds: float) -> float:
    return float(0.5 + 0.5 * np.tanh(log_odds / 2))


def _product(factors: dict[str, float]) -> float:
    return round(float(np.prod(list(factors.values()))), 3)


@cache
def _session() -> Any:
    return session(files("morf_dist").joinpath("assets", "face_quality.onnx").read_bytes())
