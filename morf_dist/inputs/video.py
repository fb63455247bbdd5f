"""Where moving pictures come from: a video file, a camera or a stream's URL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from morf_dist.core.errors import UsageError
from morf_dist.core.storage import is_s3
from morf_dist.inputs.formats import IMAGE_SUFFIXES, suffix

SCHEMES = ("rtsp", "rtsps", "http", "https")
RECONNECT = 60.0

_CAMERA = re.compile(r"(?:camera:|/dev/video)(\d+)")
# Cameras take their password before the host, in the query or in the path.
_LOGIN = re.compile("(?<=://).*@", re.DOTALL)
_SECRET = re.compile(r"(?i)((?:pass|pwd|psw|token|key|auth|sig|secret|credential)[\w-]*=)[^&]*")


@dataclass(frozen=True)
class Video:
    location: str = field(repr=False)
    reconnect: float = RECONNECT
    """For how many seconds a live source may stay away."""
    columns: Mapping[str, str] | None = None
    """The other cells of its row, if a table lists it."""

    def __post_init__(self) -> None:
        if not self.reconnect >= 0:
            raise UsageError(f"reconnect is a number of seconds from 0 up, not {self.reconnect}")
        if _is_url(self.location):
            _check_url(self.location)

    @property
    def name(self) -> str:
        """The location as results and messages give it."""
        return without_secrets(self.location) if _is_url(self.location) else self.location

    @property
    def camera(self) -> int | None:
        found = _CAMERA.fullmatch(self.location)
        return int(found[1]) if found else None


def is_feed(location: str) -> bool:
    """Whether `location` is a camera or a URL, and so no file."""
    return _is_url(location) or bool(_CAMERA.fullmatch(location))


def without_secrets(url: str) -> str:
    return _SECRET.sub(r"\1***", _LOGIN.sub("", url))


def _is_url(location: str) -> bool:
    return "://" in location and not is_s3(location)


def _check_url(url: str) -> None:
    scheme, login = url.partition("://")[0], _LOGIN.search(url)
    if login and re.search("[/?#]", login[0]):
        raise UsageError(
            "it is unclear where the URL's password ends: in a password, write / as %2F, ? as %3F "
            "and # as %23; after the host, write @ as %40"
        )
    if scheme not in SCHEMES:
        raise UsageError(f"a stream's URL starts with one of {', '.join(SCHEMES)}, not {scheme!r}")
    if suffix(url) in IMAGE_SUFFIXES:
        raise UsageError(f"{without_secrets(url)} is a photo, not a stream; download it first")
