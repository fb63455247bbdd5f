"""Probe streams in, names out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

from morf_dist.calibration.normalisation import Comparisons
from morf_dist.calibration.scoring import find_calibration
from morf_dist.core.errors import UsageError
from morf_dist.core.person import subject_name
from morf_dist.core.results import Result
from morf_dist.core.settings import Align
from morf_dist.execution.executor import Executor
from morf_dist.execution.streaming import map_batches
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import matcher_class
from morf_dist.search.batch_search import BatchSearch
from morf_dist.search.pool import Pool, Replica
from morf_dist.search.probes import Described, FaceChoice, Probe
from morf_dist.search.shard import Shard

T = TypeVar("T")

# A batch shares one pass over the codes, so a larger gallery takes larger batches.
BATCH, LARGEST_BATCH, _PHOTOS_PER_PROBE = 32, 256, 4000
MAX_TOP_K = 10_000


class Trial(NamedTuple):
    """A labelled probe, searched for as it is and as a stranger."""

    truth: str | None
    result: Result
    as_stranger: Result
    """The result with the probe's own person left out of the gallery."""


class Searcher:
    """A gallery open for searching. It follows the gallery's changes, and is thread-safe."""

    def __init__(
        self,
        gallery: Gallery,
        executor: Executor,
        *,
        matcher: str | None = None,
        exhaustive: bool = False,
        shards: int | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, it loads just enough to verify those people and to calibrate."""
        self.gallery = gallery
        self.matcher_name = matcher or gallery.recipe.matcher
        self._matcher = matcher_class(self.matcher_name)(gallery.model)
        if self._matcher.network not in (None, gallery.network):
            raise UsageError(
                f"the matcher {self.matcher_name!r} needs embeddings that this gallery doesn't "
                f"hold, since it was enrolled with {gallery.recipe.matcher!r}"
            )
        self._indexed = (
            isinstance(self._matcher, Indexed)
            and self._matcher.reads_codes_of(matcher_class(gallery.recipe.matcher))
            and not exhaustive
        )
        self.pool = Pool(
            gallery, executor, self.matcher_name, not exhaustive, self._indexed, shards, only
        )

    @property
    def batch(self) -> int:
        """How many probes are best searched for at once."""
        return min(max(self.pool.photos // _PHOTOS_PER_PROBE, BATCH), LARGEST_BATCH)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.pool.close()

    def refresh(self) -> None:
        """Load the latest version now, and forget removed people. Every batch does so too."""
        self.pool.run(lambda replica: None)

    def identify(
        self,
        probes: Iterable[Probe],
        *,
        top_k: int = 5,
        fpir: float = 0.01,
        align: Align | None = None,
        all_faces: bool = False,
        min_face: int | None = None,
    ) -> Iterator[Result]:
        """Results in the order of `probes`, each as soon as it is ready."""
        _check(top_k, fpir)
        job = partial(
            self.identify_batch,
            top_k=top_k,
            fpir=fpir,
            align=align,
            all_faces=all_faces,
            min_face=min_face,
        )
        return (result for answer in self._stream(job, probes) for result in answer)

    def identify_batch(
        self,
        probes: Sequence[Probe],
        *,
        top_k: int = 5,
        fpir: float = 0.01,
        align: Align | None = None,
        all_faces: bool = False,
        min_face: int | None = None,
    ) -> list[list[Result]]:
        """The results of each probe, all from one version of the gallery."""
        _check(top_k, fpir)

        def job(replica: Replica) -> list[list[Result]]:
            described, faces = self._describe(replica, probes, align, all_faces, min_face)
            results = iter(self._identify(replica, faces, [], top_k, fpir))
            return [[d.record if d.record.error else next(results) for d in ds] for ds in described]

        return self.pool.run(job)

    def verify(
        self, subject: str, probe: Probe, *, fpir: float = 0.01, align: Align | None = None
    ) -> Result:
        """Whether `probe` shows `subject`. A stranger passes at the rate `fpir`."""
        _check(1, fpir)
        name = subject_name(subject)

        def job(replica: Replica) -> Result:
            members = [member for member in replica.ask_all(Shard.find, name) if member]
            if not members:
                raise UnknownPerson(f"{name!r} is not in the gallery")
            [[described]], faces = self._describe(replica, [probe], align)
            return (
                self._search(replica, faces, fpir).verify(members[0]) if faces else described.record
            )

        return self.pool.run(job)

    def trials(
        self,
        probes: Iterable[Probe],
        *,
        top_k: int = 5,
        fpir: float = 0.01,
        align: Align | None = None,
    ) -> Iterator[Trial]:
        """A trial for each labelled probe, at little more than the cost of one search."""
        _check(top_k, fpir)

        def job(replica: Replica, batch: list[Probe]) -> list[Trial]:
            described, faces = self._describe(replica, batch, align)
            results = self._identify(replica, faces, [face.truth for face in faces], top_k, fpir)
            pairs = zip(results[: len(faces)], results[len(faces) :], strict=True)
            return [
                Trial(d.truth, d.record, d.record)
                if d.record.error
                else Trial(d.truth, *next(pairs))
                for [d] in described
            ]

        return self._stream(
            lambda batch: self.pool.run(lambda replica: job(replica, batch)), probes
        )

    def strangers(
        self, probes: Iterable[Probe], *, align: Align | None = None
    ) -> Iterator[Comparisons | Result]:
        """Each labelled probe against the cohort's other people; or its record, if rejected."""

        def job(replica: Replica, batch: list[Probe]) -> list[Comparisons | Result]:
            described, faces = self._describe(replica, batch, align)
            search, everybody = self._search(replica, faces, 0.01), len(replica.version.cohort)
            rows = (search.cohort(at, face.truth, everybody) for at, face in enumerate(faces))
            return [d.record if d.record.error else next(rows) for [d] in described]

        return self._stream(
            lambda batch: self.pool.run(lambda replica: job(replica, batch)), probes
        )

    def _stream(
        self, job: Callable[[list[Probe]], list[T]], probes: Iterable[Probe]
    ) -> Iterator[T]:
        self.refresh()
        return map_batches(job, probes, lambda: self.batch, lambda: self.pool.replicas)

    def _describe(
        self,
        replica: Replica,
        probes: Sequence[Probe],
        align: Align | None,
        all_faces: bool = False,
        min_face: int | None = None,
    ) -> tuple[list[list[Described]], list[Described]]:
        """The faces of each probe, and all those that can be searched for."""
        align = replace(self.gallery.recipe, align=align or self.gallery.recipe.align).align
        described = replica.divide_work(
            Shard.describe, probes, FaceChoice(align, all_faces, min_face)
        )
        return described, [face for faces in described for face in faces if not face.record.error]

    def _identify(
        self,
        replica: Replica,
        faces: Sequence[Described],
        left_out: Sequence[str | None],
        top_k: int,
        fpir: float,
    ) -> list[Result]:
        """A result for each face, then one for each face without its name in `left_out`."""
        searches = [*((at, None) for at in range(len(faces))), *enumerate(left_out)]
        if not searches:
            return []
        return self._search(replica, faces, fpir).identify(searches, top_k, self._indexed)

    def _search(self, replica: Replica, faces: Sequence[Described], fpir: float) -> BatchSearch:
        settings = replica.version.snapshot.settings
        calibration = find_calibration(self.matcher_name, self._matcher, settings)
        return BatchSearch(replica, faces, self._matcher, calibration, fpir)


def _check(top_k: int, fpir: float) -> None:
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top-k must be from 1 to {MAX_TOP_K}, not {top_k}")
    if not 0 < fpir < 1:
        raise UsageError(f"the false-positive rate must lie between 0 and 1, not {fpir}")
