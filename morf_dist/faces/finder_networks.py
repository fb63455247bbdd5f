"""The face finder's two small networks, and what their outputs mean."""

from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, scale_of
from morf_dist.core.onnx_runtime import session
from morf_dist.faces.pyramid import Pyramid, placement

# The proposer looks for crops about this many pixels wide, once in each square of STRIDE pixels.
PROPOSER_WIDTH = 17
STRIDE = 4
# The refiner gives each landmark's offset from its place in the frame, in these many crop pixels.
OFFSET_UNIT = 8
MIRRORED_ORDER = [2, 3, 0, 1, 4]


def propose(pyramid: Pyramid, width: float, threshold: float, limit: int) -> list[Array]:
    """Transforms of up to `limit` likely faces about `width` pixels wide, the likeliest first."""
    level, to_image = pyramid.level(width / PROPOSER_WIDTH)
    if min(level.shape) < 2 * STRIDE:
        return []
    maps = _run("proposer", level[None])[0]
    odds = maps[0]
    rows, columns = np.nonzero((odds > threshold) & (odds >= cv2.dilate(odds, np.ones((3, 3)))))
    best = np.argsort(-odds[rows, columns], kind="stable")[:limit]
    transforms = []
    for row, column in zip(rows[best], columns[best], strict=True):
        _, right, down, growth, roll = maps[:, row, column].tolist()
        centre = apply(to_image, cell_centre(np.array([column + right, row + down])))
        size = PROPOSER_WIDTH * scale_of(to_image) * 2**growth
        transforms.append(placement(centre, size, roll))
    return transforms


def refine(
    pyramid: Pyramid, transforms: list[Array], *, mirror: bool = False
) -> tuple[Array, Array]:
    """For each guess, the log odds of a face (N,) and its landmarks in the image (N, 5, 2)."""
    patches = np.stack([pyramid.patch(transform) for transform in transforms])
    outputs = _run("refiner", np.concatenate([patches, patches[..., ::-1]]) if mirror else patches)
    odds, points = outputs[:, 0], LANDMARKS + OFFSET_UNIT * outputs[:, 1:].reshape(-1, 5, 2)
    if mirror:
        count = len(transforms)
        odds = (odds[:count] + odds[count:]) / 2
        points = (points[:count] + mirrored(points[count:], WIDTH)) / 2
    return odds, np.array([apply(*pair) for pair in zip(transforms, points, strict=True)])


def cell_centre(cell: Array) -> Array:
    return STRIDE * cell + (STRIDE - 1) / 2


def mirrored(landmarks: Array, width: int) -> Array:
    """`landmarks` (..., 5, 2) in the mirror image of a picture `width` pixels wide."""
    return (landmarks * (-1, 1) + (width - 1, 0))[..., MIRRORED_ORDER, :]


def _run(name: str, images: Array) -> Array:
    return _session(name).run(None, {"images": images[:, None]})[0]


@cache
def _session(name: str) -> Any:
    return session(files("morf_dist").joinpath("assets", f"face_{name}.onnx").read_bytes())
