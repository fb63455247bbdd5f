"""Boxes and names on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from morf_dist.core.arrays import Array

Label = tuple[tuple[int, int, int, int], str | None]
"""A face's box, and its name or None."""

# Blue and orange, which colour-blind people can tell apart too.
NAMED, UNKNOWN = (0, 102, 204), (200, 80, 0)
# A picture whose longer side is shorter than this is enlarged, or no name could be read on it.
_SMALLEST_SIDE = 160
_SMALLEST_LETTERS = 12


def labelled(image: Array, labels: Sequence[Label]) -> Array:
    """An RGB copy of the grey or RGB `image`, with each box drawn and its name beneath it."""
    zoom = -(-_SMALLEST_SIDE // max(image.shape[:2]))
    picture = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    height, width = picture.shape[:2]
    tags = []
    for box, name in labels:
        corners = np.clip(zoom * np.reshape(box, (2, 2)), 0, (width - 1, height - 1))
        (left, top), (right, bottom) = corners.tolist()
        size, colour = max(_SMALLEST_LETTERS, (right - left) // 6), NAMED if name else UNKNOWN
        cv2.rectangle(picture, (left, top), (right, bottom), colour, max(2, size // 8))
        tag = _tag(name or "unknown", size, colour, picture.shape)
        tags.append((tag, (left + right - tag.shape[1]) // 2, bottom))
    # After all the boxes, so that none crosses a name.
    for tag, left, top in tags:
        left, top = np.clip((left, top), 0, (width - tag.shape[1], height - len(tag))).tolist()
        picture[top : top + len(tag), left : left + tag.shape[1]] = tag
    return picture


def _tag(text: str, size: int, colour: tuple[int, int, int], room: tuple[int, ...]) -> Array:
    """White `text` on `colour`, shrunk if a picture of the shape `room` could not hold it."""
    from morf_dist.search.annotation.lettering import lettering

    ink = np.pad(lettering(text, size), size // 4)
    if (excess := max(np.divide(ink.shape, room[:2]))) > 1:
        height, width = (max(1, int(side / excess)) for side in ink.shape)
        ink = cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA)
    shades = np.linspace(colour, 255, 256).round().astype(np.uint8)
    return shades[ink]
