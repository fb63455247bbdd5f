"""Playing an HLS stream, a segment at a time.

FFmpeg's own reader finds no certificates for a segment, skips one that fails, and takes a
stalled stream for a finished one.
"""

import io
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeVar

import av

from morf_dist.core.errors import MorfError, Rejected
from morf_dist.inputs import frames, playlists
from morf_dist.inputs.frames import Disconnected, Frame, frames_in
from morf_dist.inputs.playlists import Part, Playlist, Segment
from morf_dist.inputs.video import Video
from morf_dist.inputs.web import Missing, Web

T = TypeVar("T")

MAX_PLAYLIST_BYTES, MAX_SEGMENT_BYTES = 16 << 20, 256 << 20

# A live stream is joined this many segments before its end, as players do.
_LIVE_EDGE = 3
_SECONDS_BETWEEN_TRIES = 1.0

_log = logging.getLogger(__name__)


def find(video: Video) -> "Stream | None":
    """The stream at the video's URL, or None if no playlist is there. Raises `Rejected`."""
    if not video.location.startswith(("http://", "https://")):
        return None
    web = Web(video.location)
    if web.get(web.url, len(playlists.START))[0] != playlists.START:
        return None
    return Stream(video, web)


class Stream:
    """Of several versions, the one with the most detail."""

    def __init__(self, video: Video, web: Web) -> None:
        self._video, self._web = video, web
        self._shared = lru_cache(maxsize=4)(self._download)
        self._url = web.url
        self._first = self._playlist()
        if self._first.variants:
            self._url = max(self._first.variants)[1]
            self._first = self._playlist()
        self.live = not self._first.ended

    def frames(self) -> Iterator[Frame]:
        """Every frame that can be read. If some of a recording's could not, raises `Rejected`."""
        number, start, fault = 0, 0.0, None
        for segment in self._segments():
            try:
                for frame in frames_in(io.BytesIO(self._patiently(partial(self._data, segment)))):
                    yield replace(frame, number=number, time=start + frame.time)
                    number += 1
            except Rejected as error:
                fault = fault or f"segment {segment.number}: {error}"
                if self.live:
                    _log.warning("Segment %d of %s: %s.", segment.number, self._video.name, error)
            start += segment.seconds
        if fault:
            raise Rejected(fault)

    def _segments(self) -> Iterator[Segment]:
        playlist = self._first
        new = playlist.segments[-_LIVE_EDGE:] if self.live else playlist.segments
        last, grown = -1, time.monotonic()
        while True:
            yield from new
            if playlist.ended:
                return
            if new:
                last, grown = new[-1].number, time.monotonic()
            else:
                self._wait_for_more(time.monotonic() - grown, playlist.longest)
            playlist = self._patiently(self._playlist, gone_for_good=())
            new = self._after(last, playlist)

    def _wait_for_more(self, waited: float, longest: float) -> None:
        if waited > frames.STALL + longest + self._video.reconnect:
            raise MorfError(f"lost {self._video.name}: no new segment for {waited:.0f} s")
        time.sleep(_SECONDS_BETWEEN_TRIES)

    def _after(self, last: int, playlist: Playlist) -> list[Segment]:
        segments = playlist.segments
        # A cache may give a slightly older playlist, which still holds a recent segment.
        if segments and segments[-1].number < last - _LIVE_EDGE:
            _log.warning("%s has started again.", self._video.name)
            return segments
        new = [segment for segment in segments if segment.number > last]
        if new and last >= 0 and (missed := new[0].number - last - 1):
            _log.warning("Missed %d segments of %s.", missed, self._video.name)
        return new

    def _patiently(
        self, fetch: Callable[[], T], gone_for_good: tuple[type[Exception], ...] = (Missing,)
    ) -> T:
        """Tries a lost server again for the video's `reconnect` seconds, then fails the job."""
        deadline = None
        while True:
            try:
                return fetch()
            except gone_for_good:
                raise
            except Disconnected as error:
                if deadline is None and self._video.reconnect:
                    _log.warning("Lost %s: %s. Reconnecting.", self._video.name, error)
                deadline = deadline or time.monotonic() + self._video.reconnect
                if time.monotonic() >= deadline:
                    raise MorfError(f"lost {self._video.name}: {error}") from None
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def _playlist(self) -> Playlist:
        data, url = self._web.get(self._url, MAX_PLAYLIST_BYTES + 1)
        if len(data) > MAX_PLAYLIST_BYTES:
            raise Rejected(f"its playlist is over the limit of {MAX_PLAYLIST_BYTES >> 20} MiB")
        if data.startswith(playlists.START):
            try:
                return playlists.parse(data.decode(), url)
            except Rejected:
                raise
            except ValueError:
                pass
        # As when the server was just writing it.
        raise Disconnected("its playlist is malformed")

    def _data(self, segment: Segment) -> bytes:
        header = self._shared(segment.header) if segment.header else b""
        return header + self._download(segment.body)

    def _download(self, part: Part) -> bytes:
        data, _ = self._web.get(part.url, MAX_SEGMENT_BYTES + 1, part.span)
        if len(data) > MAX_SEGMENT_BYTES:
            raise Rejected(f"it is over the limit of {MAX_SEGMENT_BYTES >> 20} MiB")
        return _decrypted(data, self._shared(Part(part.key)), part.iv) if part.key else data


def _decrypted(data: bytes, key: bytes, iv: int) -> bytes:
    """With FFmpeg's AES-128, which reads only from a URL."""
    options = {"key": key.hex(), "iv": f"{iv:032x}"}
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        try:
            with av.open(f"crypto:{file.name}", "r", "data", container_options=options) as plain:
                return b"".join(map(bytes, plain.demux()))
        except av.FFmpegError as error:
            raise Rejected("it cannot be decrypted with the playlist's key") from error
