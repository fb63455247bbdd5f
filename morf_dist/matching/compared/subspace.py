"""The linear subspace method: without shadows, a person's images span three dimensions."""

from collections.abc import Sequence

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.matching.compared.eigenfaces import principal_axes
from morf_dist.matching.compared.pixels import as_vectors, unit
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.augmented import AugmentedGallery


class Subspace(Matcher):
    """Scores the cosine of the angle between the probe and the person's subspace."""

    def template(self, gallery: AugmentedGallery) -> Array:
        return principal_axes(as_vectors(gallery.images()), 3)

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        return list(unit(as_vectors(np.stack([face.crop for face in faces]))))

    def score(self, queries: Sequence[Array], template: Array) -> Array:
        return np.linalg.norm(np.stack(queries) @ template.T, axis=1)
