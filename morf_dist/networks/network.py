"""The network protocol: faces in, an embedding of each out."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ARCFACE_FRAME, Face, InputFrame


class Weaknesses(NamedTuple):
    """The share of a fused score that a network leaves to block correlation, at the worst."""

    harsh_light: float
    small_face: float
    tight_crop: float


class Network:
    """A subclass implements `run`. The defaults suit a network trained as ArcFace is."""

    name: str
    width: int
    """The length of an embedding."""
    frame: InputFrame = ARCFACE_FRAME
    stranger_distance = 1.38
    """The usual distance between the unit embeddings of two different people."""
    stranger_spread = 0.045
    """The standard deviation of that distance's logarithm."""
    weaknesses = Weaknesses(0.4, 0.2, 0.2)
    shortlists_alone = False
    """Whether it puts the right person near the top in any light, with no codes by lighting."""

    def run(self, images: Array) -> Array:
        """Embeddings (n, width) float32 of RGB images (n, side, side, 3) uint8 in `frame`."""
        raise NotImplementedError

    def embed(self, faces: Sequence[Face]) -> Array:
        """(len(faces), width) float32. An embedding does not depend on the other faces."""
        images = [_brightened(face.cut(self.frame), self.frame) for face in faces]
        return self.run(np.stack(images)) if images else np.empty((0, self.width), np.float32)


def _brightened(image: Array, frame: InputFrame) -> Array:
    """A dark face, raised towards the exposure that networks are trained on; others as they are."""
    left, top, right, bottom = frame.inner_face
    levels = np.sort(image[top:bottom:2, left:right:2, 1], axis=None, kind="stable") + 1.0
    median, highlight = levels[len(levels) // 2], max(levels[-len(levels) // 100], 16)
    darkness = np.interp(median, (50, 90), (1, 0))
    if not darkness:
        return image
    white = highlight * 255 / max(highlight, 200)
    gamma = np.clip(np.log(110 / 255) / np.log(min(median / white, 0.5)), 0.35, 1)
    plain = np.arange(256)
    lifted = 255 * np.minimum((plain + 1) / white, 1) ** gamma
    return cv2.LUT(image, np.rint(plain + darkness * (lifted - plain)).astype(np.uint8))
