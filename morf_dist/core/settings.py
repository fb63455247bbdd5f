"""The settings that a gallery is built with and keeps."""

from dataclasses import dataclass
from typing import Literal, get_args

from morf_dist.core.errors import UsageError

Align = Literal["auto", "none"]
Grid = Literal["paper", "wide"]
Channels = Literal["rgb", "bgr"]
Pixels = Literal["-1..1", "0..1", "0..255", "imagenet"]

MAX_LIGHTS = 1024


@dataclass(frozen=True)
class Recipe:
    relight: str = "morf-log"
    matcher: str = "fused"
    lights: int = 64
    grid: Grid | None = None
    """Where the lights lie; by default, where the relighter's own method puts them."""
    align: Align = "auto"
    images: bool = True
    """Whether relit images are stored. Scores are the same either way."""

    def __post_init__(self) -> None:
        if not 1 <= self.lights <= MAX_LIGHTS:
            raise UsageError(f"lights must be from 1 to {MAX_LIGHTS}, not {self.lights}")
        if self.align not in get_args(Align):
            raise UsageError(f"align must be auto or none, not {self.align!r}")
        if self.grid not in (*get_args(Grid), None):
            raise UsageError(f"grid must be paper or wide, not {self.grid!r}")
