"""The model run forwards: random faces under any light."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.core.pca import combine
from morf_dist.relighting.morf.base import grey_levels, morphable_model
from morf_dist.relighting.morf.log_field import LogField
from morf_dist.relighting.morf.morphable import AFFINE_SHAPES
from morf_dist.relighting.morf.reflectance import FLOOR, ReflectanceModel
from morf_dist.relighting.morf.warps import FULL, inverse, resized, warped

# Blur and log amplitude of the random marks that stand in for what truncated bases lack.
_MARKS = ((0.7, 0.02), (1.4, 0.025), (3.0, 0.03))


class FaceSampler:
    def __init__(self, model: Model) -> None:
        self._morphable = morphable_model(model)
        self._reflectance = ReflectanceModel(**model.part("reflectance"))
        self._field = LogField(**model.part("log-field"))

    def photo(self, seed: int, light: tuple[float, float]) -> Array:
        random = np.random.default_rng(seed)
        shape = 0.9 * random.standard_normal(len(self._morphable.shapes))
        shape[:AFFINE_SHAPES] = 0
        lit = self._texture(random) * np.exp(self._field.at(np.array(light))) - FLOOR
        return grey_levels([warped(lit, inverse(self._morphable.warp(shape)))])[0]

    def _texture(self, random: np.random.Generator) -> Array:
        def draw(mean: Array, components: Array) -> Array:
            return combine(mean, components, random.standard_normal(len(components)))

        symmetric = draw(self._reflectance.mean_texture, self._reflectance.textures)
        features = draw(np.zeros_like(self._morphable.reference), self._morphable.textures)
        log = 0.12 * resized(features, FULL)
        for sigma, amplitude in _MARKS:
            marks = cv2.GaussianBlur(random.standard_normal(FULL, np.float32), (0, 0), sigma)
            log += amplitude * marks / marks.std()
        return np.maximum(symmetric, 0.1) * np.exp(log) * random.uniform(90, 140)
