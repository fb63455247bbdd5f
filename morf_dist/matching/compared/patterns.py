"""Local patterns, compared by their histograms: LBP, LTP and ELTF."""

from collections.abc import Sequence

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.matching.compared.pattern_histograms import distances, gallery_tiles, probe_tiles
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.augmented import AugmentedGallery

_RADIUS = 2


def _uniform_bins() -> Array:
    """A bin for each 8-bit pattern with at most two changes around its circle; one for the rest."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes >> 1 | codes << 7)) <= 2
    return np.where(uniform, np.cumsum(uniform), 0).astype(np.uint8)


def _neighbour_filters() -> Array:
    """Eight filters, each of which gives one neighbour on a circle less the centre."""
    turns, taps = np.arange(8)[:, None] * np.pi / 4, np.arange(-_RADIUS, _RADIUS + 1)
    down, across = (
        np.maximum(1 - abs(taps - (_RADIUS * wave(turns)).round(6)), 0) for wave in (np.sin, np.cos)
    )
    filters = down[:, :, None] * across[:, None]
    filters[:, _RADIUS, _RADIUS] -= 1
    return filters.astype(np.float32)


_BIN_OF_CODE, _NEIGHBOURS = _uniform_bins(), _neighbour_filters()


class Lbp(Matcher):
    """Uniform local binary patterns (Ahonen, Hadid and Pietikainen, 2006)."""

    tests: tuple[tuple[int, float], ...] = ((1, -1e-4),)
    """One pattern for each (sign, margin): a bit is sign * (neighbour - centre) > margin."""

    def prepare(self, image: Array) -> Array:
        """The log image, where a margin means the same in shadow and in light, with less noise."""
        return cv2.GaussianBlur(np.log(image + np.float32(4)), (5, 5), 0.7)

    def patterns(self, image: Array) -> Array:
        """Each pixel's histogram bin under each test, (HEIGHT, WIDTH, tests) uint8."""
        prepared = self.prepare(image)
        codes = np.zeros((len(self.tests), *image.shape), np.uint8)
        for bit, neighbour in enumerate(_NEIGHBOURS):
            step = cv2.filter2D(prepared, -1, neighbour)
            for code, (sign, margin) in zip(codes, self.tests, strict=True):
                code += (sign * step > margin) * np.uint8(1 << bit)
        return np.stack([cv2.LUT(code, _BIN_OF_CODE) for code in codes], axis=-1)

    def template(self, gallery: AugmentedGallery) -> Array:
        return np.stack([gallery_tiles(self.patterns(image)) for image in gallery.images()])

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        return [probe_tiles(self.patterns(face.crop)) for face in faces]

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        return -distances(queries, template)


class Ltp(Lbp):
    """Local ternary patterns (Tan and Triggs, 2007), as an upper and a lower binary pattern."""

    tests = ((1, 0.02), (-1, 0.02))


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
