"""Pictures into a video file."""

from fractions import Fraction
from typing import IO, Any

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace

from morf_dist.core.arrays import Array

_TICK = Fraction(1, 90_000)
# In fragments, so that a recording that is cut short can still be played.
_CONTAINER = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
# With no frames held back, which would cost memory and shift a fragmented file's clock.
_ENCODER = {"preset": "veryfast", "tune": "zerolatency", "crf": "20", "g": "50"}


class Recording:
    """H.264 in MP4, without sound, in the size of its first picture."""

    def __init__(self, file: IO[bytes]) -> None:
        self._container = av.open(file, "w", format="mp4", container_options=_CONTAINER)
        self._stream: Any = self._container.add_stream("libx264", options=_ENCODER)
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        # Else players would guess the colours of a large picture wrongly.
        self._stream.codec_context.colorspace = Colorspace.ITU601
        self._last = -1

    def add(self, picture: Array, time: float) -> None:
        """An RGB `picture`, to be shown `time` seconds from the start."""
        # H.264 keeps colour at half size, so its sides are even.
        height, width = picture.shape[:2]
        picture = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        encoder = self._stream.codec_context
        if self._last < 0:
            encoder.height, encoder.width = picture.shape[:2]
        frame = av.VideoFrame.from_ndarray(picture.view(np.uint8), "rgb24")
        frame.pts = self._last = max(round(time / _TICK), self._last + 1)
        frame.time_base = _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
