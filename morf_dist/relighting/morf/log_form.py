"""`morf-log`: MoRF with the illumination field in the log domain."""

from functools import lru_cache

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.settings import MAX_LIGHTS
from morf_dist.relighting.morf.base import (
    WARP_SIZE,
    grey_levels,
    packed_forward_warp,
    reference_positions,
)
from morf_dist.relighting.morf.form import MorfForm
from morf_dist.relighting.morf.reflectance import FLOOR
from morf_dist.relighting.morf.warps import sample, warped


class LogMorf(MorfForm):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._ratio = lru_cache(2 * MAX_LIGHTS)(
            lambda *light: np.exp(self.field.at(np.array(light)))
        )

    def fit(self, crops: Array) -> Fit:
        """Of several photos the most frontally lit is relit; the mean field needs no others."""
        frontal = self.most_frontal(crops)
        warp = self.morphable.fit(crops[frontal])
        light, strength, _ = self.field.read_light(warped(crops[frontal], warp))
        state = np.concatenate([packed_forward_warp(warp), light, [min(strength, 1)]])
        return Fit(frontal, state.astype(np.float16))

    def render(self, crop: Array, state: Array, lights: Array) -> Array:
        warp, own_light, strength = np.split(state.astype(np.float32), [WARP_SIZE, WARP_SIZE + 2])
        where = reference_positions(warp)
        own_shading = sample(self._ratio(*own_light.tolist()), where) ** strength
        texture = (crop + np.float32(FLOOR)) / own_shading
        return grey_levels(
            texture * sample(self._ratio(*light), where) - FLOOR for light in lights.tolist()
        )
