"""Synthetic people, drawn from the model's own shape and texture bases. None of them exists."""

from functools import lru_cache

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.relighting.morf.sampling import FaceSampler

_sampler = lru_cache(2)(FaceSampler)


def synthetic_photo(model: Model, person: int, light: tuple[float, float] = (0, 0)) -> Array:
    """A tight grey crop of person number `person` under `light`, (HEIGHT, WIDTH) uint8."""
    return _sampler(model).photo(person, light)
