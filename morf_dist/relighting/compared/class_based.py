"""What the compared single-photo relighters share.

Each knows how faces in general take the light. That knowledge is learned on the reference face
and warped onto the photo, as MoRF's is, so a comparison measures only the model of reflectance.
"""

from collections.abc import Iterable

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.lights import angles, directions, obliquity
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.training import LitPerson
from morf_dist.relighting.cones.basis import photometric_stereo
from morf_dist.relighting.morf.base import (
    WARP_SIZE,
    grey_levels,
    morphable_model,
    packed_forward_warp,
    reference_positions,
)
from morf_dist.relighting.morf.warps import warped
from morf_dist.relighting.relighter import Relighter

# Under lights further from the camera, in degrees, most of a face is in shadow.
_MOSTLY_LIT = 60
_FEWEST_PHOTOS = 9


class ClassBased(Relighter):
    """A subclass implements `light_of` and `relit`."""

    default_grid = "paper"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.morphable = morphable_model(model)

    def light_of(self, image: Array) -> Array:
        """A vector (3,) of any length towards the light of an image on the reference face."""
        raise NotImplementedError

    def relit(self, crop: Array, own: Array, where: Array, towards: Array) -> Iterable[Array]:
        """`crop`, lit from the unit vector `own`, under each of the unit vectors `towards`.

        `where` gives each pixel's position on the reference face.
        """
        raise NotImplementedError

    def fit(self, crops: Array) -> Fit:
        """Of several photos, the most frontally lit is relit."""
        lights = angles(np.stack([self.light_of(crop.astype(np.float32)) for crop in crops]))
        frontal = int(np.argmin(obliquity(lights)))
        warp = self.morphable.fit(crops[frontal])
        light = angles(self.light_of(warped(crops[frontal], warp)))
        return Fit(frontal, np.concatenate([packed_forward_warp(warp), light]).astype(np.float16))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        warp, own = np.split(state.astype(np.float32), [WARP_SIZE])
        towards = directions(lights).astype(np.float32)
        return grey_levels(self.relit(crop, directions(own), reference_positions(warp), towards))


def exposure(person: LitPerson) -> float:
    return max(float(person.frontal.mean()), 1)


def basis_of(person: LitPerson) -> Array:
    """Albedo times normal, (HEIGHT, WIDTH, 3), scaled so that the frontal image has mean 1."""
    slant = obliquity(person.lights)
    chosen = np.argsort(slant)[: max(_FEWEST_PHOTOS, (slant <= _MOSTLY_LIT).sum())]
    basis = photometric_stereo(person.crops[chosen], directions(person.lights[chosen]))
    return basis / exposure(person)
