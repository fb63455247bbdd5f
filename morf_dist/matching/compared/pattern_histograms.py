"""The chi-squared distance between local histograms of patterns, after aligning the images.

Small cells tell people apart best, but only if they hold the same part of both faces. So each
region of the probe first moves to where most of its patterns equal those of the gallery's image.
"""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH

BINS = 59
REGION = (HEIGHT // 4, WIDTH // 4)
CELL = (4, 3)
REACH = 4
"""How far a region may move, in pixels."""
# The share of a region's patterns that a move must gain for each squared pixel of its length.
_MOVE_COST = 0.002
_NO_PATTERN = 255
_MOVES = np.array(list(np.ndindex(2 * REACH + 1, 2 * REACH + 1)))


def probe_tiles(patterns: Array) -> Array:
    """Each region of `patterns` (HEIGHT, WIDTH, tests), with REACH pixels around it."""
    padded = np.pad(patterns, ((REACH, REACH), (REACH, REACH), (0, 0)), "symmetric")
    return _tiles(padded, margin=2 * REACH)


def gallery_tiles(patterns: Array) -> Array:
    """Each region, in the corner of a tile as large as a probe's that is otherwise empty."""
    margins = ((0, 0), (0, 2 * REACH), (0, 2 * REACH), (0, 0))
    return np.pad(_tiles(patterns, margin=0), margins, constant_values=_NO_PATTERN)


def _tiles(patterns: Array, margin: int) -> Array:
    """(regions, rows, columns, tests)."""
    windows = sliding_window_view(patterns, (REGION[0] + margin, REGION[1] + margin), (0, 1))
    tiles = np.moveaxis(windows[:: REGION[0], :: REGION[1]], 2, -1)
    return np.ascontiguousarray(tiles.reshape(-1, *tiles.shape[2:]))


def distances(probes: Sequence[Array], gallery: Array) -> Array:
    """From each probe to the image of `gallery` that shares most patterns with it, from 0 to 1."""
    costs = _MOVE_COST * ((_MOVES - REACH) ** 2).sum(axis=1)
    return np.array([_distance(probe, gallery, _MOVES, costs) for probe in probes], np.float32)


@numba.njit(cache=True)
def _distance(probe: Array, gallery: Array, moves: Array, costs: Array) -> float:
    # Tiles have one shape, so a move is an offset in memory, and comparing is one plain loop.
    regions, _, columns, tests = probe.shape
    offsets = (moves[:, 0] * columns + moves[:, 1]) * tests
    ours, images = probe.reshape(regions, -1), gallery.reshape(len(gallery), regions, -1)
    size = REGION[0] * REGION[1] * tests
    unmoved = np.full(regions, offsets[len(moves) // 2])
    chosen = _best_moves(ours, images[_nearest(ours, images, unmoved)], offsets, size * costs)
    # Before the probe is aligned, the nearest image is only a guess.
    nearest = gallery[_nearest(ours, images, offsets[chosen])]
    total = 0.0
    for region, move in enumerate(chosen):
        total += chi_squared(probe[region, moves[move, 0] :, moves[move, 1] :], nearest[region])
    return total / (2 * size * regions)


@numba.njit(cache=True)
def _nearest(probe: Array, images: Array, offsets: Array) -> int:
    """The image that shares most patterns with `probe`, whose regions are each at an offset."""
    shared = np.zeros(len(images))
    for image in range(len(images)):
        for region, offset in enumerate(offsets):
            shared[image] += _shared(probe[region, offset:], images[image, region])
    return int(np.argmax(shared))


@numba.njit(cache=True)
def _best_moves(probe: Array, image: Array, offsets: Array, costs: Array) -> Array:
    """For each region, which of `offsets` gains the most shared patterns over its cost."""
    best, gains = np.empty(len(probe), np.int64), np.empty(len(offsets))
    for region in range(len(probe)):
        for move, offset in enumerate(offsets):
            gains[move] = _shared(probe[region, offset:], image[region]) - costs[move]
        best[region] = np.argmax(gains)
    return best


@numba.njit(cache=True, locals={"count": numba.uint16})
def _shared(ours: Array, theirs: Array) -> int:
    """How many of `ours` equal the pattern at the same place of `theirs`."""
    count = np.uint16(0)
    for at in range(len(ours)):
        count += np.uint16(ours[at] == theirs[at])
    return int(count)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def chi_squared(first: Array, second: Array) -> float:
    """The sum of (a - b)^2 / (a + b) over the bins of each cell of two tiles' regions."""
    tests = first.shape[-1]
    a = np.zeros((REGION[0] // CELL[0], REGION[1] // CELL[1], tests, BINS), np.uint8)
    b = np.zeros_like(a)
    for y in range(REGION[0]):
        for x in range(REGION[1]):
            for test in range(tests):
                a[y // CELL[0], x // CELL[1], test, first[y, x, test]] += 1
                b[y // CELL[0], x // CELL[1], test, second[y, x, test]] += 1
    total = np.float32(0)
    ours, theirs = a.ravel(), b.ravel()
    for at in range(len(ours)):
        one, other = np.float32(ours[at]), np.float32(theirs[at])
        total += (one - other) * (one - other) / (one + other + np.float32(1e-9))
    return float(total)
