"""One batch of queries against one version of the gallery, in two rounds over the shards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from morf_dist.core.arrays import Array
from morf_dist.core.results import Candidate, Result
from morf_dist.matching.calibration import COHORT, Calibration, Comparisons
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.judge import comparisons, judgement
from morf_dist.matching.matcher import Matcher
from morf_dist.pipeline.pool import Team
from morf_dist.search.holdings import Member
from morf_dist.search.probes import Described
from morf_dist.search.ranking import Hit, best, shortlist
from morf_dist.search.shard import Ask

# A gallery this small is rescored whole in less time than its shortlist could save.
SMALLEST_SHORTLISTED = 2 * COHORT
# Estimates are rough, so a few more people are rescored than are reported.
SPARE = 2


class BatchSearch:
    """Round one scores the cohort and draws up shortlists; round two scores those."""

    def __init__(
        self,
        team: Team,
        faces: Sequence[Described],
        matcher: Matcher,
        calibration: Calibration | None,
        fpir: float,
    ) -> None:
        self._team, self._faces, self._matcher = team, faces, matcher
        self._calibration, self._fpir = calibration, fpir
        self._queries = [face.query for face in faces]

    def cohort(self, at: int, without: str | None, size: int = COHORT) -> Comparisons:
        members = [member for member in self._team.version.cohort if member.name != without]
        rows = [self._cohort_evidence[member.name][at] for member in members[:size]]
        return comparisons(self._matcher, self._queries[at], rows)

    def identify(
        self, searches: Sequence[tuple[int, str | None]], top_k: int, indexed: bool
    ) -> list[Result]:
        """A result for each search, given as the face's index and a name to leave out."""
        version = self._team.version
        shortlists: Sequence[list[Member] | None] = [None] * len(searches)
        if indexed and version.snapshot.people > SMALLEST_SHORTLISTED:
            shortlists = self._shortlists(searches, top_k + SPARE)
        asks, thresholds = [], []
        for (at, without), among in zip(searches, shortlists, strict=True):
            photos = version.photos - (without is not None)
            cohort = self.cohort(at, without)
            scale, threshold = judgement(self._calibration, cohort, self._fpir, photos)
            asks.append(Ask(at, scale, among, without))
            thresholds.append(threshold)
        ranked = []
        if version.snapshot.people > len(version.cohort):
            scored = set(self._cohort_evidence)
            ranked = self._team.ask_all("rank", self._queries, asks, top_k, scored)
        return [
            self._result(ask.query, best(chain(self._cohort_hits(ask), *hits), top_k), threshold)
            for ask, threshold, *hits in zip(asks, thresholds, *ranked, strict=True)
        ]

    def verify(self, member: Member) -> Result:
        """The first face against one person, with the score that a search would give."""
        cohort = self.cohort(0, None)
        scale, threshold = judgement(self._calibration, cohort, self._fpir, member.photos)
        score = scale(self._evidence([member])[member.name][0])
        return self._result(0, [Hit(float(score), member)], threshold)

    @cached_property
    def _cohort_evidence(self) -> dict[str, Array]:
        return self._evidence(self._team.version.cohort)

    def _evidence(self, members: Sequence[Member]) -> dict[str, Array]:
        answers = self._team.ask_all("evidence", self._queries, members)
        return {name: rows for answer in answers for name, rows in answer.items()}

    def _cohort_hits(self, ask: Ask) -> list[Hit]:
        members = [member for member in self._team.version.cohort if member.name != ask.without]
        scores = ask.scale(self.cohort(ask.query, ask.without, len(members)).evidence)
        return list(map(Hit, scores.tolist(), members))

    def _shortlists(
        self, searches: Sequence[tuple[int, str | None]], count: int
    ) -> list[list[Member]]:
        assert isinstance(self._matcher, Indexed)
        answers = self._team.ask_all("shortlists", self._queries, count)
        lists = []
        for at, without in searches:
            hits = [hit for answer in answers for hit in answer[at] if hit.member.name != without]
            kept = shortlist(hits, count, self._matcher.doubt(self._queries[at]))
            lists.append([hit.member for hit in kept])
        return lists

    def _result(self, at: int, hits: Sequence[Hit], threshold: float | None) -> Result:
        record = self._faces[at].record
        if not hits:
            return record
        named = threshold is not None and hits[0].score > threshold
        candidates = tuple(Candidate(hit.member.name, _tidy(hit.score)) for hit in hits)
        return replace(
            record,
            subject=candidates[0].subject if named else None,
            score=candidates[0].score,
            threshold=None if threshold is None else _tidy(threshold),
            candidates=candidates,
        )


def _tidy(score: float) -> float:
    return float(f"{score:.6g}")
