"""From a video to upright frames, with FFmpeg."""

import errno
import os
import ssl
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BufferedRandom, BufferedReader
from pathlib import Path
from typing import IO, Any

import av
import cv2
import numpy as np
from av.container import InputContainer

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.outages import is_outage
from morf_dist.core.storage import (
    StorageError,
    Unavailable,
    absolute,
    explained,
    is_s3,
    read_chunks,
)
from morf_dist.inputs.colour import rgb
from morf_dist.inputs.video import Video, is_feed

STALL = 10.0
"""Seconds of silence after which a connection counts as lost."""
MAX_FRAME_PIXELS = 40_000_000

# Containers round their length, and some count a last sound that they do not hold.
_MISSING_SECONDS = 1.0
# One set of options serves every protocol, and each uses only its own.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


class Disconnected(Rejected):
    """The connection to a camera or server failed, which says nothing about the video."""


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    pixels: Callable[[], Array]
    """Gives the upright RGB picture. That takes time, which a dropped frame need not cost."""


@contextmanager
def opened(video: Video) -> Iterator[InputContainer]:
    """The source, ready for `decoded`. Raises `Rejected`, unless a store or this machine fails."""
    with ExitStack() as stack:
        try:
            container = stack.enter_context(_open(video, stack))
        except (av.FFmpegError, OSError) as error:
            # FFmpeg's own message quotes the URL, password and all.
            raise _failure(error, video.name, is_feed(video.location)) from None
        except StorageError as error:
            raise Rejected(str(error)) from error
        yield container


def frames_in(file: IO[bytes]) -> Iterator[Frame]:
    """As `decoded`, for a video that is at hand."""
    try:
        container = _open_file(file)
    except av.FFmpegError as error:
        raise _failure(error, "a video", remote=False) from None
    with container:
        yield from decoded(container)


def decoded(container: InputContainer) -> Iterator[Frame]:
    """Every frame that can be read. If some could not, it then raises `Rejected`."""
    stream: Any = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise Rejected("it holds no video that can be decoded")
    decoder = stream.codec_context
    decoder.thread_type = "AUTO"
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    if decoder.width * decoder.height > MAX_FRAME_PIXELS:
        raise Rejected(f"its frames are over the limit of {MAX_FRAME_PIXELS // 10**6} megapixels")
    usual_step = 1 / float(stream.guessed_rate or 25)
    time, last = 0.0, None
    for number, picture in enumerate(_pictures(container, stream)):
        stamp = picture.best_effort_timestamp
        if number == 0:
            upright = partial(_upright, _display_matrix(picture), stream.sample_aspect_ratio or 1)
        else:
            # Raw streams have no clock, and joined recordings set theirs back.
            step = float((stamp - last) * stream.time_base) if None not in (stamp, last) else 0
            time += step if step > 0 else usual_step
        last = stamp
        yield Frame(number, time, partial(upright, picture))


def _open(video: Video, stack: ExitStack) -> InputContainer:
    if not is_feed(video.location):
        if not (file := _file(video.location, stack)).peek():
            raise Rejected("the file is empty")
        return _open_file(file)
    if video.camera is None:
        return av.open(video.location, "r", container_options=_network_options(), timeout=STALL)
    if sys.platform == "darwin":
        return av.open(str(video.camera), "r", format="avfoundation", options={"framerate": "30"})
    return av.open(f"/dev/video{video.camera}", "r", format="v4l2", timeout=STALL)


def _open_file(file: IO[bytes]) -> InputContainer:
    # With no protocol allowed, a playlist under a video's name cannot open anything else.
    # Made-up timestamps would come out of order in AVI files.
    options = {"protocol_whitelist": "none", "fflags": "-genpts"}
    return av.open(file, "r", container_options=options)


def _file(path: str, stack: ExitStack) -> BufferedReader | BufferedRandom:
    if not is_s3(path):
        with explained("read", path):
            return stack.enter_context(Path(absolute(path)).open("rb"))
    try:
        spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
        spool.writelines(read_chunks(path))
        spool.seek(0)
    except OSError as error:
        raise Unavailable(f"cannot keep {path} in TMPDIR: {error.strerror}") from error
    return spool


def _network_options() -> dict[str, str]:
    return {
        "rtsp_flags": "prefer_tcp",
        "allowed_media_types": "video",
        "analyzeduration": "500000",
        "tls_verify": "1",
        "ca_file": ssl.get_default_verify_paths().cafile or os.devnull,
    }


def _pictures(container: InputContainer, stream: Any) -> Iterator[Any]:
    damaged, end = 0, 0.0
    try:
        for packet in container.demux():
            if (stamp := packet.pts or packet.dts) and packet.time_base:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                try:
                    yield from packet.decode()
                except av.InvalidDataError:
                    damaged += 1
    except (av.FFmpegError, OSError) as error:
        raise _failure(error, container.name, is_feed(container.name)) from None
    length = (container.duration or 0) / av.time_base
    if end and end < length - _MISSING_SECONDS:
        raise Rejected(f"the video is truncated: it ends after {end:.1f} of {length:.1f} s")
    if damaged:
        raise Rejected(f"the video is damaged: {damaged} of its frames could not be read")


def _failure(error: av.FFmpegError | OSError, name: str, remote: bool) -> Rejected | Unavailable:
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return Rejected("not a video, or one that is cut off or damaged")
    if remote:
        silent = isinstance(error, av.ExitError)
        return Disconnected(f"no answer for {STALL:g} s" if silent else str(error.strerror))
    # The disk's errors come from Python's file. FFmpeg uses the same numbers for damage.
    if error.errno == errno.ENOMEM or (not isinstance(error, av.FFmpegError) and is_outage(error)):
        return Unavailable(f"cannot read {name}: {error.strerror}")
    return Rejected(f"the video cannot be decoded: {error.strerror}")


def _display_matrix(picture: Any) -> Array:
    """How a phone was held: the map (x, y) @ matrix from stored to upright pixels."""
    stored = picture.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2] if stored else np.eye(2)


def _upright(matrix: Array, pixel_aspect: float, picture: Any) -> Array:
    width = min(max(round(picture.width * pixel_aspect), 1), 4 * picture.width)
    pixels = rgb(picture, width)
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = cv2.transpose(pixels), matrix[::-1]
    if matrix[0, 0] < 0:
        pixels = cv2.flip(pixels, 1)
    return cv2.flip(pixels, 0) if matrix[1, 1] < 0 else pixels
