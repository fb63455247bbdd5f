"""The relighter protocol, and the built-in relighters by name."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import light_grid
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.plugins import find_class
from morf_dist.core.settings import Grid
from morf_dist.core.training import TrainingSet

RELIGHTERS = {
    "morf-log": "morf_dist.relighting.morf.log_form:LogMorf",
    "morf": "morf_dist.relighting.morf.paper_form:Morf",
    "cone": "morf_dist.relighting.cones.cone:CastCone",
    "cone-attached": "morf_dist.relighting.cones.cone:AttachedCone",
    "lambertian": "morf_dist.relighting.compared.lambertian:Lambertian",
    "sim-kanade": "morf_dist.relighting.compared.sim_kanade:SimKanade",
    "quotient": "morf_dist.relighting.compared.quotient:Quotient",
    "naive": "morf_dist.relighting.compared.naive:Naive",
    "none": "morf_dist.relighting.relighter:NoRelighting",
}


class Relighter:
    """Fits photos to a compact state, and renders that state under lights.

    A subclass implements `render`, and `fit` if it has a state.
    """

    joint_only = False
    """Whether a person's photos are always fitted together, even when each was aligned alone."""
    default_grid: Grid = "wide"

    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        """`model`, with whatever this relighter learns in `morf train` added."""
        return model

    def lights(self, count: int, grid: Grid | None) -> Array:
        """The lights of the augmented gallery, (k, 2)."""
        return light_grid(count, grid or self.default_grid)

    def fit(self, crops: Array) -> Fit:
        """Fit one person's photos, (n, HEIGHT, WIDTH) uint8, which are aligned with each other.

        Raises `Rejected` if they cannot be used.
        """
        return Fit(photo=0, state=np.empty(0, np.float32))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        """Images of a fit under `lights` (k, 2), as (k, HEIGHT, WIDTH) uint8.

        `crop` is the photo that the fit names. An image depends on its own light alone.
        """
        raise NotImplementedError


class NoRelighting(Relighter):
    """The gallery holds the enrolled photos and nothing else."""

    def lights(self, count: int, grid: Grid | None) -> Array:
        return np.empty((0, 2), np.float32)

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        return np.repeat(crop[None], len(lights), axis=0)


def relighter_class(name: str) -> type[Relighter]:
    return find_class(name, RELIGHTERS, Relighter)
