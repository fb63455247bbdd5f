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
        warp, own_light, strength = np.split(state.astype(np.float32), [WARP_SIZE, WARP_SIZE + 2])
        where = reference_positions(warp)
        own_shading = sample(self._ratio(*own_light.tolist()), where) ** strength
        texture = (crop + np.float32(FLOOR)) / own_shading
        # OpenCV warps four channels in the time of one.
        textures = cv2.merge([texture] * 4)
        relit: list[Array] = []
        for start in range(0, len(lights), 4):
            ratios = [self._ratio(*light) for light in lights[start : start + 4].tolist()]
            lit = sample(cv2.merge((ratios * 4)[:4]), where) * textures
            relit += cv2.split(cv2.subtract(lit, np.full(4, FLOOR, float), dtype=cv2.CV_8U))
        return np.array(relit[: len(lights)], np.uint8).reshape(-1, *crop.shape)
