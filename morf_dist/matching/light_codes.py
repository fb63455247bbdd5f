"""The shortlist's index by lighting: a short code of each person under each of a few lights.

A code is the low frequencies of the image's detail, less those of the mean face under the same
light. Low frequencies survive the small shifts that a code, unlike a block, cannot search over.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import nearest
from morf_dist.matching.block_features import quantised_detail
from morf_dist.matching.indexed import Estimator, as_code
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.morf.log_field import LogField

LIGHTS = np.array(
    [(0, 0), (0, 55), (0, -35), (45, 5), (-45, 5), (80, 0), (-80, 0), (110, 25), (-110, 25)],
    np.float32,
)
SIZE = 384
_LENGTH = 500
_STRANGER_SPREAD = 0.075


class LightCodes:
    def __init__(self, field: LogField) -> None:
        self._field = field
        rows, columns = np.indices((HEIGHT, WIDTH))
        frequency = np.hypot(rows / HEIGHT, columns / WIDTH).ravel()
        self._band = np.argsort(frequency, kind="stable")[6 : 6 + SIZE]

    def of_gallery(self, gallery: AugmentedGallery) -> Array:
        """(fits, lights * SIZE) int8."""
        spectra = [[self._spectrum(quantised_detail(i)) for i in f] for f in gallery.relit(LIGHTS)]
        return as_code(np.array(spectra) - self._means, _LENGTH).reshape(len(spectra), -1)

    def estimator(self, probes: Sequence[tuple[Array, Array]]) -> Estimator:
        """For probes given as (detail, light). It reads the last columns of the codes."""
        cells = np.array([nearest(LIGHTS, light)[0] for _, light in probes])
        spectra = np.stack([self._spectrum(details) for details, _ in probes])
        own = as_code(spectra - self._means[cells], _LENGTH).astype(np.float32)
        groups = [(cell, np.flatnonzero(cells == cell)) for cell in np.unique(cells)]

        def estimate(codes: Array) -> Array:
            by_light = codes[:, -len(LIGHTS) * SIZE :].reshape(len(codes), len(LIGHTS), SIZE)
            products = np.empty((len(own), len(codes)), np.float32)
            for cell, rows in groups:
                products[rows] = own[rows] @ by_light[:, cell].astype(np.float32).T
            return products / np.float32(_LENGTH**2 * _STRANGER_SPREAD)

        return estimate

    def _spectrum(self, details: Array) -> Array:
        return cv2.dct(details.astype(np.float32)).ravel()[self._band]

    @cached_property
    def _means(self) -> Array:
        # Normalised detail of the smooth mean face is stronger than the mean of people's.
        faces = [self._field.mean_face(light) for light in LIGHTS]
        return 0.6 * np.stack([self._spectrum(quantised_detail(face)) for face in faces])
