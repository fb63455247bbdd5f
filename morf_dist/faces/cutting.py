"""Cutting a face out of its photo, once its place is known."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, ARCFACE_FRAME, DLIB_FRAME, HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply, compose, resample, resizing, scale_of

# The picture reaches this far beyond each network's frame, as a share of the frame's side.
_MARGIN = 0.04
_CORNERS = np.array([(x, y) for x in (-_MARGIN, 1 + _MARGIN) for y in (-_MARGIN, 1 + _MARGIN)])
# No network takes finer detail than this many pixels for each of the crop's.
FINEST = 1.25


def cut_face(
    image: Array, transform: Array, landmarks: Array | None = None, confidence: float = 1
) -> Face:
    """The face whose crop `transform` maps into `image`.

    `landmarks` (10, 2) are in the image's pixels; by default, where the crop usually has them.
    """
    if landmarks is None:
        landmarks = apply(transform, ALL_LANDMARKS)
    picture, from_photo = _surroundings(image, landmarks, int(scale_of(transform) / FINEST) or 1)
    return Face(
        crop=grey(resample(image, transform, (HEIGHT, WIDTH))),
        transform=transform,
        picture=picture,
        to_picture=compose(from_photo, transform),
        landmarks=apply(cv2.invertAffineTransform(transform), landmarks),
        confidence=confidence,
    )


def grey(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _surroundings(image: Array, landmarks: Array, shrink: int) -> tuple[Array, Array]:
    """The part of `image` that holds every frame, `shrink` times smaller, and the map into it."""
    frames = (DLIB_FRAME, ARCFACE_FRAME)
    corners = np.vstack([apply(f.placement(landmarks), f.side * _CORNERS) for f in frames])
    size = np.array(image.shape[1::-1])
    left, top = np.clip(np.floor(corners.min(axis=0)), 0, size - 1).astype(int)
    right, bottom = np.clip(np.ceil(corners.max(axis=0)), (left + 1, top + 1), size).astype(int)
    part = image[top:bottom, left:right]
    height, width = (max(1, round(side / shrink)) for side in part.shape[:2])
    picture = cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
    shift = np.array([[1, 0, -left], [0, 1, -top]])
    return picture, compose(resizing(part.shape, picture.shape), shift)
