"""The text of an HLS playlist (RFC 8216)."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urljoin

from morf_dist.core.errors import Rejected

START = b"#EXTM3U"

_ATTRIBUTE = re.compile(r'([A-Z0-9-]+)=(?:"([^"]*)"|([^,]*))')


class Part(NamedTuple):
    """A file, or a range of its bytes."""

    url: str
    span: range | None = None
    key: str | None = None
    """The URL of its AES-128 key."""
    iv: int = 0


class Segment(NamedTuple):
    number: int
    seconds: float
    header: Part | None
    body: Part


@dataclass
class Playlist:
    segments: list[Segment] = field(default_factory=list)
    variants: list[tuple[int, str]] = field(default_factory=list)
    """The bandwidth and URL of each version of the stream, if it lists those and no segments."""
    longest: float = 0
    """Seconds that a segment may last."""
    ended: bool = False


def parse(text: str, url: str) -> Playlist:
    """The playlist that was fetched from `url`. Raises `ValueError` if it is malformed."""
    playlist = Playlist()
    number, seconds, offset = 0, 0.0, 0
    span = header = bandwidth = None
    key: dict[str, str] = {}

    def part(uri: str, span: range | None) -> Part:
        iv = int(key["IV"], 16) if "IV" in key else number
        return Part(urljoin(url, uri), span, urljoin(url, key["URI"]) if key else None, iv)

    for line in filter(None, map(str.strip, text.splitlines())):
        tag, _, value = line.partition(":")
        named = {name: quoted or bare for name, quoted, bare in _ATTRIBUTE.findall(value)}
        match tag:
            case "#EXT-X-STREAM-INF":
                bandwidth = int(named.get("BANDWIDTH", 0))
            case "#EXT-X-TARGETDURATION":
                playlist.longest = float(value)
            case "#EXT-X-MEDIA-SEQUENCE":
                number = int(value)
            case "#EXTINF":
                seconds = float(value.partition(",")[0])
            case "#EXT-X-BYTERANGE":
                span = _span(value, offset)
                offset = span.stop
            case "#EXT-X-KEY":
                key = _key(named)
            case "#EXT-X-MAP" if "URI" in named:
                own = _span(named["BYTERANGE"], 0) if "BYTERANGE" in named else None
                header = part(named["URI"], own)
            case "#EXT-X-ENDLIST":
                playlist.ended = True
            case _ if line.startswith("#"):
                pass
            case _ if bandwidth is not None:
                playlist.variants.append((bandwidth, urljoin(url, line)))
            case _:
                playlist.segments.append(Segment(number, seconds, header, part(line, span)))
                number, span = number + 1, None
    return playlist


def _span(text: str, offset: int) -> range:
    length, _, given = text.partition("@")
    start = int(given or offset)
    return range(start, start + int(length))


def _key(attributes: dict[str, str]) -> dict[str, str]:
    method = attributes.get("METHOD")
    if method == "NONE":
        return {}
    if method != "AES-128" or "URI" not in attributes:
        raise Rejected(f"its encryption, {method}, is not read")
    return attributes
