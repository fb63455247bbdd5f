"""Search a grey image for faces, from the largest down: propose places, then refine each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ARCFACE_LANDMARKS, DLIB_POINTS, HEIGHT, LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, scale_of, similarity
from morf_dist.faces.finder_networks import PROPOSER_WIDTH, propose, refine
from morf_dist.faces.pyramid import CENTRE, Pyramid, placement

# Log odds that a guess needs from the proposer, and after each quick look by the refiner.
_PROPOSED = -1.5
_PLAUSIBLE = (-3.0, -1.5)
# What it needs in the end, if it fills the image. A small one had more chances to occur by luck.
_CERTAIN = -0.5
_LUCK = 0.5
# A frame that fits badly has low confidence, so the search goes on in case another fits better.
_SURE = 0.97
_GUESSES_PER_SIZE = 200
# A level of the pyramid answers for faces up to this many times its nominal width.
_REACH = 1.25


@dataclass(frozen=True)
class Detection:
    landmarks: Array
    """In pixels of the image, (10, 2)."""
    confidence: float
    prominence: float
    """The crop's width in pixels, discounted by doubt and by its distance from the middle."""

    @property
    def transform(self) -> Array:
        return similarity(LANDMARKS, self.landmarks[DLIB_POINTS])

    @property
    def width(self) -> float:
        return WIDTH * scale_of(self.transform)

    @property
    def sure(self) -> bool:
        return self.confidence > _SURE

    def lies_within(self, shape: tuple[int, ...]) -> bool:
        corners = apply(
            self.transform, np.array([(x, y) for x in (4, WIDTH - 5) for y in (4, HEIGHT - 5)])
        )
        return bool(((corners >= 0) & (corners < shape[1::-1])).all())

    def covers(self, transform: Array) -> bool:
        apart = apply(transform, CENTRE) - apply(self.transform, CENTRE)
        return bool(np.hypot(*apart) < 0.6 * WIDTH * scale_of(self.transform))


def detect(grey: Array, narrowest: float, share: float, doubt: float) -> list[Detection]:
    """Faces with at least `share` of the greatest prominence, the most prominent first.

    The search ends at crops `narrowest` pixels wide, or as soon as smaller ones cannot count.
    """
    pyramid = Pyramid(grey)
    found: list[Detection] = []
    needed = 0.0
    for width in _widths(grey.shape, narrowest):
        if _REACH * width < needed:
            break
        for guess in _guesses(pyramid, width):
            if _REACH * WIDTH * scale_of(guess) < needed:
                continue
            if any(face.confidence > _SURE and face.covers(guess) for face in found):
                continue
            if face := _verify(pyramid, guess, doubt):
                found = _with(face, found)
                sure = [each.prominence for each in found if each.confidence > _SURE]
                needed = share * max(sure, default=0)
    found.sort(key=lambda face: -face.prominence)
    return found


def detect_whole(grey: Array) -> Detection | None:
    """The face that fills the image, if one does."""
    return _verify(Pyramid(grey), _whole(grey.shape))


def _with(face: Detection, found: list[Detection]) -> list[Detection]:
    """Of two detections in one place, the more confident stays."""
    apart = [other for other in found if not other.covers(face.transform)]
    beaten = any(o.covers(face.transform) and o.confidence >= face.confidence for o in found)
    return found if beaten else [*apart, face]


def _widths(shape: tuple[int, ...], narrowest: float) -> Iterator[float]:
    yield np.inf
    steps = np.floor(2 * np.log2(1.05 * min(shape) / PROPOSER_WIDTH))
    while steps >= 1 and _REACH * (width := PROPOSER_WIDTH * 2 ** (steps / 2)) >= narrowest:
        yield width
        steps -= 1


def _guesses(pyramid: Pyramid, width: float) -> list[Array]:
    if np.isinf(width):
        return [_whole(pyramid.shape)]
    return propose(pyramid, width, _PROPOSED, _GUESSES_PER_SIZE)


def _whole(shape: tuple[int, ...]) -> Array:
    height, width = shape
    return placement(np.array([width - 1, height - 1]) / 2, 0.95 * (width * height) ** 0.5)


def _verify(pyramid: Pyramid, guess: Array, doubt: float = 0) -> Detection | None:
    for needed in _PLAUSIBLE:
        odds, landmarks = refine(pyramid, [guess])
        if odds[0] < needed:
            return None
        guess = similarity(LANDMARKS, landmarks[0])
    odds, landmarks = refine(pyramid, [guess], mirror=True)
    transform = similarity(LANDMARKS, landmarks.mean(axis=0))
    places = max(1, np.prod(pyramid.shape) / (WIDTH * scale_of(transform)) ** 2)
    margin = odds.mean() - doubt - _CERTAIN - _LUCK * np.log(places)
    if margin < 0:
        return None
    confidence = float(1 / (1 + np.exp(-margin)))
    prominence = confidence * _prominence(transform, pyramid.shape)
    return Detection(
        np.vstack([landmarks[0], apply(transform, ARCFACE_LANDMARKS)]), confidence, prominence
    )


def _prominence(transform: Array, shape: tuple[int, ...]) -> float:
    offset = (apply(transform, CENTRE) + 0.5) / shape[::-1] - 0.5
    return float(WIDTH * scale_of(transform) / (1 + 10 * offset @ offset))
