"""One batch of queries against one version of the gallery, in rounds over the shards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import add

from morf_dist.calibration.normalisation import COHORT, Calibration, Comparisons
from morf_dist.calibration.scoring import comparisons, judgement
from morf_dist.core.arrays import Array
from morf_dist.core.results import Candidate, Result
from morf_dist.gallery.snapshot import Address
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher
from morf_dist.search.contents import Member
from morf_dist.search.pool import Replica
from morf_dist.search.probes import Described
from morf_dist.search.ranking import Hit, Nominee, best, decided, shortlist
from morf_dist.search.shard import RankRequest, Shard

# A gallery this small is rescored whole in less time than its shortlist could save.
SMALLEST_SHORTLISTED = 2 * COHORT
# Estimates are rough, so it takes a few scores to see that an answer is decided.
FEWEST_SCORED = 5


class BatchSearch:
    """The rounds score the cohort, draw up shortlists, and score those."""

    def __init__(
        self,
        replica: Replica,
        faces: Sequence[Described],
        matcher: Matcher,
        calibration: Calibration | None,
        fpir: float,
    ) -> None:
        self._replica, self._faces, self._matcher = replica, faces, matcher
        self._calibration, self._fpir = calibration, fpir
        self._queries = [face.query for face in faces]

    def cohort(self, at: int, without: str | None, size: int = COHORT) -> Comparisons:
        members = [member for member in self._replica.version.cohort if member.name != without]
        rows = [self._cohort_evidence[member.name][at] for member in members[:size]]
        return comparisons(self._matcher, self._queries[at], rows)

    def identify(
        self, searches: Sequence[tuple[int, str | None]], top_k: int, indexed: bool
    ) -> list[Result]:
        """A result for each search, given as the face's index and a name to leave out."""
        version = self._replica.version
        requests, thresholds = [], []
        for at, without in searches:
            photos = version.photos - (without is not None)
            cohort = self.cohort(at, without)
            scale, threshold = judgement(self._calibration, cohort, self._fpir, photos)
            requests.append(RankRequest(at, scale, without))
            thresholds.append(threshold)
        hits = list(map(self._cohort_hits, requests))
        if indexed and version.snapshot.people > SMALLEST_SHORTLISTED:
            self._add_shortlisted(requests, hits, max(top_k, FEWEST_SCORED))
        elif version.snapshot.people > len(version.cohort):
            scored = set(self._cohort_evidence)
            for answer in self._replica.ask_all(Shard.rank, self._queries, requests, top_k, scored):
                hits = list(map(add, hits, answer))
        return [
            self._result(request.query, best(each, top_k), threshold)
            for request, each, threshold in zip(requests, hits, thresholds, strict=True)
        ]

    def verify(self, member: Member) -> Result:
        """The first face against one person, with the score that a search would give."""
        cohort = self.cohort(0, None)
        scale, threshold = judgement(self._calibration, cohort, self._fpir, member.photos)
        score = scale(self._evidence([member])[member.name][0])
        return self._result(0, [Hit(float(score), member.name)], threshold)

    @cached_property
    def _cohort_evidence(self) -> dict[str, Array]:
        return self._evidence(self._replica.version.cohort)

    def _evidence(self, members: Sequence[Member]) -> dict[str, Array]:
        answers = self._replica.ask_all(Shard.evidence, self._queries, [m.address for m in members])
        return {name: rows for answer in answers for name, rows in answer.items()}

    def _cohort_hits(self, request: RankRequest) -> list[Hit]:
        names = [
            member.name for member in self._replica.version.cohort if member.name != request.without
        ]
        scores = request.scale(self.cohort(request.query, request.without, len(names)).evidence)
        return list(map(Hit, scores.tolist(), names))

    def _add_shortlisted(
        self, requests: Sequence[RankRequest], hits: Sequence[list[Hit]], count: int
    ) -> None:
        """Scores each shortlist in ever longer stretches, until its answer is decided."""
        waiting = dict(enumerate(self._shortlists(requests, count)))
        while waiting:
            work = [
                (
                    self._queries[requests[at].query],
                    [Address(*nominee[2:]) for nominee in nominees[:count]],
                )
                for at, nominees in waiting.items()
            ]
            for answer in self._replica.ask_all(Shard.evidence_of_each, work):
                for at, found in zip(waiting, answer, strict=True):
                    hits[at].extend(
                        Hit(float(requests[at].scale(rows[0])), name)
                        for name, rows in found.items()
                    )
            waiting = {
                at: nominees[count:]
                for at, nominees in waiting.items()
                if nominees[count:] and not decided(hits[at])
            }
            count *= 4

    def _shortlists(self, requests: Sequence[RankRequest], count: int) -> Iterator[list[Nominee]]:
        """Without the cohort, which has been scored."""
        assert isinstance(self._matcher, Indexed)
        answers = self._replica.ask_all(Shard.nominees, self._queries, count)
        for at, _, without in requests:
            nominees = (
                nominee for answer in answers for nominee in answer[at] if nominee[1] != without
            )
            kept = shortlist(nominees, count, self._matcher.shortlist_margin(self._queries[at]))
            yield [nominee for nominee in kept if nominee[1] not in self._cohort_evidence]

    def _result(self, at: int, hits: Sequence[Hit], threshold: float | None) -> Result:
        record = self._faces[at].record
        if not hits:
            return record
        named = threshold is not None and hits[0].score > threshold
        candidates = tuple(Candidate(hit.name, _tidy(hit.score)) for hit in hits)
        return replace(
            record,
            subject=candidates[0].subject if named else None,
            score=candidates[0].score,
            threshold=None if threshold is None else _tidy(threshold),
            candidates=candidates,
        )


def _tidy(score: float) -> float:
    return float(f"{score:.6g}")
