"""Poor copies of a photo: what makes different people look alike to a matcher.

Each takes an image, its face and a random generator, and returns another image.
"""

from collections.abc import Callable

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply, compose, resample
from morf_dist.faces.cutting import grey

Degradation = Callable[[Array, Face, np.random.Generator], Array]


def colourless(image: Array, face: Face, random: np.random.Generator) -> Array:
    return grey(image)


def tiny(image: Array, face: Face, random: np.random.Generator) -> Array:
    return _shrunk(image, random.uniform(22, 50) / (WIDTH * face.resolution))


def tight(image: Array, face: Face, random: np.random.Generator) -> Array:
    """Cut close around the features, and mostly small too."""
    side, top, bottom = random.uniform((-6, -6, -6), (5, 14, 10))
    frame = compose(face.transform, np.array([[1, 0, side], [0, 1, top]]))
    crop = resample(image, frame, (round(HEIGHT - top - bottom), round(WIDTH - 2 * side)))
    return _shrunk(crop, random.choice([30, 32, 36, 48, 64, WIDTH]) / crop.shape[1])


def noisy(image: Array, face: Face, random: np.random.Generator) -> Array:
    small = _shrunk(image, random.uniform(0.7, 1.5) / face.resolution)
    noise = np.random.default_rng(int(small.sum())).normal(0, random.uniform(8, 35), small.shape)
    return np.clip(small + noise, 0, 255).astype(np.uint8)


def blurred(image: Array, face: Face, random: np.random.Generator) -> Array:
    return cv2.GaussianBlur(image, (0, 0), random.uniform(1.2, 3.5) * face.resolution)


def in_sunglasses(image: Array, face: Face, random: np.random.Generator) -> Array:
    covered, shade = image.copy(), (int(random.integers(45)),) * 3
    eyes, size = face.landmarks[5:7], random.uniform((15, 9), (21, 15))
    angles = np.linspace(0, 2 * np.pi, 32)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    lens = np.sign(circle) * np.abs(circle) ** random.uniform(0.3, 1) * size
    bridge = np.vstack([eyes - (0, 4), eyes[::-1] - (0, 1)])
    for outline in (eyes[0] + lens, eyes[1] + lens, bridge):
        cv2.fillPoly(covered, [_pixels(face, outline)], shade, cv2.LINE_AA)
    return covered


def masked(image: Array, face: Face, random: np.random.Generator) -> Array:
    top = random.uniform(40, 58)
    half = np.array([(8, top), (46, top + 8), (42, 88), (16, 108)])
    outline = np.vstack([half, half[::-1] * (-1, 1)]) + face.landmarks[7] * (1, 0)
    colour = np.clip(random.uniform(10, 240) + random.normal(0, 20, 3), 0, 255).tolist()
    return cv2.fillPoly(image.copy(), [_pixels(face, outline)], colour, cv2.LINE_AA)


DEGRADATIONS: tuple[Degradation, ...] = (
    colourless,
    tiny,
    tight,
    noisy,
    blurred,
    in_sunglasses,
    masked,
)


def degraded(image: Array, face: Face, source: int) -> Array:
    """Copies with one `source` are spoiled alike, as one camera's photos are. Half are grey."""
    random, kind = np.random.default_rng(source), DEGRADATIONS[source % len(DEGRADATIONS)]
    return kind(grey(image) if random.random() < 0.5 else image, face, random)


def _shrunk(image: Array, zoom: float) -> Array:
    zoom = min(zoom, 1)
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def _pixels(face: Face, points: Array) -> Array:
    return np.rint(apply(face.transform, points)).astype(np.int32)
