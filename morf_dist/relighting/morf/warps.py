"""Non-rigid warps of the working frame.

A warp is a field of (x, y) displacements, (rows, columns, 2), in units of working pixels,
whatever the field's own size.
"""

from functools import cache

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.blur import blurred
from morf_dist.core.face import HEIGHT, WIDTH

FULL = (HEIGHT, WIDTH)
HALF = (HEIGHT // 2, WIDTH // 2)
COARSE = (HEIGHT // 6, WIDTH // 6)


def resized(image: Array, shape: tuple[int, ...]) -> Array:
    shrinks = shape[0] < image.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image.astype(np.float32), (shape[1], shape[0]), interpolation=method)


@cache
def pixel_grid(shape: tuple[int, ...]) -> Array:
    """Each pixel's own (x, y), (rows, columns, 2)."""
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), -1).astype(np.float32)


def positions(warp: Array, shape: tuple[int, ...]) -> Array:
    """Where `warp` sends each pixel of an image of `shape`, in that image's pixels."""
    return pixel_grid(shape[:2]) + resized(warp, shape) * np.float32(shape[0] / HEIGHT)


def sample(image: Array, where: Array) -> Array:
    return cv2.remap(image, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def warped(image: Array, warp: Array) -> Array:
    """The image whose pixel x is `image` at x + warp(x)."""
    return sample(image.astype(np.float32), positions(warp, image.shape))


def inverse(warp: Array) -> Array:
    """The warp that undoes `warp`, by fixed-point iteration."""
    back = -warp
    for _ in range(4):
        back = -warped(warp, back)
    return back


def optical_flow(reference: Array, image: Array, rough: bool = False) -> Array:
    """The warp that makes `image` look like `reference`; both are `contrast` images."""
    preset = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST if rough else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
    flow = cv2.DISOpticalFlow.create(preset)
    flow.setFinestScale(0)
    flow.setVariationalRefinementAlpha(40)
    first, second = (cv2.convertScaleAbs(np.maximum(i * 50 + 128, 0)) for i in (reference, image))
    field = flow.calc(first, second, None)  # type: ignore[call-overload]
    scale = HEIGHT / len(reference)
    return blurred(field, 2 / scale) * np.float32(scale)


def contrast(image: Array) -> Array:
    """`image` at half size with its lighting mostly removed, in units of its local contrast."""
    log = np.log(resized(image, HALF) + np.float32(0.06 * image.mean() + 1))
    detail = log - blurred(log, 3.5)
    return detail / np.sqrt(blurred(detail * detail, 7) + np.float32(1e-3))
