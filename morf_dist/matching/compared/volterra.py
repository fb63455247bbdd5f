"""Volterrafaces (Kumar, Banerjee and Vemuri, 2009): a discriminant kernel for each patch."""

from collections.abc import Iterable, Sequence
from itertools import islice

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import eigh

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.matching.compared.pixels import shifted, standardised
from morf_dist.matching.matcher import GalleryTrained
from morf_dist.relighting.augmented import AugmentedGallery

_PATCH, _KERNEL = 12, 5
_PADDED = _PATCH + _KERNEL - 1
# For each tap of a kernel, the pixels of the padded patch that it reads, (taps, patch pixels).
_TAPS = sliding_window_view(
    np.arange(_PADDED**2).reshape(_PADDED, _PADDED), (_PATCH, _PATCH)
).reshape(_KERNEL**2, -1)
# Relit images share their photo's noise; without a ridge the kernels would take it for identity.
_RIDGE = 0.05
# A probe's patch may lie this many pixels off in each direction.
_SHIFTS = (-3, -1, 0, 1, 3)
# The kernels settle long before this limit, which bounds training on a large gallery.
_MAX_PEOPLE = 256


class Volterra(GalleryTrained):
    def train(self, galleries: Iterable[AugmentedGallery]) -> dict[str, Array]:
        """The kernels whose outputs vary most between people and least within each."""
        means, within = [], np.zeros((), np.float32)
        for gallery in islice(galleries, _MAX_PEOPLE):
            patches = standardised(_patches(map(_local_contrast, gallery.images())))
            means.append(patches.mean(axis=1, keepdims=True))
            within = within + _covariance(patches - means[-1])
        people = np.concatenate(means, axis=1)
        # A little of the mean face stays in, so that a gallery of one person has kernels too.
        between = _covariance(people - 0.9 * people.mean(axis=1, keepdims=True))
        scatters = zip(_scatter(between), _scatter(within / len(means)), strict=True)
        return {"kernels": np.array([_discriminant(*pair) for pair in scatters], np.float32)}

    def template(self, gallery: AugmentedGallery) -> Array:
        patches = _patches(map(_local_contrast, gallery.images()))
        return _filtered(patches, _convolutions(self.state["kernels"])).swapaxes(1, 2).copy()

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        """Each is (patches, shifts, outputs)."""
        convolutions = _convolutions(self.state["kernels"])
        return [
            _filtered(_patches(shifted(_local_contrast(face.crop), _SHIFTS)), convolutions)
            for face in faces
        ]

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        """Each patch votes as strongly as it resembles its nearest neighbour in the gallery."""
        nearest = [(query @ template).reshape(len(query), -1).max(axis=1) for query in queries]
        return (np.maximum(nearest, 0) ** 2).mean(axis=1)


def _filtered(patches: Array, convolutions: Array) -> Array:
    return standardised(patches @ convolutions)


def _convolutions(kernels: Array) -> Array:
    """Each kernel as a matrix, (patches, padded pixels, outputs); every other pixel is enough."""
    taps = _TAPS.reshape(-1, _PATCH, _PATCH)[:, ::2, ::2].reshape(len(_TAPS), -1)
    matrices = np.zeros((len(kernels), _PADDED**2, taps.shape[1]), np.float32)
    matrices[:, taps, np.arange(taps.shape[1])] = kernels[..., None]
    return matrices


def _local_contrast(image: Array) -> Array:
    """The log image's detail over its local strength, so no shadow's edge dominates a patch."""
    smooth = cv2.GaussianBlur(np.log(image + np.float32(4)), (0, 0), 0.7)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 3)
    return detail / (np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 3)) + np.float32(0.01))


def _patches(images: Iterable[Array]) -> Array:
    """Padded patches, (patches, n, padded pixels)."""
    margin = (_KERNEL // 2,) * 2
    padded = np.pad(list(images), ((0, 0), margin, margin), "reflect")
    windows = sliding_window_view(padded, (_PADDED, _PADDED), (1, 2))[:, ::_PATCH, ::_PATCH]
    return np.moveaxis(windows, 0, 2).reshape(-1, len(padded), _PADDED**2)


def _covariance(departures: Array) -> Array:
    return departures.swapaxes(1, 2) @ (departures / departures.shape[1])


def _scatter(covariances: Array) -> Array:
    """S for each patch, such that k' S k is the energy of kernel k's output about its own mean."""
    energies = covariances[:, _TAPS[:, None], _TAPS].sum(axis=-1, dtype=np.float64)
    totals = np.eye(_PADDED**2)[_TAPS].sum(axis=1)
    return energies - totals @ covariances @ totals.T / _PATCH**2


def _discriminant(between: Array, within: Array) -> Array:
    ridge = _RIDGE * np.trace(between + within) / len(within) + 1e-9
    return eigh(between, within + ridge * np.eye(len(within)))[1][:, -1]
