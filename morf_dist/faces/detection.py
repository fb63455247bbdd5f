"""Search a grey image for upright faces, from the largest down: propose places, refine them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.geometry import apply, scale_of
from morf_dist.faces.finder_networks import PROPOSER_WIDTH, propose, refine
from morf_dist.faces.framing import Frame, head_frame, placement, working_frame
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
_REST = 0.1
# A frame that fits badly has low confidence, so the search goes on in case another fits better.
_SURE = 0.9
# Levels of the pyramid are for faces of this width times a power of the step.
_USUAL_WIDTH, _STEP = 26, 2**0.5
# Two frames are of one face if their centres are within this share of the wider one's width.
_SAME_PLACE = 0.6
_BATCH = 64
_CORNERS = [complex(x, y) for x in (4, WIDTH - 5) for y in (4, HEIGHT - 5)]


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
        corners = apply(self.transform, np.array([(each.real, each.imag) for each in _CORNERS]))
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
        guesses = propose(pyramid, width, needed)
        for start in range(0, len(guesses), _BATCH):
            if batch := found.unexplained(guesses[start : start + _BATCH]):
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
            same = [other for other in self.faces if _same_place(face, other)]
            if all(other.confidence < face.confidence for other in same):
                self.faces = [*(f for f in self.faces if not _same_place(face, f)), face]

    def unexplained(self, guesses: list[Frame]) -> list[Frame]:
        """The `guesses` that are not of a sure face."""
        sure = [face for face in self.faces if face.sure]
        return [guess for guess in guesses if not any(_same_place(guess, face) for face in sure)]


def _same_place(one: Frame | Detection, other: Detection) -> bool:
    return abs(one.centre - other.centre) < _SAME_PLACE * max(one.width, other.width)


def _level_widths(shape: tuple[int, ...]) -> Iterator[float]:
    steps = math.floor(math.log(1.05 * min(shape) / _USUAL_WIDTH, _STEP))
    while (width := _USUAL_WIDTH * _STEP**steps) >= PROPOSER_WIDTH:
        yield width
        steps -= 1


def _whole(shape: tuple[int, ...]) -> list[Frame]:
    height, width = shape
    return [placement(complex(width - 1, height - 1) / 2, 0.95 * (width * height) ** 0.5)]


def _verify(pyramid: Pyramid, frames: list[Frame], doubt: float) -> list[Detection]:
    """The faces among `frames`. Quick looks move each frame until it rests; a careful one ends."""
    rested: list[Frame] = []
    for least in _PLAUSIBLE:
        looks, moving = _look(pyramid, frames, doubt), list[Frame]()
        for frame, (margin, landmarks) in zip(frames, looks, strict=True):
            if margin > least:
                moved = head_frame(landmarks)
                (rested if _rests(frame, moved) else moving).append(moved)
        frames = moving
    looks = _look(pyramid, rested + frames, doubt, mirror=True)
    return [_detection(*look, pyramid.shape) for look in looks if look[0] > 0]


def _rests(before: Frame, after: Frame) -> bool:
    shifts = (after.at(corner) - before.at(corner) for corner in _CORNERS)
    return max(max(abs(shift.real), abs(shift.imag)) for shift in shifts) < _REST * after.width


def _detection(margin: float, landmarks: Array, shape: tuple[int, ...]) -> Detection:
    frame, confidence = head_frame(landmarks), 1 / (1 + math.exp(-margin))
    across, down = (frame.centre.real + 0.5) / shape[1], (frame.centre.imag + 0.5) / shape[0]
    prominence = confidence * frame.width / (1 + 10 * ((across - 0.5) ** 2 + (down - 0.5) ** 2))
    return Detection(landmarks, confidence, frame.centre, frame.width, prominence)


def _look(
    pyramid: Pyramid, frames: Sequence[Frame], doubt: float, *, mirror: bool = False
) -> list[tuple[float, Array]]:
    """By how much the log odds of each frame pass what it needs, and its landmarks."""
    if not frames:
        return []
    bars = (_CERTAIN + _LUCK * _log_chances(pyramid.shape, frame.width) for frame in frames)
    seen = zip(refine(pyramid, frames, mirror=mirror), bars, strict=True)
    return [(odds - min(bar, _HIGHEST_BAR) - doubt, landmarks) for (odds, landmarks), bar in seen]


def _log_chances(shape: tuple[int, ...], width: float) -> float:
    """The log of how many faces of this width would fit into the image."""
    return math.log(max(1, shape[0] * shape[1] / width**2))
