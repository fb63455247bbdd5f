"""Distance to a person's illumination cone, by non-negative least squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.core.lights import angles
from morf_dist.matching.compared.eigenfaces import principal_axes
from morf_dist.matching.compared.pixels import as_vectors, unit
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.augmented import AugmentedGallery


def sphere_lights(count: int, reach: float) -> Array:
    """`count` lights spread evenly within `reach` degrees of the camera, on a golden spiral."""
    steps = np.arange(count)
    z = 1 - (1 - np.cos(np.radians(reach))) * (steps + 0.5) / count
    turn, radius = steps * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - z**2)
    return angles(np.stack([radius * np.cos(turn), radius * np.sin(turn), z], axis=1))


# Lights further behind the head reach none of the face.
RAY_LIGHTS = sphere_lights(121, 110)
# The rays of one face have next to no energy outside this many dimensions.
_DIMENSIONS = 40


class Rays(NamedTuple):
    axes: Array
    """An orthonormal basis of the extreme rays, (d, pixels)."""
    coordinates: Array
    """The rays in that basis, (d, rays), where least squares is far cheaper than on pixels."""


class Cone(Matcher):
    """Scores the cosine of the angle between the probe and the nearest image in the cone."""

    def template(self, gallery: AugmentedGallery) -> Rays:
        rays = unit(as_vectors(np.concatenate([gallery.photos, *gallery.relit(RAY_LIGHTS)])))
        axes = principal_axes(rays, _DIMENSIONS)
        return Rays(axes, (axes @ rays.T).astype(np.float64))

    def queries(self, faces: Sequence[Face]) -> Sequence[Array]:
        return list(unit(as_vectors(np.stack([face.crop for face in faces]))))

    def score(self, queries: Sequence[Array], template: Rays) -> Array:
        axes, rays = template
        weights = [nnls(rays, probe)[0] for probe in np.stack(queries) @ axes.T]
        return np.linalg.norm(np.stack(weights) @ rays.T, axis=1)
