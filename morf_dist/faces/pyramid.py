"""A grey image at every scale, and the views of it that the face finder's networks take."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.blur import blurred
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.geometry import compose, resample, resizing, scale_of

CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2

# The refiner sees the working frame and a margin, 112 crop pixels square, at this size.
PATCH_SIZE = 48
_ZOOM = 112 / PATCH_SIZE
_LEFT, _TOP = CENTRE - _ZOOM * (PATCH_SIZE - 1) / 2
_PATCH_TO_CROP = np.array([[_ZOOM, 0, _LEFT], [0, _ZOOM, _TOP]])

_LOG = np.log(np.arange(256, dtype=np.float32) + 3)


def normalise(grey: Array) -> Array:
    """The local contrast of a uint8 image, which is alike in light and in shadow."""
    # In place: for a large level, fresh memory costs as much as the arithmetic.
    detail: Array = cv2.LUT(grey, _LOG)
    spare = blurred(detail, 2, size=9)
    detail -= spare
    energy: Array = cv2.blur(np.square(detail, out=spare), (7, 7), dst=spare)
    energy += 0.03**2
    detail /= np.sqrt(energy, out=energy)
    return detail


class Pyramid:
    def __init__(self, grey: Array) -> None:
        self.shape = grey.shape
        self._octaves = [grey]

    def level(self, shrink: float) -> tuple[Array, Array]:
        """The image `shrink` times smaller, and the map from it to the image."""
        octave, step = self._octave(shrink)
        height, width = (max(1, round(side * step / shrink)) for side in octave.shape)
        level = cv2.resize(octave, (width, height))
        return level, _zoomed(resizing(level.shape, octave.shape), step)

    def patch(self, transform: Array) -> Array:
        """The normalised view of the face whose crop `transform` maps into the image."""
        to_image = compose(transform, _PATCH_TO_CROP)
        octave, step = self._octave(scale_of(to_image))
        return normalise(resample(octave, _zoomed(to_image, 1 / step), (PATCH_SIZE, PATCH_SIZE)))

    def _octave(self, shrink: float) -> tuple[Array, int]:
        """The image halved as often as fits in `shrink`, and the factor that this comes to."""
        index = 0
        while 2 ** (index + 1) <= shrink and min(self._octaves[index].shape) >= 2:
            if index + 1 == len(self._octaves):
                height, width = (side // 2 for side in self._octaves[index].shape)
                even = self._octaves[index][: 2 * height, : 2 * width]
                self._octaves.append(
                    cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
                )
            index += 1
        return self._octaves[index], 2**index


def _zoomed(transform: Array, factor: float) -> Array:
    """`transform`, for a target image that is `factor` times as large."""
    return compose(resizing((1, 1), (factor, factor)), transform)
