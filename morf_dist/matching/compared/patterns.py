"""Histograms of local patterns, compared by chi-squared: LBP, LTP and ELTF."""

import cv2
import numba
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.matching.matcher import ImageMatcher

_RADIUS = 2
_BORDER = _RADIUS + 1
_CELLS = (HEIGHT // 8, WIDTH // 8)
_BINS = 59


def _uniform_bins() -> Array:
    """A bin for each 8-bit pattern with at most two changes around its circle; one for the rest."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes >> 1 | codes << 7)) <= 2
    return np.where(uniform, np.cumsum(uniform), 0).astype(np.uint8)


_BIN_OF_CODE = _uniform_bins()


class Lbp(ImageMatcher):
    """Uniform local binary patterns (Ahonen, Hadid and Pietikainen, 2006)."""

    tests: tuple[tuple[int, float], ...] = ((1, -1e-3),)
    """One histogram for each (sign, margin): a bit is sign * (neighbour - centre) > margin."""

    def prepare(self, image: Array) -> Array:
        return image.astype(np.float32)

    def describe(self, images: Array) -> Array:
        counts = np.zeros((len(images), len(self.tests), *_CELLS, _BINS), np.uint8)
        for image, histograms in zip(images, counts, strict=True):
            padded = np.pad(self.prepare(image), _BORDER, "symmetric")
            for (sign, margin), histogram in zip(self.tests, histograms, strict=True):
                _count_patterns(sign * padded, margin, histogram)
        return counts.reshape(len(images), -1)

    def compare(self, probes: Array, gallery: Array) -> Array:
        return chi_squared(probes, gallery) / (-2 * HEIGHT * WIDTH * len(self.tests))


class Ltp(Lbp):
    """Local ternary patterns (Tan and Triggs, 2007), as an upper and a lower binary pattern."""

    tests = ((1, 5.0), (-1, 5.0))


class Eltf(Lbp):
    """Ternary patterns of the image after Tan and Triggs' lighting normalisation."""

    tests = ((1, 0.1), (-1, 0.1))

    def prepare(self, image: Array) -> Array:
        return tan_triggs(image)


def tan_triggs(image: Array, gamma: float = 0.2, alpha: float = 0.1, tau: float = 10) -> Array:
    """Gamma correction, a difference of Gaussians and contrast equalisation, within +-`tau`."""
    corrected = (image + np.float32(1)) ** gamma
    detail = cv2.GaussianBlur(corrected, (0, 0), 1) - cv2.GaussianBlur(corrected, (0, 0), 2)
    for ceiling in (np.inf, tau):
        # The floor keeps the rounding errors of a flat image from becoming contrast.
        detail /= max(np.mean(np.minimum(abs(detail), ceiling) ** alpha) ** (1 / alpha), 1e-4)
    return tau * np.tanh(detail / tau)


@numba.njit(cache=True, fastmath=True)
def _count_patterns(padded: Array, margin: float, histogram: Array) -> None:
    """Count each cell's patterns, from eight neighbours interpolated on a circle."""
    codes = np.zeros((HEIGHT, WIDTH), np.uint8)
    for bit in range(8):
        down = _BORDER + round(_RADIUS * np.sin(bit * np.pi / 4), 6)
        across = _BORDER + round(_RADIUS * np.cos(bit * np.pi / 4), 6)
        top, left = int(down), int(across)
        v, u = np.float32(down - top), np.float32(across - left)
        for y in range(HEIGHT):
            upper, lower = padded[y + top, left:], padded[y + top + 1, left:]
            centre = padded[y + _BORDER, _BORDER:]
            for x in range(WIDTH):
                above = upper[x] + u * (upper[x + 1] - upper[x])
                below = lower[x] + u * (lower[x + 1] - lower[x])
                codes[y, x] |= (above + v * (below - above) - centre[x] > np.float32(margin)) << bit
    rows, columns, _ = histogram.shape
    cell_of_column = np.arange(WIDTH) * columns // WIDTH
    for y in range(HEIGHT):
        cells = histogram[y * rows // HEIGHT]
        for x in range(WIDTH):
            cells[cell_of_column[x], _BIN_OF_CODE[codes[y, x]]] += 1


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def chi_squared(probes: Array, gallery: Array) -> Array:
    """The sum of (a - b)^2 / (a + b) over the bins of each pair of histograms."""
    distances = np.empty((len(probes), len(gallery)), np.float32)
    for i in range(len(probes)):
        # An empty bin of both then adds nothing, with no branch in the loop.
        probe = probes[i].astype(np.float32) + np.float32(1e-9)
        for j in range(len(gallery)):
            total = np.float32(0)
            for k in range(len(probe)):
                a, b = probe[k], np.float32(gallery[j, k])
                total += (a - b) * (a - b) / (a + b)
            distances[i, j] = total
    return distances
