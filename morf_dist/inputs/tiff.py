"""TIFF files of floats, most of which Pillow does not open and OpenCV does."""

import io
from typing import Any

import numpy as np
from PIL import ExifTags, TiffImagePlugin

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.inputs.memory import Need
from morf_dist.inputs.pixels import eight_bits

_Tag = ExifTags.Base
_FLOATS, _PLANES = 3, 2


def float_need(data: bytes) -> Need | None:
    """What decoding takes, if `data` is a TIFF of floats that Pillow does not open."""
    tags = _tags(data)
    if not tags or _FLOATS not in tags.get(_Tag.SampleFormat, ()):
        return None
    channels, bits = tags.get(_Tag.SamplesPerPixel, 1), tags[_Tag.BitsPerSample][0]
    if (channels, bits) == (1, 32):
        return None
    planes = channels > 1 and tags.get(_Tag.PlanarConfiguration) == _PLANES
    if planes or bits not in (32, 64) or channels not in (1, 3, 4):
        raise Rejected(
            "a TIFF of floats is read only as grey or interleaved RGB of 32 or 64 bits; "
            "export it as PNG"
        )
    # The picture, and a strip that may be as large.
    cost = 2 * channels * bits / 8 + channels
    return Need(tags[_Tag.ImageWidth], tags[_Tag.ImageLength], cost, "such a TIFF")


def float_pixels(data: bytes) -> Array:
    """Upright (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA, uint8."""
    import cv2

    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its pixels are unreadable")
    pixels = eight_bits(values)
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _tags(data: bytes) -> Any:
    if data[:4] not in TiffImagePlugin.PREFIXES:
        return None
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == ord("+") else 8])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags
