"""A video's frames at the pace of their reader: all of a recording's, the newest of a camera's."""

import errno
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from morf_dist.core.errors import MorfError, Rejected
from morf_dist.inputs import frames, hls
from morf_dist.inputs.frames import Disconnected, Frame, decoded, opened
from morf_dist.inputs.video import Video, is_feed

# Frames arrive in bursts, and a search holds up the next few.
_WAITING = 16
_SECONDS_BETWEEN_TRIES = 1.0
_SECONDS_BETWEEN_COUNTS = 30.0
_ENDED = "the stream ended"

_log = logging.getLogger(__name__)


class Playback(NamedTuple):
    frames: Iterator[Frame]
    live: bool


@contextmanager
def played(video: Video) -> Iterator[Playback]:
    """A faulty file raises `Rejected`; a camera or URL that is out of reach fails the job."""
    with ExitStack() as stack:
        try:
            playback = _playback(video, stack)
        except Rejected as error:
            if is_feed(video.location):
                raise MorfError(f"cannot open {video.name}: {error}") from None
            raise
        yield playback


def _playback(video: Video, stack: ExitStack) -> Playback:
    # A playlist's URL mostly shows what it is. If not, FFmpeg does, or fails at its segments.
    if ".m3u8" in video.location.lower() and (stream := hls.find(video)):
        return Playback(stream.frames(), stream.live)
    try:
        container = stack.enter_context(opened(video))
    except Rejected as error:
        if isinstance(error, Disconnected) or not (stream := hls.find(video)):
            raise
        return Playback(stream.frames(), stream.live)
    if container.format.name == "hls" and (stream := hls.find(video)):
        stack.close()
        return Playback(stream.frames(), stream.live)
    # What a web server gives with its size is a recording.
    if not is_feed(video.location) or (container.size or 0) > 0:
        return Playback(_recording(video, decoded(container)), live=False)
    feed = _Feed(video, decoded(container), stack.pop_all())
    return Playback(iter(stack.enter_context(closing(feed))), live=True)


def _recording(video: Video, source: Iterator[Frame]) -> Iterator[Frame]:
    try:
        yield from source
    except Disconnected as error:
        raise MorfError(f"lost {video.name}: {error}") from None


class _Feed:
    """Reads a live source on a thread, so that it never waits, and reconnects when it is lost."""

    def __init__(self, video: Video, first: Iterator[Frame], connection: ExitStack) -> None:
        self._video = video
        self._waiting: deque[Frame] = deque(maxlen=_WAITING)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._received = self._dropped = self._counted = 0
        self._start = self._last_count = time.monotonic()
        self._problem: str | None = None
        self._reading = True
        self._thread = threading.Thread(target=self._read, args=(first, connection), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Frame]:
        while frame := self._next():
            yield frame
            if time.monotonic() - self._last_count > _SECONDS_BETWEEN_COUNTS:
                self._count_dropped()

    def close(self) -> None:
        self._closed.set()
        # A thread that waits for a silent camera ends by itself.
        self._thread.join(1)
        self._count_dropped()

    def _next(self) -> Frame | None:
        patience = min(self._video.reconnect + 2 * frames.STALL, threading.TIMEOUT_MAX)
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._reading, patience)
            if self._waiting:
                return self._waiting.popleft()
        if self._problem == _ENDED and not self._video.reconnect:
            return None
        raise MorfError(f"lost {self._video.name}: {self._problem or 'it sends no pictures'}")

    def _read(self, first: Iterator[Frame], connection: ExitStack) -> None:
        try:
            with connection:
                self._receive(first)
            while self._video.reconnect and not self._closed.is_set():
                _log.warning("Lost %s: %s. Reconnecting.", self._video.name, self._problem)
                if not self._resume():
                    return
        finally:
            with self._changed:
                self._reading = False
                self._changed.notify()

    def _resume(self) -> bool:
        """Whether the source came back in time. If so, returns when it is lost again."""
        deadline, before = time.monotonic() + self._video.reconnect, self._received
        while not self._closed.wait(_SECONDS_BETWEEN_TRIES):
            try:
                with opened(self._video) as container:
                    self._receive(decoded(container))
            except Rejected as error:
                self._problem = str(error)
            if self._received > before or time.monotonic() > deadline:
                break
        return self._received > before

    def _receive(self, source: Iterator[Frame]) -> None:
        try:
            for frame in source:
                if self._closed.is_set():
                    return
                if self._problem:
                    _log.warning("%s is back.", self._video.name)
                    self._problem = None
                self._put(frame)
            self._problem = _ENDED
        except Rejected as error:
            # That is what FFmpeg calls it when a web camera hangs up.
            self._problem = _ENDED if str(error) == os.strerror(errno.EIO) else str(error)

    def _put(self, frame: Frame) -> None:
        # A camera's own clock starts again with each connection, if it has one at all.
        now = time.monotonic()
        if not self._received:
            self._start = now
        with self._changed:
            self._dropped += len(self._waiting) == _WAITING
            self._waiting.append(replace(frame, number=self._received, time=now - self._start))
            self._received += 1
            self._changed.notify()

    def _count_dropped(self) -> None:
        if self._dropped > self._counted:
            name, dropped, received = self._video.name, self._dropped, self._received
            _log.warning("Dropped %d of %d frames of %s to keep up.", dropped, received, name)
        self._counted, self._last_count = self._dropped, time.monotonic()
