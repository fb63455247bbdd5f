"""What jobs report."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass


@dataclass(frozen=True)
class Candidate:
    subject: str
    score: float


@dataclass(frozen=True)
class Result:
    """The answer for one face of one probe."""

    probe: str
    subject: str | None = None
    """The person's name, or None for a stranger."""
    score: float | None = None
    """The best candidate's score; higher is more alike."""
    threshold: float | None = None
    """The score that a name needed in this search."""
    candidates: tuple[Candidate, ...] = ()
    azimuth: float | None = None
    elevation: float | None = None
    box: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom of the face in the upright photo."""
    error: str | None = None
    frame: int | None = None
    """In a video: the frame's number, from 0."""
    time: float | None = None
    """In a video: seconds since its first frame."""
    track: int | None = None
    """In a video: the passer-by's number, from 1. A track never has two names."""
    directionality: float | None = None
    """1 for a lone light, and 0 for light from all around, whose direction then means little."""
    faces: int | None = None
    """How many faces of about this size the photo has; with `all_faces`, how many in all."""
    quality: float | None = None
    """From 0 to 1: how likely a face like this is to match its person."""
    attributes: dict[str, str] | None = None
    """Those of the person who is named."""
    columns: dict[str, str] | None = None
    """The other cells of the probe's row, if it came from a table."""


@dataclass(frozen=True)
class Comparison:
    """Whether two photos show one person. All but `error` are None if one cannot be used."""

    same: bool | None = None
    score: float | None = None
    threshold: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class Description:
    """One face of a photo, or why the photo gave none."""

    probe: str
    box: tuple[int, int, int, int] | None = None
    landmarks: tuple[tuple[float, float], ...] | None = None
    """ArcFace's five as (x, y) in the photo: the eyes, the nose's tip and the mouth's corners."""
    confidence: float | None = None
    quality: float | None = None
    azimuth: float | None = None
    elevation: float | None = None
    directionality: float | None = None
    embedding: tuple[float, ...] | None = None
    """Of length 1, so that a dot product is a cosine."""
    error: str | None = None


@dataclass(frozen=True)
class Reject:
    """An input that was left out, and why."""

    path: str
    reason: str
    subject: str | None = None
    columns: InitVar[Mapping[str, str] | None] = None
    """A table's other cells, for a probe's results. Not a field, so no list of rejects has them."""

    def __post_init__(self, columns: Mapping[str, str] | None) -> None:
        object.__setattr__(self, "columns", columns)
