"""`morf-log`: MoRF with the illumination field in the log domain."""

from functools import lru_cache

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.blur import blurred
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.settings import MAX_LIGHTS
from morf_dist.relighting.morf.base import (
    WARP_SIZE,
    packed_forward_warp,
    reference_positions,
)
from morf_dist.relighting.morf.form import MorfForm
from morf_dist.relighting.morf.light_reading import with_ambient
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import sample, warped

# Above this directionality, a photo's light is divided out as a lone lamp's.
_LONE_LAMP = 0.8
# A photo's own light is rounded to this many degrees, so that people share cached fields.
_LIGHT_STEP = 6


class LogMorf(MorfForm):
    """A state is the warp, the photo's own light, and one number for the kind of that light.

    From 0 to 1 it is a lone lamp's strength. Below 0 it is minus the directionality of a lamp
    in ambient light.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._ratio = lru_cache(2 * MAX_LIGHTS)(
            lambda *light: np.exp(self.field.at(np.array(light)))
        )

    def fit(self, crops: Array) -> Fit:
        """Of several photos the most frontally lit is relit; the mean field needs no others."""
        frontal = self.most_frontal(crops)
        warp = self.morphable.fit(crops[frontal])
        own = self.field.read_light(warped(crops[frontal], warp))
        kind = min(own.strength, 1) if own.directionality > _LONE_LAMP else -own.directionality
        light = np.round(own.light / _LIGHT_STEP) * _LIGHT_STEP
        state = np.concatenate([packed_forward_warp(warp), light, [kind]])
        return Fit(frontal, state.astype(np.float16))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        where = reference_positions(state[:WARP_SIZE])
        floor = np.full(crop.shape, FLOOR, np.float32)
        texture = (crop + floor) / sample(self._own_shading(*state[WARP_SIZE:].tolist()), where)
        relit = np.empty((len(lights), *crop.shape), np.uint8)
        for image, light in zip(relit, lights.tolist(), strict=True):
            lit = sample(self._ratio(*light), where) * texture
            cv2.subtract(lit, floor, image, dtype=cv2.CV_8U)
        return relit

    def _own_shading(self, azimuth: float, elevation: float, kind: float) -> Array:
        lamp = self._ratio(azimuth, elevation)
        if kind >= 0:
            return lamp**kind
        # Such a light is read less surely, and sharp shadows in the wrong place would leave marks.
        return blurred(with_ambient(lamp, self.field.ambient, -kind), 2, size=9)
