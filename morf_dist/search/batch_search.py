"""One batch of queries against one version of the gallery, in rounds over the shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log10
from statistics import median_low
from typing import Any

import numpy as np

from morf_dist.calibration import runners_up
from morf_dist.calibration.normalisation import COHORT
from morf_dist.calibration.scoring import Judgement, Scorer
from morf_dist.core.arrays import Array
from morf_dist.core.results import Candidate, Result
from morf_dist.gallery.snapshot import Address
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import Matcher
from morf_dist.search.contents import Member
from morf_dist.search.index.protocol import merged
from morf_dist.search.pool import Replica
from morf_dist.search.probes import Described
from morf_dist.search.ranking import Hit, Nominee, best, decided, nearest, shortlist
from morf_dist.search.shard import RankRequest, Shard

# A gallery this small is rescored whole in less time than its shortlist could save.
SMALLEST_SHORTLISTED = 2 * COHORT
# Estimates are rough, so it takes a few scores to see that an answer is decided.
FEWEST_SCORED = runners_up.RUNNERS_UP + 1
# Calibration and block correlation reorder the nominees, so this many are scored for each wanted.
_SCORED_PER_CANDIDATE, _MOST_SPARE = 3, 100
# Someone with this many times the usual number of photos is no sample of the others.
_ATYPICAL = 8


@dataclass
class _Search:
    at: int
    """The index of the face."""
    without: str | None
    people: int
    judgement: Judgement
    looks_at_runners_up: bool
    hits: dict[str, Hit] = field(default_factory=dict)
    nearest: list[Nominee] = field(default_factory=list)
    """From the most like the probe before calibration; the last may be unscored."""

    def add(self, members: Sequence[Member], rows: Sequence[Array]) -> None:
        if members:
            table, judgement = np.array(rows), self.judgement
            hits = map(Hit, judgement.scale(table).tolist(), members, judgement.raw(table).tolist())
            self.hits.update((hit.member.name, hit) for hit in hits)

    def nearest_scores(self) -> list[float]:
        """As far as they have been scored without a gap, and as if each had one photo."""
        hits = [*(self.hits.get(nominee[1]) for nominee in self.nearest), None]
        return [h.score - log10(h.member.photos) for h in hits[: hits.index(None)] if h]

    def lacks_runners_up(self) -> bool:
        """Whether the probe's own person, under several names, has taken their places."""
        if not self.looks_at_runners_up or len(scores := self.nearest_scores()) == len(
            self.nearest
        ):
            return False
        return len(runners_up.runners_up(scores, self.people)) < runners_up.RUNNERS_UP

    def excess(self) -> float:
        if not (self.looks_at_runners_up and self.nearest):
            return 0.0
        return runners_up.excess(self.nearest_scores(), self.people)


