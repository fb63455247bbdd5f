"""An aligned face as bytes, so that a face found on one machine can be searched for on another."""

import numpy as np

from morf_dist.core.errors import Rejected
from morf_dist.core.face import CHIP_SIZE, HEIGHT, WIDTH, Face

MEDIA_TYPE = "application/x-morf-face"

_LAYOUT = np.dtype(
    [
        ("transform", "<f8", (2, 3)),
        ("confidence", "<f8"),
        ("cut_off", "<f8"),
        ("crop", "u1", (HEIGHT, WIDTH)),
        ("chip", "u1", (CHIP_SIZE, CHIP_SIZE, 3)),
    ]
)
_FARTHEST = 1e6


def pack_face(face: Face) -> bytes:
    return np.array(tuple(getattr(face, name) for name in _LAYOUT.names or ()), _LAYOUT).tobytes()


def unpack_face(data: bytes) -> Face:
    """The face that `pack_face` packed. Raises `Rejected`."""
    if len(data) != _LAYOUT.itemsize:
        raise Rejected(f"an aligned face has {_LAYOUT.itemsize} bytes, not {len(data)}")
    transform, confidence, cut_off, crop, chip = np.frombuffer(bytearray(data), _LAYOUT)[0]
    if not ((np.abs(transform) < _FARTHEST).all() and 0 <= confidence <= 1 and 0 <= cut_off <= 1):
        raise Rejected("the aligned face's position or confidence is out of range")
    return Face(crop, chip, transform, float(confidence), float(cut_off))
