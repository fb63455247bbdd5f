"""Volterrafaces (Kumar, Banerjee and Vemuri, 2009): a discriminant kernel for each patch."""

from collections.abc import Iterable, Sequence
from itertools import islice, product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import eigh

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH, Face
from morf_dist.matching.compared.pixels import standardised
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
_SHIFT = 2
# The kernels settle long before this limit, which bounds training on a large gallery.
_MAX_PEOPLE = 256


class Volterra(GalleryTrained):
    def train(self, galleries: Iterable[AugmentedGallery]) -> dict[str, Array]:
        """The kernels whose outputs vary most between people and least within each."""
        means, within = [], np.zeros((), np.float32)
        for gallery in islice(galleries, _MAX_PEOPLE):
            patches = _patches(gallery.images())
            means.append(patches.mean(axis=1, keepdims=True))
            within = within + _covariance(patches - means[-1])
        people = np.concatenate(means, axis=1)
        # A little of the mean face stays in, so that a gallery of one person has kernels too.
        between = _covariance(people - 0.9 * people.mean(axis=1, keepdims=True))
        scatters = zip(_scatter(between), _scatter(within / len(means)), strict=True)
        return {"kernels": np.array([_discriminant(*pair) for pair in scatters], np.float32)}

    def template(self, gallery: AugmentedGallery) -> Array:
        return self._filtered(gallery.images()).swapaxes(1, 2).copy()

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        """Each is (patches, shifts, outputs)."""
        crops = np.stack([face.crop for face in faces])
        padded = np.pad(crops, ((0, 0), (_SHIFT, _SHIFT), (_SHIFT, _SHIFT)), "edge")
        starts = product((0, _SHIFT, 2 * _SHIFT), repeat=2)
        shifted = [self._filtered(padded[:, y : y + HEIGHT, x : x + WIDTH]) for y, x in starts]
        return list(np.stack(shifted, axis=2).swapaxes(0, 1))

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        """Each patch votes as strongly as it resembles its nearest neighbour in the gallery."""
        nearest = [(query @ template).reshape(len(query), -1).max(axis=1) for query in queries]
        return (np.maximum(nearest, 0) ** 2).mean(axis=1)

    def _filtered(self, images: Array) -> Array:
        return standardised(_patches(images) @ _convolutions(self.state["kernels"]))


def _convolutions(kernels: Array) -> Array:
    """Each kernel as a matrix, (patches, padded pixels, outputs); every other pixel is enough."""
    taps = _TAPS.reshape(-1, _PATCH, _PATCH)[:, ::2, ::2].reshape(len(_TAPS), -1)
    matrices = np.zeros((len(kernels), _PADDED**2, taps.shape[1]), np.float32)
    matrices[:, taps, np.arange(taps.shape[1])] = kernels[..., None]
    return matrices


def _patches(images: Array) -> Array:
    """Padded patches of the log images at equal contrast, (patches, n, padded pixels)."""
    smooth = np.stack([cv2.GaussianBlur(np.log(i + np.float32(4)), (0, 0), 1) for i in images])
    margin = (_KERNEL // 2,) * 2
    padded = np.pad(smooth, ((0, 0), margin, margin), "reflect")
    windows = sliding_window_view(padded, (_PADDED, _PADDED), (1, 2))[:, ::_PATCH, ::_PATCH]
    return standardised(np.moveaxis(windows, 0, 2).reshape(-1, len(images), _PADDED**2))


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
