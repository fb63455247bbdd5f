"""Block correlation: light-normalised detail, compared block by block with small shifts.

Features are small whole numbers, so their float32 products are exact and a score doesn't depend
on how the work is batched.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from morf_dist.core.arrays import Array
from morf_dist.core.blur import blurred
from morf_dist.core.face import HEIGHT, WIDTH

ROWS, COLUMNS = 4, 4
BLOCK = (HEIGHT // ROWS, WIDTH // COLUMNS)
REACH = 5
"""How far a block may shift, in pixels."""
STEP = 2
"""The detail is smooth enough for every second pixel to stand for its neighbours."""

# Correlation lost for each squared pixel of shift, and of shift that the other blocks don't share.
SHIFT_COST, STRAY_COST = 0.003, 0.02
# A few blocks that match well say more than many that match a little.
EMPHASIS = 1.3

_LOG = np.log(np.arange(256, dtype=np.float32) + 4)
_SHIFTS = (np.array(list(np.ndindex(2 * REACH + 1, 2 * REACH + 1))) - REACH).astype(np.float32)
_SQUARES = np.vecdot(_SHIFTS, _SHIFTS)


def quantised_detail(image: Array) -> Array:
    """A band of the log image, divided by its local strength, (HEIGHT, WIDTH) int8."""
    log = cv2.LUT(image, _LOG)
    band = _blur(log, 0.75) - _blur(log, 1.45)
    strength = cv2.sqrt(_blur(band * band, 2)) + np.float32(0.004)
    return cv2.divide(band, strength, scale=32, dtype=cv2.CV_8S)


def blocks_of(images: Array) -> Array:
    """Gallery features of `images` (n, HEIGHT, WIDTH), as (blocks, n, pixels) int8."""
    details = np.array([quantised_detail(image) for image in images])
    tiles = details.reshape(len(images), ROWS, BLOCK[0], COLUMNS, BLOCK[1])[:, :, ::STEP, :, ::STEP]
    return tiles.transpose(1, 3, 0, 2, 4).reshape(ROWS * COLUMNS, len(images), -1)


class ShiftedBlocks:
    """Each block of a probe's quantised detail, at every shift."""

    def __init__(self, details: Array) -> None:
        windows = sliding_window_view(np.pad(details.astype(np.float32), REACH), BLOCK)
        around = sliding_window_view(windows, (2 * REACH + 1,) * 2, axis=(0, 1))
        chosen = around[:: BLOCK[0], :: BLOCK[1], ::STEP, ::STEP]
        self._blocks = chosen.reshape(ROWS * COLUMNS, -1, len(_SHIFTS))
        self._scales = 1 / np.sqrt(np.einsum("bps,bps->bs", self._blocks, self._blocks) + 1)

    def correlations(self, gallery: Array) -> Array:
        """Of each block of each image of `blocks_of` at each shift, (blocks, n, shifts)."""
        gallery = gallery.astype(np.float32, copy=False)
        products = gallery @ self._blocks
        products *= self._scales[:, None]
        products *= 1 / np.sqrt(np.vecdot(gallery, gallery) + 1)[..., None]
        return products

    def correlate(self, gallery: Array) -> Array:
        """A score for each image of `blocks_of`, (n,).

        Each block first finds its own shift. An affine map through those shifts is the fine
        alignment of this pair, and each block then chooses again, held close to that map.
        """
        fits = self.correlations(gallery)
        fits -= np.float32(SHIFT_COST) * _SQUARES
        agreed = np.tensordot(_AFFINE, _SHIFTS[fits.argmax(axis=2)], 1)
        # Minus STRAY_COST * |shift - agreed|^2, with most of the first cost given back.
        pull = agreed @ _SHIFTS.T
        pull *= np.float32(2 * STRAY_COST)
        fits += pull
        fits -= np.float32(STRAY_COST - 0.7 * SHIFT_COST) * _SQUARES
        best = fits.max(axis=2) - np.float32(STRAY_COST) * np.vecdot(agreed, agreed)
        return (np.maximum(best, 0).astype(float) ** EMPHASIS).T.copy().mean(axis=1)


def _affine_smoother() -> Array:
    """The map from the blocks' shifts to their nearest affine field, in 256ths to stay exact."""
    centres = np.array(list(np.ndindex(ROWS, COLUMNS))) - (np.array([ROWS, COLUMNS]) - 1) / 2
    terms = np.column_stack([np.ones(len(centres)), centres])
    smoother = terms @ np.linalg.solve(terms.T @ terms + np.diag([0, 3, 3]), terms.T)
    return (np.rint(256 * smoother) / 256).astype(np.float32)


_AFFINE = _affine_smoother()


def _blur(image: Array, sigma: float) -> Array:
    return blurred(image, sigma, size=2 * round(2.5 * sigma) + 1)
