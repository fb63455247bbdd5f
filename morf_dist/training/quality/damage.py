"""Ways to spoil a photo of a face, each from slightly to beyond recognition."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from morf_dist.core.arrays import Array
from morf_dist.core.face import ARCFACE_POINTS, HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply


def defocused(photo: Array, face: Face, rng: Generator) -> Array:
    return cv2.GaussianBlur(photo, (0, 0), face.resolution * 2 ** rng.uniform(-0.3, 3))


def shaken(photo: Array, face: Face, rng: Generator) -> Array:
    reach = max(1, round(face.resolution * 2 ** rng.uniform(1.5, 4)))
    angle = rng.uniform(0, np.pi)
    step = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    streak = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(streak, (reach - step).tolist(), (reach + step).tolist(), 1)
    return cv2.filter2D(photo, -1, streak / streak.sum())


def shrunk(photo: Array, face: Face, rng: Generator) -> Array:
    """With few pixels, perhaps compressed, and enlarged again."""
    zoom = min(1, 2 ** rng.uniform(3, 5.8) / (WIDTH * face.resolution))
    small = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 90))))
        small = np.asarray(cv2.imdecode(jpeg[1], cv2.IMREAD_UNCHANGED))
    blocky = rng.random() < 0.2
    return cv2.resize(
        small, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST if blocky else cv2.INTER_CUBIC
    )


def noisy(photo: Array, face: Face, rng: Generator) -> Array:
    """The noise is in proportion to the face's brightness, so that it spares no skin tone."""
    height, width = (np.array(photo.shape[:2]) / rng.uniform(1, 2)).astype(int)
    grain = cv2.resize(rng.standard_normal((height, width), np.float32), photo.shape[1::-1])
    strength = face.crop.mean() * face.resolution * 2 ** rng.uniform(-4, -0.5)
    return (photo + strength * grain[..., None]).clip(0, 255).astype(np.uint8)


def covered(photo: Array, face: Face, rng: Generator) -> Array:
    """By dark glasses, a mask, both, or anything in front."""
    left_eye, right_eye, nose = face.landmarks[ARCFACE_POINTS][:3]
    glasses = [_oval(eye, rng.uniform((15, 9), (23, 17))) for eye in (left_eye, right_eye)]
    top = nose[1] + rng.uniform(-16, 8)
    mask = [np.array([(-8, top + 6), (nose[0], top), (92, top + 6), (78, 112), (6, 112)])]
    middle, size = rng.uniform(0, (WIDTH, HEIGHT)), rng.uniform(10, 50, 2)
    block = middle + size * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    choices = [glasses, mask, glasses + mask, [block], [block], [_oval(middle, 1.2 * size)]]
    cover: Array = np.zeros(photo.shape[:2], np.float32)
    for outline in choices[rng.integers(len(choices))]:
        cv2.fillPoly(cover, [np.rint(apply(face.transform, outline)).astype(np.int32)], 1)
    cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, 1.5))
    return cv2.blendLinear(_material(photo, rng), photo, cover, 1 - cover)


def _oval(middle: Array, radii: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, 24)
    return middle + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def _material(photo: Array, rng: Generator) -> Array:
    """A plain colour, a mottled one, or the photo's own corner."""
    size, kind = photo.shape[1::-1], rng.integers(3)
    if kind == 0:
        return cv2.resize(photo[: size[1] // 3, : size[0] // 3], size)
    cells = int(rng.integers(4, 60))
    mottle = rng.normal(1, rng.uniform(0, 0.3) * (kind == 1), (cells, cells, 1))
    colour = rng.uniform(0, 16) ** 2 * rng.uniform(0.75, 1, 3)
    return cv2.resize((mottle * colour).clip(0, 255).astype(np.uint8), size)


Damage = Callable[[Array, Face, Generator], Array]
# Each takes an RGB photo and its face, and stands with the flaw that it causes.
DAMAGES: list[tuple[str, Damage]] = [
    ("blurred", defocused),
    ("blurred", shaken),
    ("blurred", shrunk),
    ("noisy", noisy),
    ("covered", covered),
    ("covered", covered),
]
