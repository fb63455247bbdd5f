"""Relighters that render the extreme rays of a person's illumination cone."""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import directions
from morf_dist.core.person import Fit
from morf_dist.relighting.cones.basis import factor
from morf_dist.relighting.cones.registration import registered
from morf_dist.relighting.cones.shadows import visibility
from morf_dist.relighting.cones.surface import face_like, heights, integrable
from morf_dist.relighting.morf.base import grey_levels
from morf_dist.relighting.relighter import Relighter

# Clipping would bend the cone, so nearly all of the albedo is kept below this grey level.
_WHITE = 230
_EXPLAINING_LIGHTS = np.array([(60, 10), (0, 65), (-60, 10)])


class AttachedCone(Relighter):
    """Shadows fall only where the surface faces away from the light.

    The state is four images: the three columns of the basis, then the heights.
    """

    joint_only = True

    def fit(self, crops: Array) -> Fit:
        if len(crops) < 3:
            raise Rejected(
                f"a cone needs at least 3 photos under different lights, not {len(crops)}"
            )
        basis = face_like(integrable(factor(registered(crops))))
        basis *= _WHITE / np.percentile(np.linalg.norm(basis, axis=2), 98)
        layers = np.dstack([basis.clip(-1000, 1000), heights(basis)])
        return Fit(0, np.moveaxis(layers, 2, 0).astype(np.float16).ravel())

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        return grey_levels(self.radiance(*unpacked(state), directions(lights).astype(np.float32)))

    def radiance(self, basis: Array, surface: Array, towards: Array) -> Array:
        """B s for unit vectors (k, 3), as (k, HEIGHT, WIDTH); negative in attached shadows."""
        return np.tensordot(towards, basis, 1)

    def explain(self, crop: Array, state: Array) -> dict[str, Array]:
        """Grey pictures of the fit: the basis's columns, the heights, and three lights' shadows."""
        basis, surface = unpacked(state)
        lit = self.radiance(basis, surface, directions(_EXPLAINING_LIGHTS))
        albedo = np.linalg.norm(basis, axis=0)
        return {
            "basis": np.hstack(list(grey_levels([*(basis[:2] / 2 + 128), basis[2]]))),
            "surface": cv2.convertScaleAbs(surface - surface.min(), alpha=255 / np.ptp(surface)),
            "shadows": np.hstack(list(grey_levels(255 * lit / (albedo + 1e-6)))),
        }


class CastCone(AttachedCone):
    """Adds the shadows that the recovered surface casts on itself."""

    def radiance(self, basis: Array, surface: Array, towards: Array) -> Array:
        return super().radiance(basis, surface, towards) * visibility(surface, towards)


def unpacked(state: Array) -> tuple[Array, Array]:
    """The basis (3, HEIGHT, WIDTH) and the heights (HEIGHT, WIDTH) in a cone's state."""
    layers = state.astype(np.float32).reshape(4, HEIGHT, WIDTH)
    return layers[:3], layers[3]
