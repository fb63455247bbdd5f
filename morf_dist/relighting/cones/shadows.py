"""Cast shadows, traced on a height map."""

import numba
import numpy as np

from morf_dist.core.arrays import Array

# A point this many pixels under the edge of a shadow gets no light.
_PENUMBRA = 0.5


def visibility(heights: Array, directions: Array) -> Array:
    """How much of each light (k, 3) reaches each pixel, from 0 to 1, (k, rows, columns)."""
    visible = np.ones((len(directions), *heights.shape), np.float32)
    heights = heights.astype(np.float32)
    for (x, y, z), lit in zip(directions.tolist(), visible, strict=True):
        # Turn the map so that the light comes mainly from its first row.
        surface, along, aside = heights, y, x
        if abs(x) > abs(y):
            surface, lit, along, aside = heights.T, lit.T, -x, -y
        if along < 0:
            surface, lit = surface[::-1], lit[::-1]
        run = max(abs(along), 1e-6)
        lit[:] = _sweep(np.ascontiguousarray(surface), aside / run, z / run, _PENUMBRA)
    return visible


@numba.njit(cache=True, fastmath=True)
def _sweep(heights: Array, drift: float, rise: float, penumbra: float) -> Array:
    """Trace all rays together, carrying the height of the shadow's edge from row to row.

    For each row nearer to the light, a ray moves `drift` columns and climbs by `rise`.
    """
    rows, columns = heights.shape
    lit = np.ones((rows, columns), np.float32)
    shift = int(np.floor(drift))
    share, fall = np.float32(drift - shift), np.float32(rise)
    edge = np.empty(columns + 3, np.float32)
    edge[1:-2] = heights[0]
    behind = np.empty(columns, np.float32)
    for row in range(1, rows):
        edge[0], edge[-2], edge[-1] = edge[1], edge[-3], edge[-3]
        source = edge[1 + shift :]
        for x in range(columns):
            behind[x] = source[x] + share * (source[x + 1] - source[x]) - fall
        for x in range(columns):
            depth = max(behind[x] - heights[row, x], np.float32(0))
            lit[row, x] = max(np.float32(1) - depth / np.float32(penumbra), np.float32(0))
            edge[x + 1] = heights[row, x] + depth
    return lit
