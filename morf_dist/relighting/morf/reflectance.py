"""The MoRF model, and how it is built (Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.pca import principal_components
from morf_dist.core.training import LitPerson
from morf_dist.relighting.morf.splines import control_points, fit_tensors

ILLUMINATIONS, TEXTURES = 12, 30
# Grey levels added before dividing one image by another, so that dark pixels stay quiet.
FLOOR = 4.0


@dataclass(frozen=True)
class ReflectanceModel:
    mean_illumination: Array
    """Tensor spline control points, (10, *LATTICE)."""
    illuminations: Array
    mean_texture: Array
    """The frontally lit reference face, with a mean of 1, (HEIGHT, WIDTH)."""
    textures: Array


def build_reflectance_model(lit: Sequence[LitPerson], textures: Array) -> ReflectanceModel:
    """Algorithm 1, from images that are already warped to the reference face."""
    fields = [
        control_points(fit_tensors(person.crops, person.lights) / (person.frontal + FLOOR))
        for person in lit
    ]
    # A texture is frontally lit by definition, and ordinary photos are not. Averaging with the
    # mirror image cancels side light, which the fit would otherwise take for texture.
    symmetric = textures + textures[..., ::-1] + FLOOR
    symmetric /= symmetric.mean(axis=(1, 2), keepdims=True)
    return ReflectanceModel(
        *principal_components(np.stack(fields), ILLUMINATIONS),
        *principal_components(symmetric, TEXTURES),
    )
