"""The shortlist's index by lighting: a short code of each person under each of a few lights.

A code is the principal components of the image's coarse detail, less the mean under that light.
Coarse detail survives the small shifts that a code, unlike a block, cannot search over.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import WIDTH
from morf_dist.core.lights import nearest
from morf_dist.matching.indexed import Lookup, as_code
from morf_dist.relighting.morf.warps import HALF
from morf_dist.relighting.relighter import Relighter

LIGHTS = np.array(
    [(0, 0), (0, 55), (0, -35), (45, 5), (-45, 5), (80, 0), (-80, 0), (110, 25), (-110, 25)],
    np.float32,
)
SIZE = 256
# Counted from the end, since another matcher's code may come first.
FIELDS = tuple((start, start + SIZE or None) for start in range(-len(LIGHTS) * SIZE, 0, SIZE))
_LENGTH = 400
# About the spread of strangers' cosines, taken high since a code is less sure than the blocks.
_SPREAD = 0.12
_MOST_LEARNED = 1000

# For images this small, filters are faster as matrices on either side.
_BLUR = [cv2.GaussianBlur(np.eye(n, dtype=np.float32), (1, 13), 2) for n in HALF]
_COSINES = [cv2.dct(np.eye(n, dtype=np.float32), flags=cv2.DCT_ROWS).T[:28] for n in HALF]
_FREQUENCIES = np.hypot(*(np.indices((28, 28)) / np.reshape(HALF, (2, 1, 1))))
_BAND = np.argsort(_FREQUENCIES, axis=None, kind="stable")[:560]


@dataclass(frozen=True)
class LightCodes:
    means: Array
    """Of the spectra under each of LIGHTS."""
    projection: Array
    """From a spectrum to SIZE numbers."""

    def of_relit(self, images: Array) -> Array:
        """From (fits, LIGHTS, HEIGHT, WIDTH) to (fits, LIGHTS * SIZE) int8."""
        return np.stack([self._code(_spectra(each) - self.means).ravel() for each in images])

    def lookup(self, crop: Array, light: Array) -> Lookup:
        """For the codes under the nearest of LIGHTS."""
        cell = int(nearest(LIGHTS, light)[0])
        code = self._code(_spectra(crop[None])[0] - self.means[cell])
        return {FIELDS[cell]: code / np.float32(_LENGTH**2 * _SPREAD)}

    def _code(self, spectra: Array) -> Array:
        return as_code(spectra @ self.projection, _LENGTH)


def learn_light_codes(crops: Array, relighter: Relighter) -> LightCodes:
    """From one evenly lit crop of each person. Any that cannot be relit is left out."""
    relit = []
    for crop in crops[:_MOST_LEARNED]:
        with suppress(Rejected):
            relit.append(_spectra(relighter.render(crop, relighter.fit(crop[None]).state, LIGHTS)))
    means = np.mean(relit, axis=0)
    samples = (relit - means).reshape(-1, len(_BAND)).astype(float)
    # With few people, plain frequencies make up for the components that they don't show.
    scatter = samples.T @ samples + 200 * np.diag(samples.var(axis=0) + 1e-3)
    variances, components = np.linalg.eigh(scatter / len(samples))
    # Half whitened: the weak components tell people apart, but also move with the alignment.
    return LightCodes(means, (components / variances**0.25)[:, : -SIZE - 1 : -1])


def _spectra(images: Array) -> Array:
    """The low frequencies of each image's normalised detail, (n, len(_BAND))."""
    column = images.reshape(-1, WIDTH)
    small = cv2.resize(column, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    log = np.log(small.reshape(-1, *HALF) + np.float32(4))
    band = log - _filtered(log, _BLUR)
    detail = band / (np.sqrt(_filtered(band * band, _BLUR)) + np.float32(0.015))
    return _filtered(detail, _COSINES).reshape(len(images), -1)[:, _BAND]


def _filtered(images: Array, matrices: Sequence[Array]) -> Array:
    down, across = matrices
    return down @ images @ across.T
