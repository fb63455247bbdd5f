"""The light, size and framing of a photo that a gallery keeps."""

import numpy as np

from morf_dist.core.face import ALL_LANDMARKS, Face
from morf_dist.core.person import Photo
from morf_dist.faces.compression import decompressed
from morf_dist.matching.indexed import Conditions


def conditions_of(photo: Photo) -> Conditions:
    """Without its picture, as in format 1, a photo's framing is unknown and counts as loose."""
    if photo.picture:
        return Conditions.of(decompressed(photo))
    same = np.eye(2, 3)
    face = Face(photo.crop, photo.resolution * same, photo.crop, same, ALL_LANDMARKS)
    return Conditions.of(face)._replace(tightness=0)
