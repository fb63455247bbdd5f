"""Pictures without an upright face: backgrounds for the training faces, and what to reject."""

import string

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.training.finder.shading import SIZE

_DRAWN_SIZE = 320


class Scenery:
    def __init__(
        self, pictures: list[Array], photos: list[Array], rng: np.random.Generator
    ) -> None:
        """`pictures` hold no faces; `photos` do, so they are used upside down or on their side."""
        self._rng = rng
        self._kinds = [
            [cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
             for picture in pictures
             for zoom in np.array([150, 300, 600, 1000]) / min(picture.shape)],
            [np.ascontiguousarray(turned) for photo in photos for turned in (photo[::-1], photo.T)],
            [draw(rng) for draw in (_shapes, _shapes, _text, _noise) for _ in range(300)],
        ]  # fmt: skip

    def scene(self) -> Array:
        """A random cut, (SIZE, SIZE) float32 from 0 to 255."""
        rng = self._rng
        kind = rng.integers(len(self._kinds))
        picture = self._kinds[kind][rng.integers(len(self._kinds[kind]))]
        zoom = 2 ** rng.uniform(-0.6, 1.2)
        angle = rng.normal(0, 0.1) + (0 if kind == 1 else rng.integers(4) * np.pi / 2)
        cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
        linear = np.array([[cos, -sin], [sin, cos]]) * (rng.choice((-1, 1)), 1)
        centre = rng.uniform(0.1, 0.9, 2) * picture.shape[::-1]
        cut = cv2.warpAffine(
            picture,
            np.column_stack([linear, centre - linear.sum(axis=1) * SIZE / 2]),
            (SIZE, SIZE),
            flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cut.astype(np.float32)


def _noise(rng: np.random.Generator) -> Array:
    """Clouds, grain, gradients or a repeating pattern."""
    size = (_DRAWN_SIZE, _DRAWN_SIZE)
    layers = []
    for cells in 2 ** rng.integers(1, 9, rng.integers(1, 4)):
        coarse = rng.standard_normal((cells, cells))
        if rng.random() < 0.2:
            coarse = np.tile(coarse[: rng.integers(1, 5), : rng.integers(2, 5)], (16, 16))
        layers.append(cv2.resize(coarse, size, interpolation=int(rng.integers(3))))
    return np.clip(128 + rng.uniform(5, 60) * sum(layers), 0, 255).astype(np.uint8)


def _shapes(rng: np.random.Generator) -> Array:
    picture = _noise(rng) // int(rng.integers(1, 9))
    for _ in range(int(2 ** rng.uniform(3, 9))):
        x, y = rng.integers(_DRAWN_SIZE, size=2).tolist()
        width, height = (2 ** rng.uniform(1, 6, 2)).astype(int).tolist()
        shade, line = int(rng.integers(256)), int(rng.choice((-1, -1, 1, 3)))
        if rng.random() < 0.3:
            cv2.rectangle(picture, (x, y), (x + width, y + height), shade, line)
        else:
            axes = (width, height if rng.random() < 0.6 else width)
            cv2.ellipse(
                picture, (x, y), axes, rng.uniform(0, 180), 0, 360, shade, line, cv2.LINE_AA
            )
    return picture


def _text(rng: np.random.Generator) -> Array:
    paper, ink = rng.permutation([rng.integers(140, 256), rng.integers(100)]).tolist()
    picture = np.full((_DRAWN_SIZE, _DRAWN_SIZE), paper, np.uint8)
    scale, font, weight = 2 ** rng.uniform(-1.5, 1.2), int(rng.integers(8)), int(rng.integers(1, 3))
    for row in range(10, _DRAWN_SIZE, int(scale * rng.uniform(25, 50))):
        words = "".join(rng.choice(list(string.printable[:75] + " " * 15), 60))
        cv2.putText(picture, words, (0, row), font, scale, ink, weight, cv2.LINE_AA)
    return picture
