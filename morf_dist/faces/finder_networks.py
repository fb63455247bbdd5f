"""The face finder's two small networks, and what their outputs mean."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, scale_of
from morf_dist.core.onnx_runtime import session
from morf_dist.faces.framing import Frame, mirrored, placement
from morf_dist.faces.pyramid import Pyramid, normalise

# The proposer looks for frames about this many pixels wide, once in each square of STRIDE pixels.
PROPOSER_WIDTH = 15
STRIDE = 4
# The refiner gives each landmark's offset from its place in the frame, in these many crop pixels.
OFFSET_UNIT = 8
# A large level is taken in tiles of this many cells, with as many around them as a cell can see.
_TILE, _HALO = 200, 6


def propose(pyramid: Pyramid, width: float, threshold: float) -> list[Frame]:
    """Head frames of likely faces about `width` pixels wide, the likeliest first."""
    level, to_image = pyramid.level(width / PROPOSER_WIDTH)
    if min(level.shape) < 2 * STRIDE or (maps := _proposer_maps(level))[0].max() <= threshold:
        return []
    odds = maps[0]
    rows, columns = np.nonzero((odds > threshold) & (odds >= cv2.dilate(odds, np.ones((3, 3)))))
    peaks = zip(rows.tolist(), columns.tolist(), maps[:, rows, columns].T.tolist(), strict=True)
    (x_zoom, _, left), (_, y_zoom, top) = to_image.tolist()
    frames = []
    for row, column, (_, right, down, growth, roll) in sorted(peaks, key=lambda p: -p[2][0]):
        x, y = left + x_zoom * cell_centre(column + right), top + y_zoom * cell_centre(row + down)
        frames.append(
            placement(complex(x, y), PROPOSER_WIDTH * scale_of(to_image) * 2**growth, roll)
        )
    return frames


def refine(
    pyramid: Pyramid, frames: Sequence[Frame], *, mirror: bool = False
) -> list[tuple[float, Array]]:
    """For each frame, the log odds of a face and its landmarks in the image (10, 2)."""
    maps = [frame.matrix for frame in frames]
    patches = np.array([pyramid.patch(each) for each in maps])
    outputs = _run("refiner", np.concatenate([patches, patches[..., ::-1]]) if mirror else patches)
    odds, points = outputs[:, 0], landmarks_of(outputs)
    if mirror:
        count = len(frames)
        odds = (odds[:count] + odds[count:]) / 2
        points = (points[:count] + mirrored(points[count:], WIDTH)) / 2
    return list(zip(odds.tolist(), map(apply, maps, points), strict=True))


def landmarks_of(outputs: Array) -> Array:
    """The refiner's landmarks (N, 10, 2), in pixels of the frame that it looked at."""
    return ALL_LANDMARKS + OFFSET_UNIT * outputs[:, 1:].reshape(len(outputs), -1, 2)


def cell_centre(cell: Any) -> Any:
    return STRIDE * cell + (STRIDE - 1) / 2


def _proposer_maps(level: Array) -> Array:
    """For each cell: log odds, offset right and down, growth and roll; (5, rows, columns)."""
    rows, columns = (side // STRIDE for side in level.shape)
    if max(rows, columns) <= _TILE:
        return _run("proposer", normalise(level)[None])[0, :, :rows, :columns]
    maps = np.empty((5, rows, columns), np.float32)
    for row, column in product(range(0, rows, _TILE), range(0, columns, _TILE)):
        top, left = max(row - _HALO, 0), max(column - _HALO, 0)
        bottom, right = row + _TILE + _HALO, column + _TILE + _HALO
        tile = level[STRIDE * top : STRIDE * bottom, STRIDE * left : STRIDE * right]
        seen = _run("proposer", normalise(tile)[None])[0, :, row - top :, column - left :]
        part = maps[:, row : row + _TILE, column : column + _TILE]
        part[:] = seen[:, : part.shape[1], : part.shape[2]]
    return maps


def _run(name: str, images: Array) -> Array:
    return _session(name).run(None, {"images": images[:, None]})[0]


@cache
def _session(name: str) -> Any:
    return session(files("morf_dist").joinpath("assets", f"face_{name}.onnx").read_bytes())
