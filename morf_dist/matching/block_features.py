"""Block correlation: light-normalised detail, compared block by block with small shifts.

Features are small whole numbers, so their float32 products are exact and a score doesn't depend
on how the work is batched.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH

ROWS, COLUMNS = 4, 3
BLOCK = (HEIGHT // ROWS, WIDTH // COLUMNS)
REACH = 3
"""How far a block may shift, in pixels."""

_LOG = np.log(np.arange(256, dtype=np.float32) + 4)


def detail(image: Array, fine: float = 0.7) -> Array:
    """A band of the log image, divided by its local strength, (HEIGHT, WIDTH) float32."""
    log = cv2.LUT(image, _LOG)
    band = _blur(log, fine) - _blur(log, 2 * fine)
    return band / (cv2.sqrt(_blur(band * band, 2)) + np.float32(0.01))


def blocks_of(images: Array) -> Array:
    """Gallery features of `images` (n, HEIGHT, WIDTH), as (blocks, n, pixels) int8."""
    details = np.stack([quantised_detail(image) for image in images])
    tiles = details.reshape(len(images), ROWS, BLOCK[0], COLUMNS, BLOCK[1])
    return tiles.transpose(1, 3, 0, 2, 4).reshape(ROWS * COLUMNS, len(images), -1)


def quantised_detail(image: Array) -> Array:
    return cv2.multiply(detail(image), 32.0, dtype=cv2.CV_8S)  # type: ignore[call-overload]


class ShiftedBlocks:
    """Each block of a probe's quantised detail, at every shift."""

    def __init__(self, details: Array) -> None:
        windows = sliding_window_view(np.pad(details.astype(np.float32), REACH), BLOCK)
        span = 2 * REACH + 1
        around = sliding_window_view(windows, (span, span), axis=(0, 1))[:: BLOCK[0], :: BLOCK[1]]
        self._blocks = around.transpose(0, 1, 4, 5, 2, 3).reshape(ROWS * COLUMNS, span**2, -1)
        self._norms = _norms(self._blocks)

    def correlate(self, gallery: Array) -> Array:
        """For each image of `blocks_of`, the mean of its blocks' best correlations, (n,)."""
        gallery = gallery.astype(np.float32, copy=False)
        products = gallery @ self._blocks.transpose(0, 2, 1)
        best = (products / self._norms[:, None]).max(axis=2) / _norms(gallery)
        return best.mean(axis=0, dtype=np.float64)


def _norms(blocks: Array) -> Array:
    return np.sqrt(np.vecdot(blocks, blocks) + 1)


def _blur(image: Array, sigma: float) -> Array:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma)
