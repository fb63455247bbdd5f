"""`lambertian`: an average head with the photo's own albedo (Lee and Moghaddam, 2005)."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.core.settings import MAX_LIGHTS
from morf_dist.core.training import TrainingSet
from morf_dist.relighting.compared.class_based import ClassBased, basis_of
from morf_dist.relighting.cones.shadows import visibility
from morf_dist.relighting.cones.surface import heights
from morf_dist.relighting.morf.base import shape_free_people, with_morphable_model
from morf_dist.relighting.morf.paper_form import DEEPEST_SHADOW
from morf_dist.relighting.morf.warps import sample

AMBIENT = 0.05


class Lambertian(ClassBased):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        basis = model.part("lambertian")["basis"]
        self.normals = basis / (np.linalg.norm(basis, axis=2, keepdims=True) + np.float32(1e-6))
        self.surface = heights(basis)
        self._light_reader = np.linalg.pinv(basis.reshape(-1, 3))
        self._shading = lru_cache(2 * MAX_LIGHTS)(self.shading)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        model = with_morphable_model(training, model)
        basis = np.mean([basis_of(person) for person in shape_free_people(training, model)], axis=0)
        return model.with_part("lambertian", {"basis": basis.astype(np.float16)})

    def light_of(self, image: Array) -> Array:
        return self._light_reader @ image.ravel()

    def relit(self, crop: Array, own: Array, where: Array, towards: Array) -> Iterable[Array]:
        albedo = crop / np.maximum(sample(self.shading(*own), where), DEEPEST_SHADOW)
        return (albedo * sample(self._shading(*light), where) for light in towards.tolist())

    def shading(self, *towards: float) -> Array:
        """The average head in white, with its attached and cast shadows."""
        light = np.array(towards, np.float32)
        reached = visibility(self.surface, light[None])[0]
        return np.maximum(self.normals @ light, 0) * reached + np.float32(AMBIENT)
