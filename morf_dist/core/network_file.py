"""A face network as data: what a gallery stores of it, and what workers are sent."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from morf_dist.core.errors import UsageError
from morf_dist.core.settings import Channels, Pixels

USERS_OWN = "onnx"


@dataclass(frozen=True)
class NetworkFile:
    name: str
    """A published network's, or USERS_OWN."""
    weights: bytes = field(default=b"", repr=False)
    """The file as it was given; empty for the built-in network."""
    channels: Channels | None = None
    """The order in which it takes the colours, if the user has stated that."""
    pixels: Pixels | None = None
    """The range in which it takes them, likewise."""

    def __post_init__(self) -> None:
        for setting, allowed in ("channels", get_args(Channels)), ("pixels", get_args(Pixels)):
            if (value := getattr(self, setting)) not in (*allowed, None):
                raise UsageError(f"{setting} must be one of {', '.join(allowed)}, not {value!r}")

    def __str__(self) -> str:
        if self.name != USERS_OWN:
            return self.name
        return " ".join(filter(None, [f"file {self.digest[:12]}", self.channels, self.pixels]))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()


BUILT_IN = NetworkFile("dlib-resnet")
