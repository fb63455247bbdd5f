"""Follow faces from frame to frame, by where they head and how they look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply
from morf_dist.faces.pyramid import CENTRE

# Seconds for which a hidden face is waited for, and for which its looks may change meanwhile.
LINGER, BLINK = 2.0, 0.5
# How far a face may turn up from where it was heading, in its own widths: at once, and per second.
_REACH, _REACH_PER_SECOND = 0.75, 3.0
_GROWTH = 1.6
# The correlation of two sightings under which they may be of two people.
ALIKE = 0.7


@dataclass(frozen=True)
class _Glimpse:
    time: float
    centre: Array
    width: float
    pattern: Array

    @classmethod
    def of(cls, face: Face, time: float) -> "_Glimpse":
        small = cv2.resize(face.crop, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_AREA)
        # Not normalised locally, which would make the noise in shadows count as much as features.
        fine, coarse = (cv2.GaussianBlur(small.astype(np.float32), (0, 0), s) for s in (0.7, 2))
        pattern = (fine - coarse).ravel()
        pattern /= np.linalg.norm(pattern) + 1e-6
        return cls(time, apply(face.transform, CENTRE), WIDTH * face.resolution, pattern)


@dataclass(eq=False)
class Trail:
    """A face's path through the picture. It may stray onto another person."""

    last: _Glimpse
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    hidden: bool = False
    changed: bool = False
    """Whether the face looks unlike its last sighting, as it does after a cut."""

    def mismatch(self, seen: _Glimpse) -> float:
        """How badly `seen` continues this trail; infinite if it cannot."""
        gap = seen.time - self.last.time
        expected = self.last.centre + self.velocity * min(gap, BLINK)
        distance = np.hypot(*(seen.centre - expected)) / self.last.width
        astray = distance / (_REACH + _REACH_PER_SECOND * gap)
        likeness = float(seen.pattern @ self.last.pattern)
        resized = not 1 / _GROWTH < seen.width / self.last.width < _GROWTH
        if astray > 1 or resized or (self.hidden and gap > BLINK and likeness < ALIKE):
            return np.inf
        return float(astray / 2 - likeness)

    def extend(self, seen: _Glimpse) -> None:
        self.changed = bool(seen.pattern @ self.last.pattern < ALIKE)
        # Smoothed over a fifth of a second, since frames may come with no time between them.
        gap = seen.time - self.last.time
        surprise = seen.centre - self.last.centre - self.velocity * gap
        self.velocity = 0 * surprise if self.changed else self.velocity + surprise / (gap + 0.2)
        self.last = seen


class Tracker:
    def __init__(self) -> None:
        self._trails: list[Trail] = []

    def follow(self, faces: Sequence[Face], time: float) -> list[Trail]:
        """The trail of each face in the next frame."""
        glimpses = [_Glimpse.of(face, time) for face in faces]
        trails = [t for t in self._trails if not t.hidden or time - t.last.time <= LINGER]
        pairs = [
            (mismatch, at, trail)
            for (at, seen), trail in product(enumerate(glimpses), trails)
            if (mismatch := trail.mismatch(seen)) < np.inf
        ]
        for trail in trails:
            trail.hidden = True
        continued: dict[int, Trail] = {}
        for _, at, trail in sorted(pairs, key=lambda pair: pair[0]):
            if trail.hidden and at not in continued:
                trail.extend(glimpses[at])
                trail.hidden, continued[at] = False, trail
        found = [continued.get(at) or Trail(seen) for at, seen in enumerate(glimpses)]
        self._trails = found + [trail for trail in trails if trail.hidden]
        return found
