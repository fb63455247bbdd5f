"""Probe streams in, names out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from morf_dist.calibration.normalisation import Comparisons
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
Item = TypeVar("Item")

# A batch shares one pass over the codes, so a larger gallery takes larger batches.
BATCH, LARGEST_BATCH, _PHOTOS_PER_PROBE = 64, 256, 4000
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
        """With `only`, it loads just enough to verify those people."""
        self.gallery = gallery
        self.matcher_name = matcher or gallery.recipe.matcher
        self._matcher = matcher_class(self.matcher_name)(gallery.model)
        self._named_matcher = self.matcher_name, self._matcher
        if self._matcher.network not in (None, gallery.network):
            raise UsageError(
                f"the matcher {self.matcher_name!r} needs embeddings that this gallery doesn't "
                f"hold, since it was enrolled with {gallery.recipe.matcher!r}"
            )
        self._indexed = (
            isinstance(self._matcher, Indexed)
            and not exhaustive
            and self._matcher.reads_codes_of(matcher_class(gallery.recipe.matcher)(gallery.model))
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
        choice = self._choice(align, all_faces, min_face)
        job = partial(self._identify, choice=choice, top_k=top_k, fpir=fpir)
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
        choice = self._choice(align, all_faces, min_face)
        return self.pool.run(lambda replica: self._identify(replica, probes, choice, top_k, fpir))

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
            [face] = self._main_faces(replica, [probe], align)
            if face.record.error:
                return face.record
            return self.batch_search(replica, [face]).verify(members[0], fpir)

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
            return self._trials(replica, self._main_faces(replica, batch, align), top_k, fpir, {})

        return self._stream(job, probes)

    def describe(
        self, probes: Iterable[Probe], *, align: Align | None = None
    ) -> Iterator[Described]:
        """The main face of each probe, for `strangers` and `trials_with` to use many times."""
        return self._stream(partial(self._main_faces, align=align), probes)

    def strangers(self, faces: Iterable[Described]) -> Iterator[Comparisons]:
        """Each labelled face against the cohort's other people, as `calibrate` fits them."""

        def job(replica: Replica, batch: list[Described]) -> list[Comparisons]:
            search = BatchSearch(replica, batch, self._named_matcher, {}, self._indexed)
            return [search.begin(at, face.truth).judgement.cohort for at, face in enumerate(batch)]

        return self._stream(job, faces)

    def trials_with(
        self, faces: Iterable[Described], settings: Mapping[str, Any], fpir: float
    ) -> Iterator[Trial]:
        """The trials that the gallery would give if it had these `settings` too."""
        _check(1, fpir)
        return self._stream(
            lambda replica, batch: self._trials(replica, batch, 1, fpir, settings), faces
        )

    def batch_search(
        self,
        replica: Replica,
        faces: Sequence[Described],
        settings: Mapping[str, Any] | None = None,
    ) -> BatchSearch:
        """For a job on `pool`. `settings` stand in for the gallery's own."""
        settings = {**replica.version.snapshot.settings, **(settings or {})}
        return BatchSearch(replica, faces, self._named_matcher, settings, self._indexed)

    def _stream(
        self, job: Callable[[Replica, list[Item]], list[T]], items: Iterable[Item]
    ) -> Iterator[T]:
        def run(batch: list[Item]) -> list[T]:
            return self.pool.run(lambda replica: job(replica, batch))

        self.refresh()
        return map_batches(run, items, lambda: self.batch, lambda: self.pool.replicas)

    def _choice(
        self, align: Align | None, all_faces: bool = False, min_face: int | None = None
    ) -> FaceChoice:
        checked = replace(self.gallery.recipe, align=align or self.gallery.recipe.align)
        return FaceChoice(checked.align, all_faces, min_face)

    def _main_faces(
        self, replica: Replica, probes: Sequence[Probe], align: Align | None
    ) -> list[Described]:
        return [face for [face] in replica.divide_work(Shard.describe, probes, self._choice(align))]

    def _identify(
        self, replica: Replica, probes: Sequence[Probe], choice: FaceChoice, top_k: int, fpir: float
    ) -> list[list[Result]]:
        described = replica.divide_work(Shard.describe, probes, choice)
        faces = [face for each in described for face in each if not face.record.error]
        searches = [(at, None) for at in range(len(faces))]
        results = iter(self.batch_search(replica, faces).identify(searches, top_k, fpir))
        return [[d.record if d.record.error else next(results) for d in ds] for ds in described]

    def _trials(
        self,
        replica: Replica,
        described: Sequence[Described],
        top_k: int,
        fpir: float,
        settings: Mapping[str, Any],
    ) -> list[Trial]:
        faces = [face for face in described if not face.record.error]
        searches = [(at, name) for at, face in enumerate(faces) for name in (None, face.truth)]
        results = iter(self.batch_search(replica, faces, settings).identify(searches, top_k, fpir))
        return [
            Trial(d.truth, d.record, d.record)
            if d.record.error
            else Trial(d.truth, next(results), next(results))
            for d in described
        ]


def _check(top_k: int, fpir: float) -> None:
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top-k must be from 1 to {MAX_TOP_K}, not {top_k}")
    if not 0 < fpir < 1:
        raise UsageError(f"the false-positive rate must lie between 0 and 1, not {fpir}")
