"""`morf-log`: MoRF with the illumination field in the log domain."""

from functools import lru_cache

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.core.person import Fit
from morf_dist.core.settings import MAX_LIGHTS
from morf_dist.relighting.morf.base import (
    WARP_SIZE,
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
        where = reference_positions(state[:WARP_SIZE])
        *own_light, strength = state[WARP_SIZE:].tolist()
        floor = np.full(crop.shape, FLOOR, np.float32)
        texture = (crop + floor) / sample(self._ratio(*own_light), where) ** strength
        relit = np.empty((len(lights), *crop.shape), np.uint8)
        for image, light in zip(relit, lights.tolist(), strict=True):
            lit = sample(self._ratio(*light), where) * texture
            cv2.subtract(lit, floor, image, dtype=cv2.CV_8U)
        return relit
