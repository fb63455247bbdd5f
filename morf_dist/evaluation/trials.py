"""One gallery of an experiment: enrolled once, then searched by each of its matchers."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import pyarrow as pa

from morf_dist.core.errors import Rejected
from morf_dist.core.model import Model
from morf_dist.core.network_file import NetworkFile
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align, Recipe
from morf_dist.enrolment.enrol import enroll
from morf_dist.evaluation.examples import Mistake, RelitExample, relit_examples, worst_mistakes
from morf_dist.evaluation.protocol import Fold
from morf_dist.evaluation.selection import Sample, Samples
from morf_dist.execution.executor import Executor, Shared
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher, matcher_class
from morf_dist.search.batch_search import SMALLEST_SHORTLISTED
from morf_dist.search.probes import FoundFace, Probe
from morf_dist.search.searcher import Searcher, Trial

# About 400 MB of aligned faces.
MOST_KEPT_FACES = 5_000

TRIALS = pa.schema(
    {
        "probe": pa.string(),
        "truth": pa.string(),
        "best": pa.string(),
        "subject": pa.string(),
        "rank": pa.int32(),
        "score": pa.float64(),
        "threshold": pa.float64(),
        "true_score": pa.float64(),
        "impostor_scores": pa.list_(pa.float64()),
        "stranger_score": pa.float64(),
        "stranger_subject": pa.string(),
        "error": pa.string(),
    }
)


@dataclass(frozen=True)
class GalleryTask:
    """Runs with equal tasks share their gallery, across experiments too."""

    gallery: Samples
    fold: Fold
    recipe: Recipe
    network: NetworkFile
    main_face: bool
    candidates: int | None


@dataclass(frozen=True)
class FoldResult:
    """What one matcher made of one fold's probes."""

    trials: pa.Table
    enrolled: frozenset[str]
    """The people of whom a photo was accepted."""
    rejects: list[Reject]
    relit: list[RelitExample]
    mistakes: list[Mistake]


class ProbeFaces:
    """Each process decodes and aligns a probe once, however many runs score it."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Sample, Align], Probe] = {}

    def of(self, samples: Samples, align: Align) -> list[Probe]:
        """Those that there is no room for are left to the search."""
        if len(self._kept) + sum((s, align) not in self._kept for s in samples) > MOST_KEPT_FACES:
            self._kept.clear()
        for sample in samples[:MOST_KEPT_FACES]:
            if (sample, align) not in self._kept:
                self._kept[sample, align] = _aligned(sample, align)
        return [self._kept.get((sample, align), sample.entry) for sample in samples]


def gallery_recipe(recipe: Recipe) -> Recipe:
    """Matchers that keep nothing at enrolment all search the same gallery."""
    kind = matcher_class(recipe.matcher)
    keeps = issubclass(kind, Indexed) or kind.embed is not Matcher.embed or kind.network
    return recipe if keeps else replace(recipe, matcher="correlation")


def run_task(
    task: GalleryTask,
    matchers: Iterable[str],
    model: Model,
    executor: Executor,
    faces: Shared[ProbeFaces] | None,
    work: str | None,
) -> dict[str, FoldResult]:
    """Each matcher's outcome. The gallery lives in a folder below `work` for that long."""
    samples, align = task.fold.probes, task.recipe.align
    with tempfile.TemporaryDirectory(prefix=".morf-", dir=work) as folder:
        enrolment = enroll(
            (sample.entry for sample in task.gallery),
            folder,
            connect=lambda size: nullcontext(executor),
            settings=vars(task.recipe),
            model=model,
            main_face=task.main_face,
            allow_conflicts=True,
        )
        if not enrolment.people:
            error = f"nobody was enrolled: {enrolment.rejects[0].reason}"
            failed = (Result(sample.path, error=error) for sample in samples)
            table = _table([Trial(s.subject, r, r) for s, r in zip(samples, failed, strict=True)])
            return dict.fromkeys(
                matchers, FoldResult(table, frozenset(), enrolment.rejects, [], [])
            )

        gallery = Gallery.open(folder)
        probes = faces.get().of(samples, align) if faces else [sample.entry for sample in samples]
        relit, outcomes = relit_examples(gallery, samples), {}
        enrolled = frozenset(gallery.names())
        for matcher in matchers:
            top_k = task.candidates or _usual_candidates(matcher, enrolment.people)
            with Searcher(gallery, executor, matcher=matcher) as searcher:
                trials = list(searcher.trials(probes, top_k=top_k))
            rejects = [Reject(r.probe, r.error, truth) for truth, r, _ in trials if r.error]
            mistakes = worst_mistakes(gallery, samples, trials)
            outcomes[matcher] = FoldResult(
                _table(trials), enrolled, enrolment.rejects + rejects, relit, mistakes
            )
        return outcomes


def _usual_candidates(matcher: str, people: int) -> int:
    """A long list would lengthen the shortlist, and so flatter what `identify` does."""
    shortlisted = issubclass(matcher_class(matcher), Indexed) and people > SMALLEST_SHORTLISTED
    return 5 if shortlisted else 300


def _aligned(sample: Sample, align: Align) -> Probe:
    if isinstance(sample.entry, Reject):
        return sample.entry
    try:
        return FoundFace(sample.path, main_face(decode(sample.entry.read()), align), sample.subject)
    except Rejected as reason:
        return Reject(sample.path, str(reason), sample.subject)


def _table(trials: Sequence[Trial]) -> pa.Table:
    return pa.Table.from_pylist([_row(*trial) for trial in trials], TRIALS)


def _row(truth: str | None, result: Result, as_stranger: Result) -> dict[str, object]:
    scores = {candidate.subject: candidate.score for candidate in result.candidates}
    return {
        "probe": result.probe,
        "truth": truth,
        "best": next(iter(scores), None),
        "subject": result.subject,
        "rank": next((rank for rank, name in enumerate(scores, 1) if name == truth), None),
        "score": result.score,
        "threshold": result.threshold,
        "true_score": scores.get(truth or ""),
        "impostor_scores": [score for name, score in scores.items() if name != truth],
        "stranger_score": as_stranger.score,
        "stranger_subject": as_stranger.subject,
        "error": result.error,
    }
