"""A face, cut out of a photo and brought into the working frame."""

from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array

HEIGHT, WIDTH = 96, 84
CHIP_SIZE = 150

# Where the working frame puts dlib's five landmarks, as (x, y): the outer and inner corner
# of the eye on the image's right, the same for the other eye, and the base of the nose.
LANDMARKS = np.array(
    [(75.6, 24.2), (55.7, 24.8), (7.4, 24.2), (27.3, 24.8), (41.5, 58.4)], np.float32
)


@dataclass(frozen=True)
class Face:
    crop: Array
    """Grey working image, (HEIGHT, WIDTH) uint8."""
    chip: Array
    """RGB input for face networks, framed as dlib frames it, (CHIP_SIZE, CHIP_SIZE, 3) uint8."""
    transform: Array
    """Affine map from crop pixels to pixels of the upright photo, (2, 3)."""
    confidence: float = 1.0
    """How sure the detector is that this is a face, from 0 to 1."""
    cut_off: float = 0.0
    """The share of the chip that lies beyond the photo's edge, as it does in a tight crop."""

    @property
    def resolution(self) -> float:
        """Photo pixels per crop pixel; under 1, the crop is an enlargement."""
        return float(np.sqrt(abs(np.linalg.det(self.transform[:, :2]))))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the crop in the photo; it may pass the photo's edge."""
        corners = np.array([(x, y, 1) for x in (0, WIDTH - 1) for y in (0, HEIGHT - 1)])
        points = corners @ self.transform.T
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        return round(left), round(top), round(right), round(bottom)
