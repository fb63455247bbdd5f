"""From a decoded video frame, in any colour space, to RGB."""

import threading
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected

# Matrix coefficients, as ITU-T H.273 numbers them.
_UNSPECIFIED, _RESERVED, _YCGCO, _BT2020, _BT2020_CONSTANT_LUMINANCE = 2, 3, 8, 9, 10
_NEAREST = {_RESERVED: _UNSPECIFIED, _BT2020_CONSTANT_LUMINANCE: _BT2020}
_FULL_RANGE = 2
_YCGCO_TO_RGB = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)

_per_thread = threading.local()


def rgb(picture: Any, width: int) -> Array:
    """(H, `width`, 3) uint8. Raises `Rejected` for colours that cannot be converted."""
    space = int(picture.colorspace)
    try:
        if space == _YCGCO:
            return _from_ycgco(picture, width)
        picture.colorspace = _NEAREST.get(space, space)
        return _converted(picture, width, "rgb24")
    except av.MemoryError:
        raise
    except (av.FFmpegError, OSError) as error:
        raise Rejected(
            f"its colours ({picture.format.name}, matrix coefficients {space}) cannot be "
            "converted; export it in BT.709"
        ) from error
    finally:
        picture.colorspace = space


def _from_ycgco(picture: Any, width: int) -> Array:
    """FFmpeg has no such conversion, so it only brings the planes to one size."""
    picture.colorspace = _UNSPECIFIED
    planes = _converted(picture, width, "yuv444p")
    pixels = (np.moveaxis(planes, 0, 2) - np.array([0, 128, 128], np.float32)) @ _YCGCO_TO_RGB
    if picture.color_range != _FULL_RANGE:
        pixels = (pixels - 16) * (255 / 219)
    return pixels.clip(0, 255).round().astype(np.uint8)


def _converted(picture: Any, width: int, format: str) -> Array:
    if not hasattr(_per_thread, "converter"):
        _per_thread.converter = VideoReformatter()
    return _per_thread.converter.reformat(picture, width, format=format, threads=1).to_ndarray()