class BatchSearch:
    """The rounds score the cohort, draw up shortlists, and score those."""

    def __init__(
        self,
        replica: Replica,
        faces: Sequence[Described],
        matcher: tuple[str, Matcher],
        settings: Mapping[str, Any],
        indexed: bool,
    ) -> None:
        """`matcher` comes with its name, under which `settings` may hold a calibration."""
        self._replica, self._faces, self._settings = replica, faces, settings
        self._matcher_name, self._matcher = matcher
        self._indexed, self._queries = indexed, [face.query for face in faces]
        self._cohorts: dict[str | None, tuple[list[Member], Scorer]] = {}

    def identify(
        self, searches: Sequence[tuple[int, str | None]], top_k: int, fpir: float
    ) -> list[Result]:
        """A result for each search, given as the face's index and a name to leave out."""
        begun = [self.begin(at, without) for at, without in searches]
        if begun:
            self._rank(begun, top_k)
        return [self._result(s, best(s.hits.values(), top_k), fpir, s.people) for s in begun]

    def verify(self, member: Member, fpir: float) -> Result:
        """The first face against one person, with the score that a search would give."""
        search = self.begin(0, None)
        if search.looks_at_runners_up:
            self._rank([search], top_k=0)
        if member.name not in search.hits:
            [(_, rows)] = self._evidence([member])
            search.add([member], [rows[0]])
        return self._result(search, [search.hits[member.name]], fpir, people=1)

    def begin(self, at: int, without: str | None) -> _Search:
        """A search that has got as far as scoring the cohort."""
        people = self._replica.version.snapshot.people - (without is not None)
        members, scorer = self._cohort(without)
        rows = [self._cohort_evidence[member.name][at] for member in members]
        judgement = scorer.judge(self._queries[at], rows, people)
        search = _Search(at, without, people, judgement, scorer.profile is not None)
        others = [member for member in self._replica.version.cohort if member.name != without]
        search.add(others, [self._cohort_evidence[member.name][at] for member in others])
        return search

    def _cohort(self, without: str | None) -> tuple[list[Member], Scorer]:
        version = self._replica.version
        key = without if without in self._cohort_evidence else None
        if key not in self._cohorts:
            members = [member for member in version.cohort if member.name != key][:COHORT]
            most = _ATYPICAL * median_low([member.photos for member in members] or [1])
            members = [member for member in members if member.photos <= most]
            sample = np.array([version.embeddings[member.name] for member in members])
            scorer = Scorer.find(self._matcher_name, self._matcher, self._settings, sample)
            self._cohorts[key] = members, scorer
        return self._cohorts[key]

    @cached_property
    def _cohort_evidence(self) -> dict[str, Array]:
        return {member.name: rows for member, rows in self._evidence(self._replica.version.cohort)}

    def _evidence(self, members: Sequence[Member]) -> list[tuple[Member, Array]]:
        answers = self._replica.ask_all(Shard.evidence, self._queries, [m.address for m in members])
        return [found for answer in answers for found in answer]

    def _rank(self, searches: Sequence[_Search], top_k: int) -> None:
        """Finds each search's nearest people, and scores all who could be among its `top_k`."""
        version = self._replica.version
        if self._indexed and version.snapshot.people > SMALLEST_SHORTLISTED:
            self._score_shortlists(searches, top_k)
            return
        if version.snapshot.people > len(version.cohort):
            requests = [
                RankRequest(s.at, s.judgement.scale, s.judgement.raw, s.without) for s in searches
            ]
            scored = set(self._cohort_evidence)
            for answer in self._replica.ask_all(Shard.rank, self._queries, requests, top_k, scored):
                for search, hits in zip(searches, answer, strict=True):
                    search.hits.update((hit.name, hit) for hit in hits)
        for search in searches:
            search.nearest = [
                (-h.raw, h.name, *h.member.address) for h in nearest(search.hits.values())
            ]

    def _score_shortlists(self, searches: Sequence[_Search], top_k: int) -> None:
        """Scores each shortlist in ever longer stretches, until its answer is decided."""
        assert isinstance(self._matcher, Indexed)
        count = max(min(_SCORED_PER_CANDIDATE * top_k, top_k + _MOST_SPARE), FEWEST_SCORED)
        answers = self._replica.ask_all(
            Shard.nominate, self._queries, max(count, runners_up.NEAREST)
        )
        waiting = []
        for search in searches:
            everybody = merged([each[search.at] for each in answers])
            offered = [nominee for nominee in everybody if nominee[1] != search.without]
            margin = self._matcher.shortlist_margin(self._queries[search.at])
            search.nearest = offered[: runners_up.NEAREST]
            waiting.append((search, shortlist(offered, count, margin if top_k else 0)))
        while waiting:
            self._score([(search, nominees[:count]) for search, nominees in waiting])
            waiting = [
                (search, nominees[count:])
                for search, nominees in waiting
                if nominees[count:] and not decided(search.hits.values(), search.people)
            ]
            count *= 4
        if lacking := [search for search in searches if search.lacks_runners_up()]:
            self._score([(search, search.nearest) for search in lacking])

    def _score(self, stretches: Sequence[tuple[_Search, Sequence[Nominee]]]) -> None:
        work = [
            (
                self._queries[search.at],
                [Address(*n[2:]) for n in stretch if n[1] not in search.hits],
            )
            for search, stretch in stretches
        ]
        for answer in self._replica.ask_all(Shard.evidence_of_each, work):
            for (search, _), found in zip(stretches, answer, strict=True):
                search.add([member for member, _ in found], [rows[0] for _, rows in found])

    def _result(self, search: _Search, hits: Sequence[Hit], fpir: float, people: int) -> Result:
        """Each of `people` gets an equal part of `fpir`, and divides it among their photos."""
        record = self._faces[search.at].record
        if not hits:
            return record
        excess, first = search.excess(), hits[0].member
        threshold = search.judgement.threshold(fpir, people * first.photos)
        named = threshold is not None and hits[0].score - excess > threshold
        candidates = tuple(Candidate(hit.name, _tidy(hit.score - excess)) for hit in hits)
        return replace(
            record,
            subject=first.name if named else None,
            attributes=dict(first.attributes) if named and first.attributes else None,
            score=candidates[0].score,
            threshold=None if threshold is None else _tidy(threshold),
            candidates=candidates,
        )


def _tidy(score: float) -> float:
    return float(f"{score:.6g}")
