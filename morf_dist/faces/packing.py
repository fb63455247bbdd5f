"""An aligned face as bytes, so that a face found on one machine can be searched for on another."""

from typing import Any

import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.face import ALL_LANDMARKS, HEIGHT, WIDTH, Face

MEDIA_TYPE = "application/x-morf-face"

_GEOMETRY: list[Any] = [
    ("transform", "<f8", (2, 3)),
    ("to_picture", "<f8", (2, 3)),
    ("landmarks", "<f8", ALL_LANDMARKS.shape),
    ("confidence", "<f8"),
]
_HEADER = np.dtype([*_GEOMETRY, ("crop", "u1", (HEIGHT, WIDTH)), ("shape", "<u2", (3,))])
# Real faces lie far within these limits, which bound the work of cutting a network's input.
_FARTHEST, _FARTHEST_LANDMARK = 1e6, 20 * WIDTH


def pack_face(face: Face) -> bytes:
    shape = np.atleast_3d(face.picture).shape
    fields = (*(getattr(face, field[0]) for field in _GEOMETRY), face.crop, shape)
    return np.array(fields, _HEADER).tobytes() + face.picture.tobytes()


def unpack_face(data: bytes) -> Face:
    """The face that `pack_face` packed. Raises `Rejected`."""
    if len(data) <= _HEADER.itemsize:
        raise Rejected(f"an aligned face has over {_HEADER.itemsize} bytes, not {len(data)}")
    header = np.frombuffer(bytearray(data[: _HEADER.itemsize]), _HEADER)[0]
    transform, to_picture, landmarks, confidence, crop, shape = header
    pixels = np.frombuffer(data, np.uint8, offset=_HEADER.itemsize)
    if shape[2] not in (1, 3) or shape.max() > 4096 or len(pixels) != np.prod(shape, dtype=int):
        raise Rejected("the aligned face's picture does not have the size that it states")
    if not (
        (np.abs([transform, to_picture]) < _FARTHEST).all()
        and np.abs(landmarks @ to_picture[:, :2].T).max() < _FARTHEST_LANDMARK
        and 0 <= confidence <= 1
    ):
        raise Rejected("the aligned face's position or confidence is out of range")
    picture = pixels.reshape(shape if shape[2] == 3 else shape[:2])
    return Face(crop, transform, picture, to_picture, landmarks, float(confidence))
