"""Shading and cast shadows of made-up heads, to light the training photos with."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.geometry import apply
from morf_dist.core.lights import directions
from morf_dist.faces.pyramid import CENTRE

# Training scenes are this many pixels square, with the working frame in the middle.
SIZE = 112
STEP = 1.75
SCENE_TO_CROP = np.column_stack([STEP * np.eye(2), CENTRE - STEP * (SIZE - 1) / 2])
PIXELS = np.dstack(np.meshgrid(np.arange(SIZE), np.arange(SIZE))).astype(np.float32)

# Bumps on the skull, in crop pixels: distance from the midline, row, width, length, height.
_FEATURES = [
    (23, 24, 13, 7, -7),  # eye sockets
    (13, 25, 5, 6, -3),  # their inner corners
    (24, 24.5, 7, 4, 3.5),  # eyeballs
    (20, 11, 15, 5, 2.5),  # brows
    (29, 47, 11, 11, 4),  # cheeks
    (10, 53, 3.5, 4, 6),  # wings of the nose
    (0, 72, 17, 12, 2.5),  # muzzle
    (0, 72, 12, 2.5, 1.2),  # upper lip
    (0, 77, 15, 1.3, -0.8),  # mouth
    (0, 82, 11, 3, 1.5),  # lower lip
    (0, 102, 14, 8, 3),  # chin
]


def smooth_noise(rng: np.random.Generator, cells: int) -> Array:
    """A scene of noise with about unit spread, which varies over `cells` cells a side."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def random_head(rng: np.random.Generator) -> Array:
    """A height map of the scene, in crop pixels, whose features lie at the frame's landmarks."""
    x, y = np.moveaxis(apply(SCENE_TO_CROP, PIXELS), -1, 0)
    x -= CENTRE[0]
    across = np.abs(x - rng.normal(0, 2)) / (rng.uniform(50, 62) - 0.16 * np.maximum(y - 50, 0))
    along = np.abs(y - 32) / rng.uniform(80, 95)
    inside = np.maximum(1 - across ** rng.uniform(2, 2.8) - along**3, 0)
    height = rng.uniform(42, 62) * np.sqrt(inside)
    mouth = rng.normal(0, 2.5)
    for offset, row, width, length, rise in _FEATURES:
        rows = (y - row - (mouth if row > 60 else rng.normal(0, 0.7))) / length
        width *= rng.uniform(0.85, 1.2)
        pair = sum(np.exp(-0.5 * ((x + side * offset) / width) ** 2) for side in (-1, 1))
        height += rise * rng.uniform(0.4, 1.4) * pair * np.exp(-0.5 * rows**2)
    tip, bridge, base = rng.uniform(12, 22), rng.uniform(0, 5), rng.uniform(46, 52)
    profile = np.interp(y, (10, 22, base, base + 4, 59.5), (0, bridge, tip, 0.85 * tip, 0))
    width = np.interp(y, (22, 50), (rng.uniform(4.5, 7), rng.uniform(6.5, 9.5)))
    height += profile * np.exp(-0.5 * np.abs(x / width) ** 2.4)
    height += 0.5 * smooth_noise(rng, 14) + rng.uniform(0, 0.2) * smooth_noise(rng, 60)
    return cv2.GaussianBlur(height.astype(np.float32), (0, 0), 0.6)


def random_shading(height: Array, rng: np.random.Generator) -> Array:
    """How bright `height` is under a random light, with the light that bounces into shadows."""
    light = directions(np.array([rng.uniform(-130, 130), rng.uniform(-45, 75)]))
    light = (light * (1, -1, 1)).astype(np.float32)
    down, right = np.gradient(height, STEP)
    normals = np.dstack([-right, -down, np.ones_like(height)])
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    halfway = light + np.array([0, 0, 1], np.float32)
    gloss = np.maximum(normals @ (halfway / np.linalg.norm(halfway)), 0) ** rng.uniform(10, 50)
    direct = np.maximum(normals @ light + rng.uniform(0, 0.12), 0) + rng.uniform(0, 0.7) * gloss
    direct *= cv2.GaussianBlur(_reached(height, light), (0, 0), rng.uniform(0.4, 1.3))
    fill = np.maximum(normals @ rng.normal((0, 0, 0.5), 0.5).astype(np.float32), 0) + 0.4
    bounce = cv2.GaussianBlur(direct, (0, 0), rng.uniform(2, 7))
    return direct + rng.uniform(0, 0.12) * bounce + 10 ** rng.uniform(-2, -0.8) * fill


def _reached(height: Array, light: Array) -> Array:
    """1 where the light reaches the surface, and 0 in cast shadow."""
    # Turn the light to the left; a point is then lit if it tops everything before it in its row.
    middle = (SIZE - 1) / 2
    turn = cv2.getRotationMatrix2D(
        (middle, middle), np.degrees(np.arctan2(-light[1], -light[0])), 1
    )
    slope = light[2] / max(np.hypot(light[0], light[1]), 1e-3)
    # A light from behind reaches more of a face than its angle says: it is near, and skin glows.
    slope = max(slope, 0.5 * slope)
    head = np.where(height > 3, height, -200)
    tilted = cv2.warpAffine(head, turn, (SIZE, SIZE), borderValue=-200)
    tilted += slope * STEP * PIXELS[..., 0]
    lit = np.clip(1 + (tilted - np.maximum.accumulate(tilted, axis=1)) / 1.5, 0, 1)
    return cv2.warpAffine(
        lit.astype(np.float32), turn, (SIZE, SIZE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
