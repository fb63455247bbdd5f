"""Random cartoon faces."""

import cv2
import numpy as np
from numpy.random import Generator

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.faces.cutting import cut_face

# The canvas has this many pixels for each of the crop's, and this margin around the crop.
_ZOOM, _MARGIN = 2, 40


def drawn_face(rng: Generator) -> Face:
    """Flat or softly shaded shapes and lines, roughly where a face has its features."""
    canvas = np.full((_ZOOM * (96 + 2 * _MARGIN),) * 2, rng.uniform(0, 255), np.uint8)
    skin, ink, hair = rng.uniform(70, 255), rng.uniform(0, 60), rng.uniform(0, 200)
    pen = int(rng.integers(2, 9))

    def oval(
        x: float, y: float, radii: Array, tone: float, line: int = -1, arc: Array | None = None
    ) -> None:
        """`x` is from the middle of the face. Filled, unless a `line` width is given."""
        middle = np.rint(_ZOOM * (np.array([41.5 + x, y]) + _MARGIN)).astype(int).tolist()
        axes = np.rint(_ZOOM * radii).astype(int).tolist()
        start, end = (0, 360) if arc is None else arc
        cv2.ellipse(canvas, middle, axes, 0, start, end, tone, line, cv2.LINE_AA)

    def maybe(chance: float) -> bool:
        return bool(rng.random() < chance)

    head = rng.uniform((44, 55), (70, 80))
    if maybe(0.6):
        oval(0, 20, head + rng.uniform(2, 12, 2), hair)
    oval(0, 42, head, skin)
    if outlined := maybe(0.6):
        oval(0, 42, head, ink, pen)
    if maybe(0.4):
        oval(rng.normal(0, 12), -20, rng.uniform((35, 15), (60, 32)), hair)
    apart, eye, gaze = rng.uniform(19, 28), rng.uniform((5, 3), (16, 14)), rng.normal(0, 1.5)
    whites, brows, cheeks, glint = maybe(0.65), maybe(0.7), maybe(0.2), maybe(0.4)
    pupil = np.full(2, eye.min() * rng.uniform(0.4, 0.95)) if whites else 0.5 * eye + 2
    brow, lift = rng.uniform((8, 0), (16, 7)), eye[1] + rng.uniform(3, 10)
    for x in -apart, apart:
        if whites:
            oval(x, 24.5, eye, 250)
            if outlined:
                oval(x, 24.5, eye, ink, pen // 2)
        oval(x + gaze, 24.5, pupil, ink)
        if glint:
            oval(x + gaze - 1, 23, pupil / 3, 255)
        if brows:
            oval(x, 24.5 - lift, brow, min(hair, skin / 2), pen + 1, np.array([190, 350]))
        if cheeks:
            oval(1.3 * x, 52, np.array([9, 7]), 0.85 * skin)
    nose = rng.uniform((3, 2), (11, 12))
    if maybe(0.45):
        oval(
            0, 50, nose, rng.uniform(ink, 0.8 * skin), pen // 2, rng.uniform((-90, 120), (30, 260))
        )
    elif maybe(0.7):
        oval(0, 50, nose, skin * rng.uniform(0.4, 0.9))
    mouth, row = rng.uniform((10, 1), (30, 15)), rng.uniform(66, 78)
    arc = np.array([(0, 180), (0, 180), (0, 360), (180, 360)][rng.integers(4)])
    oval(0, row, mouth, rng.uniform(0, 0.6 * skin), pen if maybe(0.5) else -1, arc)
    if maybe(0.25):
        oval(0, row + 1, mouth * (0.8, 0.4), 250, -1, arc)
    shading = rng.normal(1, rng.uniform(0, 0.12) * maybe(0.5), (4, 4))
    soft = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 2.2))
    shaded = soft * cv2.resize(shading, canvas.shape, interpolation=cv2.INTER_CUBIC)
    placed = np.column_stack([np.eye(2) * rng.normal(1, 0.06), rng.normal(_MARGIN, 2.5, 2)])
    return cut_face(shaded.clip(0, 255).astype(np.uint8), _ZOOM * placed)
