"""Eigenfaces: the nearest neighbour among the gallery's principal components."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.matching.compared.pixels import as_vectors, standardised, unit
from morf_dist.matching.matcher import GalleryTrained, ImageMatcher
from morf_dist.relighting.augmented import AugmentedGallery

_COMPONENTS = 150
# The components settle long before these limits, which bound the work on a large gallery.
_MAX_PEOPLE, _MAX_EACH, _MAX_IMAGES = 256, 128, 1024


def _sample(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def principal_axes(vectors: Array, count: int) -> Array:
    """Up to `count` orthonormal rows that best span the rows of `vectors`, the strongest first."""
    vectors = _sample(vectors, _MAX_IMAGES)
    energies, mixtures = np.linalg.eigh((vectors @ vectors.T).astype(np.float64))
    strong = mixtures[:, energies > 1e-5 * max(energies[-1], 1)][:, ::-1][:, :count]
    return unit(strong.T.astype(np.float32) @ vectors)


class Eigenfaces(GalleryTrained, ImageMatcher):
    dropped = 0
    """How many of the strongest components are left out."""

    def train(self, galleries: Iterable[AugmentedGallery]) -> dict[str, Array]:
        images = [_sample(each.images(), _MAX_EACH) for each in islice(galleries, _MAX_PEOPLE)]
        vectors = standardised(as_vectors(_sample(np.concatenate(images), _MAX_IMAGES)))
        mean = vectors.mean(axis=0)
        axes = principal_axes(vectors - mean, _COMPONENTS + self.dropped)
        # A gallery of a few images keeps at least half of its components.
        return {"mean": mean, "axes": axes[min(self.dropped, len(axes) // 2) :]}

    def describe(self, images: Array) -> Array:
        centred = standardised(as_vectors(images)) - self.state["mean"]
        return unit(centred @ self.state["axes"].T)

    def compare(self, probes: Array, gallery: Array) -> Array:
        return probes @ gallery.T


class EigenfacesWithoutThree(Eigenfaces):
    """Leaves out the first three components, which mostly describe the light."""

    dropped = 3
