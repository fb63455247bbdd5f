"""What a stream needs of a gallery, whether that is open here or behind a service."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from morf_dist.core.results import Result
from morf_dist.core.settings import Align
from morf_dist.search.probes import Probe


class Options(NamedTuple):
    """What all the probes of one search have in common."""

    top_k: int
    fpir: float
    align: Align | None
    all_faces: bool
    min_face: int | None


class Search(Protocol):
    """Safe to use from several threads."""

    def identify(
        self,
        probes: Iterable[Probe],
        *,
        top_k: int,
        fpir: float,
        align: Align | None,
        all_faces: bool,
        min_face: int | None,
    ) -> Iterator[Result]: ...

    def identify_batch(
        self, probes: Sequence[Probe], *, top_k: int, fpir: float, align: Align | None = None
    ) -> list[list[Result]]:
        """Even an empty batch has its settings checked, and makes the gallery ready."""

    def verify(
        self, subject: str, probe: Probe, *, fpir: float, align: Align | None = None
    ) -> Result: ...
