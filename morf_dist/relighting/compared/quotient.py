"""`quotient`: the quotient image (Shashua and Riklin-Raviv, 2001)."""

from collections.abc import Iterable

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import Model
from morf_dist.core.training import TrainingSet
from morf_dist.relighting.compared.class_based import ClassBased, basis_of
from morf_dist.relighting.morf.base import shape_free_people, with_morphable_model
from morf_dist.relighting.morf.paper_form import DEEPEST_SHADOW
from morf_dist.relighting.morf.warps import sample

_MEMBERS = 4
# Each member of the bootstrap set averages this many people or more, so it shows none of them.
_PEOPLE_PER_MEMBER = 3


class Quotient(ClassBased):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        bootstrap = model.part("quotient")["bootstrap"]
        self.average = bootstrap.mean(axis=0)
        self.members = bootstrap.reshape(len(bootstrap), -1, 3)
        self._energy = sum(member.T @ member for member in self.members)

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        model = with_morphable_model(training, model)
        bases = np.stack([basis_of(person) for person in shape_free_people(training, model)])
        people = bases.reshape(2, -1, HEIGHT, WIDTH, 3).mean(axis=0)  # With their mirror images.
        groups = np.array_split(people, np.clip(len(people) // _PEOPLE_PER_MEMBER, 1, _MEMBERS))
        bootstrap = np.array([group.mean(axis=0) for group in groups], np.float16)
        return model.with_part("quotient", {"bootstrap": bootstrap})

    def light_of(self, image: Array) -> Array:
        """The x that minimises the sum of |A_i x - a_i image|^2, where the a_i have a fixed sum."""
        overlaps = image.ravel() @ self.members / max(np.linalg.norm(image), 1e-6)
        spread = overlaps - overlaps.mean(axis=0)
        return np.linalg.lstsq(self._energy - spread.T @ spread, overlaps.sum(axis=0))[0]

    def relit(self, crop: Array, own: Array, where: Array, towards: Array) -> Iterable[Array]:
        average = sample(self.average, where)
        floor = DEEPEST_SHADOW * np.linalg.norm(average, axis=2) + np.float32(1e-6)
        quotient = crop / np.maximum(average @ own, floor)
        return np.tensordot(towards, np.moveaxis(average, 2, 0) * quotient, 1)
