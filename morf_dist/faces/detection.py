"""Search a grey image for upright faces, from the largest down: propose places, refine them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.geometry import apply, scale_of
from morf_dist.faces.finder_networks import PROPOSER_WIDTH, propose, refine
from morf_dist.faces.framing import centres, head_frame, placement, widths, working_frame
from morf_dist.faces.pyramid import Pyramid

# Log odds that a guess needs from the proposer, and in the end, if it fills the image.
_PROPOSED = -1.5
_CERTAIN = 0.7
# A small one had more chances to occur by luck, so each rises with the log of their number.
_PROPOSER_LUCK = 0.1
_LUCK = 0.85
# The refiner's log odds level off at about 9, however plain the face, so the bar stops below that.
_HIGHEST_BAR = 5.5
# How far short of certain a guess may fall after each quick look by the refiner.
_PLAUSIBLE = (-4.0, -2.0, -2.0, -1.0, -1.0, -1.0)
# A frame rests once a look moves its corners by less than this share of its width.
_REST = 0.05
# A frame that fits badly has low confidence, so the search goes on in case another fits better.
_SURE = 0.9
# Levels of the pyramid are for faces of this width times a power of the step.
_USUAL_WIDTH, _STEP = 26, 2**0.5
# Two frames are of one face if their centres are within this share of the wider one's width.
_SAME_PLACE = 0.6
_BATCH = 64
_CORNERS = np.array([(x, y, 1) for x in (4, WIDTH - 5) for y in (4, HEIGHT - 5)]).T


@dataclass(frozen=True)
class Detection:
    landmarks: Array
    """In pixels of the image, (10, 2)."""
    confidence: float
    centre: complex
    width: float
    """Both of the head's frame, in pixels."""
    prominence: float
    """The width, discounted by doubt and by the face's distance from the middle."""

    @cached_property
    def transform(self) -> Array:
        return working_frame(self.landmarks)

    @property
    def sure(self) -> bool:
        return self.confidence > _SURE

    def enlarged(self, zoom: Array) -> "Detection":
        """In the larger copy of the image into which `zoom` maps."""
        scale = scale_of(zoom)
        landmarks, centre = apply(zoom, self.landmarks), scale * self.centre
        return Detection(
            landmarks, self.confidence, centre, scale * self.width, scale * self.prominence
        )

    def lies_within(self, shape: tuple[int, ...]) -> bool:
        corners = (self.transform @ _CORNERS).T
        return bool(((corners >= 0) & (corners < shape[1::-1])).all())


def detect(grey: Array, narrowest: float, share: float, doubt: float = 0) -> list[Detection]:
    """The faces, the most prominent first. Each needs `doubt` more log odds than usual.

    The search ends at frames `narrowest` pixels wide, or at `share` of the greatest prominence.
    """
    pyramid = Pyramid(grey)
    found = _Found()
    found.add(_verify(pyramid, _whole(grey.shape), doubt))
    for width in _level_widths(grey.shape):
        if width * _STEP**0.5 < max(narrowest, share * found.greatest_prominence):
            break
        needed = _PROPOSED + _PROPOSER_LUCK * _log_chances(grey.shape, width)
        guesses = propose(pyramid, width, float(needed))
        for start in range(0, len(guesses), _BATCH):
            if len(batch := found.unexplained(guesses[start : start + _BATCH])):
                found.add(_verify(pyramid, batch, doubt))
    return sorted(found.faces, key=lambda face: -face.prominence)


def detect_whole(grey: Array) -> Detection | None:
    """The face that fills the image, if one does."""
    return next(iter(_verify(Pyramid(grey), _whole(grey.shape), doubt=0)), None)


class _Found:
    """The faces so far. Of two in one place, the more confident stays."""

    def __init__(self) -> None:
        self.faces: list[Detection] = []

    @property
    def greatest_prominence(self) -> float:
        return max((face.prominence for face in self.faces if face.sure), default=0)

    def add(self, faces: list[Detection]) -> None:
        for face in faces:
            same = _same_place([face.centre], [face.width], self.faces)[0]
            if all(other.confidence < face.confidence for other in compress(self.faces, same)):
                self.faces = [*compress(self.faces, ~same), face]

    def unexplained(self, guesses: Array) -> Array:
        """The `guesses` that are not of a sure face."""
        if not (sure := [face for face in self.faces if face.sure]):
            return guesses
        return guesses[~_same_place(centres(guesses) @ (1, 1j), widths(guesses), sure).any(axis=1)]


def _same_place(middles: ArrayLike, sizes: ArrayLike, faces: list[Detection]) -> Array:
    apart = abs(np.subtract.outer(middles, [face.centre for face in faces]))
    return apart < _SAME_PLACE * np.maximum.outer(sizes, [face.width for face in faces])


def _level_widths(shape: tuple[int, ...]) -> Iterator[float]:
    steps = math.floor(math.log(1.05 * min(shape) / _USUAL_WIDTH, _STEP))
    while (width := _USUAL_WIDTH * _STEP**steps) >= PROPOSER_WIDTH:
        yield width
        steps -= 1


def _whole(shape: tuple[int, ...]) -> Array:
    height, width = shape
    return placement(np.array([[width - 1, height - 1]]) / 2, 0.95 * (width * height) ** 0.5)


def _verify(pyramid: Pyramid, frames: Array, doubt: float) -> list[Detection]:
    """The faces among `frames`. Quick looks move each frame until it rests; a careful one ends."""
    rested = []
    for least in _PLAUSIBLE:
        margins, landmarks = _look(pyramid, frames, doubt)
        kept = margins > least
        if not kept.any():
            break
        moved = head_frame(landmarks[kept])
        resting = np.abs((moved - frames[kept]) @ _CORNERS).max(axis=(1, 2)) < _REST * widths(moved)
        rested += list(moved[resting])
        if not len(frames := moved[~resting]):
            break
    else:
        rested += list(frames)
    if not rested:
        return []
    margins, landmarks = _look(pyramid, np.array(rested), doubt, mirror=True)
    margins, landmarks = margins[margins > 0], landmarks[margins > 0]
    frames = head_frame(landmarks)
    confidences, middles, sizes = 1 / (1 + np.exp(-margins)), centres(frames), widths(frames)
    offsets = (middles + 0.5) / pyramid.shape[::-1] - 0.5
    prominences = confidences * sizes / (1 + 10 * np.square(offsets).sum(axis=1))
    numbers = (each.tolist() for each in (confidences, middles @ (1, 1j), sizes, prominences))
    return list(map(Detection, landmarks, *numbers))


def _look(
    pyramid: Pyramid, frames: Array, doubt: float, *, mirror: bool = False
) -> tuple[Array, Array]:
    """By how much the log odds of each frame pass what it needs, and its landmarks."""
    odds, landmarks = refine(pyramid, frames, mirror=mirror)
    bar = _CERTAIN + _LUCK * _log_chances(pyramid.shape, widths(frames))
    return odds - np.minimum(bar, _HIGHEST_BAR) - doubt, landmarks


def _log_chances(shape: tuple[int, ...], width: Array | float) -> Array:
    """The log of how many faces of this width would fit into the image."""
    return np.log(np.maximum(1, shape[0] * shape[1] / np.square(width)))
