"""Search a picture that may lie on its side or upside down, as scans and some cameras leave it."""

from dataclasses import replace

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.geometry import apply
from morf_dist.faces.detection import Detection, detect

# Quarter turns anticlockwise, the commonest first.
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 3: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180}
# Most pictures are upright, so a turned face needs this much more evidence, in log odds.
_UNUSUAL = 1.5


def detect_turned(
    grey: Array, narrowest: float, share: float, turn: int | None = None
) -> tuple[int, list[Detection]]:
    """The quarter turns that set `grey` upright, and what `detect` finds then, in `grey`'s pixels.

    Unless the `turn` is given, each is tried until one shows a sure face; else the likeliest wins.
    """
    if turn is not None:
        return turn, _detect_at(grey, turn % 4, narrowest, share, doubt=0)
    tried = []
    for each in (0, *_ROTATIONS):
        faces = _detect_at(grey, each, narrowest, share, doubt=_UNUSUAL if each else 0)
        tried.append((each, faces))
        if any(face.sure for face in faces):
            break
    return max(tried, key=lambda one: max((face.confidence for face in one[1]), default=0))


def _detect_at(
    grey: Array, turn: int, narrowest: float, share: float, doubt: float
) -> list[Detection]:
    if turn == 0:
        return detect(grey, narrowest, share, doubt)
    turned = cv2.rotate(grey, _ROTATIONS[turn])
    linear = np.linalg.matrix_power([[0, -1], [1, 0]], turn)
    middle, turned_middle = ((np.array(image.shape[::-1]) - 1) / 2 for image in (grey, turned))
    back = np.column_stack([linear, middle - linear @ turned_middle])
    faces = detect(turned, narrowest, share, doubt)
    return [replace(face, landmarks=apply(back, face.landmarks)) for face in faces]
