"""Images as vectors, and the two nearest-neighbour matchers that compare them directly."""

from collections.abc import Sequence

import cv2
import numba
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.matching.matcher import ImageMatcher

# Grey level of an image's mean in `L1`, which leaves room for highlights five times as bright.
_MEAN_LEVEL = 48


def unit(vectors: Array) -> Array:
    """`vectors` (..., D) at length 1; a zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-6)[..., None]


def as_vectors(images: Array) -> Array:
    """(n, pixels) float32."""
    return images.reshape(len(images), -1).astype(np.float32)


def standardised(vectors: Array) -> Array:
    """`vectors` (..., D) with mean 0 and length 1, so that a dot product is a correlation."""
    return unit(vectors - vectors.mean(axis=-1, keepdims=True))


def shifted(image: Array, steps: Sequence[int]) -> Array:
    """`image` moved by each pair of `steps`, down and across, (len(steps) ** 2, H, W)."""
    reach, (height, width) = max(map(abs, steps)), image.shape
    padded = np.pad(image, reach, "edge")
    starts = [reach - step for step in steps]
    return np.stack([padded[y : y + height, x : x + width] for y in starts for x in starts])


class Correlation(ImageMatcher):
    def describe(self, images: Array) -> Array:
        return standardised(as_vectors(images))

    def compare(self, probes: Array, gallery: Array) -> Array:
        return probes @ gallery.T


class L1(ImageMatcher):
    """The mean absolute difference of two images at equal exposure."""

    def describe(self, images: Array) -> Array:
        return np.stack(
            [
                cv2.convertScaleAbs(image, alpha=_MEAN_LEVEL / max(cv2.mean(image)[0], 1)).ravel()
                for image in images
            ]
        )

    def compare(self, probes: Array, gallery: Array) -> Array:
        return _absolute_differences(probes, gallery) / np.float32(-_MEAN_LEVEL * probes.shape[1])


@numba.njit(cache=True, locals={"total": numba.int32})
def _absolute_differences(probes: Array, gallery: Array) -> Array:
    """Kept to 32 bits, the inner loop compiles to the processor's own instruction for this sum."""
    sums = np.empty((len(probes), len(gallery)), np.float32)
    for i in range(len(probes)):
        for j in range(len(gallery)):
            total = np.int32(0)
            for k in range(probes.shape[1]):
                total += abs(np.int32(np.int32(probes[i, k]) - np.int32(gallery[j, k])))
            sums[i, j] = total
    return sums
