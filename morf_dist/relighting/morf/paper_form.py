"""`morf`: the paper's method."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model, halved
from morf_dist.core.pca import combine
from morf_dist.core.person import Fit
from morf_dist.core.training import TrainingSet
from morf_dist.relighting.morf.base import (
    WARP_SIZE,
    grey_levels,
    morphable_model,
    packed_forward_warp,
    reference_positions,
    shape_free_people,
)
from morf_dist.relighting.morf.form import MorfForm
from morf_dist.relighting.morf.objective import Objective
from morf_dist.relighting.morf.reflectance import ReflectanceModel, build_reflectance_model
from morf_dist.relighting.morf.splines import evaluate, tensor_basis
from morf_dist.relighting.morf.warps import FULL, HALF, resized, sample, warped

# The quotient map never brightens a pixel more than 1 / DEEPEST_SHADOW times.
DEEPEST_SHADOW = 0.2
# A cubic falls below zero where a real shadow still shows the skin.
AMBIENT = 0.05


class Morf(MorfForm):
    default_grid = "paper"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.reflectance = ReflectanceModel(**model.part("reflectance"))
        self.objective = Objective.of(self.reflectance)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        model = super().learn(training, model)
        morphable = morphable_model(model)
        textures = np.stack([warped(c, morphable.fit(c)) for c in training.frontal_crops()])
        reflectance = build_reflectance_model(shape_free_people(training, model), textures)
        return model.with_part("reflectance", halved(reflectance))

    def fit(self, crops: Array) -> Fit:
        """Algorithm 2, steps 1 and 2."""
        frontal = self.most_frontal(crops)
        warp = self.morphable.fit(crops[frontal])
        backward_warped = observations(crops, warp)
        (alpha, _, shots), _ = self.objective.minimise(backward_warped)
        state = np.concatenate([packed_forward_warp(warp), shots[frontal, :2], alpha])
        return Fit(frontal, state.astype(np.float16))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        """Algorithm 2, steps 3 to 6. The texture cancels in the quotient, so it isn't needed."""
        warp, own_light, alpha = np.split(state.astype(np.float32), [WARP_SIZE, WARP_SIZE + 2])
        controls = combine(
            self.reflectance.mean_illumination, self.reflectance.illuminations, alpha
        )
        where = reference_positions(warp)
        forward_warped = np.stack([sample(field, where) for field in evaluate(controls, FULL)])

        def shading(light: Array) -> Array:
            direct = np.tensordot(tensor_basis(light).astype(np.float32), forward_warped, 1)
            return AMBIENT + (1 - AMBIENT) * np.maximum(direct, 0)

        quotient_map = crop / np.maximum(shading(own_light), DEEPEST_SHADOW)
        return grey_levels([shading(light) * quotient_map for light in lights])


def observations(crops: Array, warp: Array) -> Array:
    """`crops` on the reference face as the objective takes them, the brightest with mean 1."""
    images = np.stack([resized(warped(crop, warp), HALF).ravel() for crop in crops])
    return images / max(images.mean(axis=1).max(), np.float32(1))
