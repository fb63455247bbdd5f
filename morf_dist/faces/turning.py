"""Search a picture that may lie on its side or upside down, as scans and some cameras leave it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.geometry import apply, resizing
from morf_dist.faces.detection import Detection, detect

# Quarter turns anticlockwise, the commonest first.
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 3: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180}
# Most pictures are upright, so a turned face needs this much more evidence, in log odds.
_UNUSUAL = 1.5
# Only a search for every face, in a known turn or upright, looks at more pixels than this.
_MOST_PIXELS = 26_000_000


def detect_turned(
    grey: Array, narrowest: float, share: float, turn: int | None = None
) -> tuple[int, list[Detection]]:
    """The quarter turns that set `grey` upright, and what `detect` finds then, in `grey`'s pixels.

    Unless the `turn` is given, each is tried until one shows a sure face; else the likeliest wins.
    """
    if turn is not None:
        return turn, _detect_at(grey, turn % 4, narrowest, share, doubt=0)
    shrink = math.ceil((grey.size / _MOST_PIXELS) ** 0.5)
    small = (
        grey if shrink == 1 else cv2.resize(grey, _size(grey, shrink), interpolation=cv2.INTER_AREA)
    )
    tried = []
    for each in (0, *_ROTATIONS):
        searched = small if each or share else grey
        faces = _detect_at(searched, each, narrowest, share, doubt=_UNUSUAL if each else 0)
        if searched is not grey:
            faces = [face.enlarged(resizing(small.shape, grey.shape)) for face in faces]
        tried.append((each, faces))
        if any(face.sure for face in faces):
            break
    return max(tried, key=lambda one: max((face.confidence for face in one[1]), default=0))


def _size(grey: Array, shrink: int) -> tuple[int, int]:
    return max(grey.shape[1] // shrink, 1), max(grey.shape[0] // shrink, 1)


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
