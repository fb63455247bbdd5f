"""An enrolled photo, for people to look at."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.person import Photo
from morf_dist.inputs.decoding import decode


def upright_picture(photo: Photo) -> Array:
    """Its stored picture, given the quarter turns that set the face upright; or else its crop."""
    if not photo.picture:
        return photo.crop
    across, down = photo.picture.to_picture[:, 0]
    turns = round(np.arctan2(down, across) / (np.pi / 2))
    return np.ascontiguousarray(np.rot90(decode(photo.picture.jpeg), turns))
