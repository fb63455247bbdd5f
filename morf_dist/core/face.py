"""A face: its working crop, its landmarks, and a loose picture for networks to cut from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.geometry import apply, resample, scale_of, similarity

HEIGHT, WIDTH = 96, 84

# Where the working frame puts dlib's five landmarks, as (x, y): the outer and inner corner
# of the eye on the image's right, the same for the other eye, and the base of the nose.
LANDMARKS = np.array(
    [(75.6, 24.2), (55.7, 24.8), (7.4, 24.2), (27.3, 24.8), (41.5, 58.4)], np.float32
)
# Where ArcFace's five lie in it on average: the eye on the image's left, the other eye, the tip
# of the nose, and the left and right corner of the mouth.
ARCFACE_LANDMARKS = np.array(
    [(17.2, 24.5), (65.8, 24.5), (41.5, 51.7), (19.7, 76.1), (63.3, 76.1)], np.float32
)
ALL_LANDMARKS = np.vstack([LANDMARKS, ARCFACE_LANDMARKS])
DLIB_POINTS, ARCFACE_POINTS = slice(0, 5), slice(5, 10)


class InputFrame(NamedTuple):
    """A square picture in which some of a face's landmarks have fixed places."""

    side: int
    points: slice
    places: Array
    inner_face: tuple[int, ...]
    """Left, top, right and bottom of the part from the brows to the chin."""

    def resized(self, side: int) -> "InputFrame":
        zoom = side / self.side
        inner_face = tuple(round(edge * zoom) for edge in self.inner_face)
        return InputFrame(side, self.points, self.places * zoom, inner_face)

    def placement(self, landmarks: Array) -> Array:
        """The map from this frame to the picture in which `landmarks` (10, 2) are given."""
        return similarity(self.places, landmarks[self.points])


DLIB_FRAME = InputFrame(
    150,
    DLIB_POINTS,
    np.array(
        [(110.957, 46.35), (89.606, 47.897), (37.058, 46.373), (58.409, 47.906), (74.011, 87.78)]
    ),
    (30, 30, 120, 120),
)
ARCFACE_FRAME = InputFrame(
    112,
    ARCFACE_POINTS,
    np.array([(38.29, 51.7), (73.53, 51.5), (56.03, 71.74), (41.55, 92.37), (70.73, 92.2)]),
    (26, 40, 87, 101),
)
_CHIP_SAMPLES = np.mgrid[2 : DLIB_FRAME.side : 5, 2 : DLIB_FRAME.side : 5].reshape(2, -1).T


@dataclass(frozen=True)
class Face:
    crop: Array
    """Grey working image, (HEIGHT, WIDTH) uint8."""
    transform: Array
    """Affine map from crop pixels to pixels of the photo, (2, 3)."""
    picture: Array
    """The part of the photo around the head, uint8; RGB, or grey if the photo is."""
    to_picture: Array
    """Affine map from crop pixels to pixels of `picture`."""
    landmarks: Array
    """dlib's five and then ArcFace's five, in crop pixels, (10, 2)."""
    confidence: float = 1.0
    """How sure the finder is that this is a face, from 0 to 1."""

    def cut(self, frame: InputFrame) -> Array:
        """The face as a network takes it, RGB (side, side, 3) uint8."""
        view = resample(self.picture, self._placement(frame), (frame.side, frame.side))
        return cv2.cvtColor(view, cv2.COLOR_GRAY2RGB) if view.ndim == 2 else view

    @property
    def chip(self) -> Array:
        """The face in dlib's frame, for plug-ins."""
        return self.cut(DLIB_FRAME)

    @cached_property
    def cut_off(self) -> float:
        """The share of `chip` that lies beyond the photo's edge, as it does in a tight crop."""
        samples = apply(self._placement(DLIB_FRAME), _CHIP_SAMPLES) + 0.5
        return float(((samples < 0) | (samples > self.picture.shape[1::-1])).any(axis=1).mean())

    @property
    def resolution(self) -> float:
        """Photo pixels per crop pixel; under 1, the crop is an enlargement."""
        return scale_of(self.transform)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the crop in the photo; it may pass the photo's edge."""
        corners = np.array([(x, y) for x in (0, WIDTH - 1) for y in (0, HEIGHT - 1)])
        points = apply(self.transform, corners)
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        return round(left), round(top), round(right), round(bottom)

    def _placement(self, frame: InputFrame) -> Array:
        return frame.placement(apply(self.to_picture, self.landmarks))
