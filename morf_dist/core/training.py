"""What the parts of a model learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import obliquity


@dataclass(frozen=True)
class LitPerson:
    """One person in one pose under known lights; the crops are aligned with each other."""

    name: str
    crops: Array
    """(n, HEIGHT, WIDTH) uint8."""
    lights: Array
    """(n, 2)."""

    @property
    def frontal(self) -> Array:
        """The most frontally lit crop, which the MoRF paper calls the texture."""
        return self.crops[np.argmin(obliquity(self.lights))]

    def mirrored(self) -> "LitPerson":
        return LitPerson(self.name, self.crops[..., ::-1].copy(), self.lights * (-1, 1))


@dataclass(frozen=True)
class TrainingSet:
    lit: Sequence[LitPerson]
    textures: Array
    """Ordinary photos of further people, one each, (n, HEIGHT, WIDTH) uint8; may be empty."""

    def frontal_crops(self) -> Array:
        """One evenly lit crop of everybody."""
        return np.concatenate([[person.frontal for person in self.lit], self.textures])
