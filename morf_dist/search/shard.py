"""One shard: it holds whole segments, and describes, shortlists and scores for the pool."""

import copy
import heapq
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.settings import Align
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Address, SegmentInfo
from morf_dist.matching.calibration import COHORT, Scale
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.judge import evidence
from morf_dist.matching.matcher import GalleryTrained, Matcher
from morf_dist.matching.recogniser import Recogniser
from morf_dist.relighting.morf.log_field import LogField
from morf_dist.search.holdings import Holdings, Member, Part, lot
from morf_dist.search.probes import Described, Probe, describe
from morf_dist.search.ranking import Hit, best, contenders

# Templates kept between batches. One with 64 relit images takes up to half a megabyte.
MOST_TEMPLATES = 2048
# One more than the cohort, since a search may leave a person out.
COHORT_RESERVE = COHORT + 1


class NotLoaded(MorfError):
    """The shard doesn't hold that version, most likely because it was restarted."""


class Census(NamedTuple):
    photos: int
    cohort: list[Member]


class Ask(NamedTuple):
    """One ranking that the pool wants."""

    query: int
    scale: Scale
    among: list[Member] | None
    """The people to score, of whom the shard takes its own; None for everybody."""
    without: str | None


class _Version(NamedTuple):
    holdings: Holdings
    matcher: Matcher
    trained: int | None
    """Which training of a gallery-trained matcher its templates belong to."""


class Shard:
    def __init__(self, location: str, matcher: str, quick: bool) -> None:
        self._gallery = Gallery.open(location)
        model = self._gallery.model
        self._recogniser = Recogniser(replace(self._gallery.recipe, matcher=matcher), model)
        if isinstance(self._recogniser.matcher, Indexed):
            self._recogniser.matcher.quick = quick
        self._field = LogField(**model.part("log-field")) if model.has("log-field") else None
        self._versions: dict[int, _Version] = {}
        self._templates: OrderedDict[tuple[int | None, Address], Any] = OrderedDict()

    def load(
        self, version: int, infos: Sequence[SegmentInfo], state: dict[str, Array] | None
    ) -> Census:
        """Take on `infos` as this shard's part of a version, reading only what is new."""
        held = {key: p for v in self._versions.values() for key, p in v.holdings.parts.items()}
        parts = [self._part(info, held.get(info.id)) for info in infos]
        matcher = self._recogniser.matcher
        if isinstance(matcher, GalleryTrained) and state is not None:
            matcher = copy.copy(matcher)
            matcher.state = state
        self._versions[version] = _Version(Holdings(parts), matcher, version if state else None)
        cohort = heapq.nsmallest(COHORT_RESERVE, chain(*(p.cohort for p in parts)), key=lot)
        return Census(sum(part.photos for part in parts), cohort)

    def keep_only(self, versions: Collection[int]) -> None:
        """Forget all other versions, and with them whoever has been removed."""
        self._versions = {n: held for n, held in self._versions.items() if n in versions}
        for trained, address in list(self._templates):
            if not any(
                held.trained == trained
                and (part := held.holdings.parts.get(address.segment))
                and address.position not in part.info.retired
                for held in self._versions.values()
            ):
                del self._templates[trained, address]

    def find(self, version: int, name: str) -> Member | None:
        return self._at(version).holdings.find(name)

    def describe(
        self, version: int, probes: Sequence[Probe], align: Align, all_faces: bool
    ) -> list[list[Described]]:
        return describe(probes, self._at(version).matcher, self._field, align, all_faces)

    def evidence(
        self, version: int, queries: Sequence[Any], members: Sequence[Member]
    ) -> dict[str, Array]:
        """Each query's evidence (queries, channels), for those of `members` who are here."""
        held = self._at(version)
        own = [member for member in members if member.address.segment in held.holdings.parts]
        if not own:
            return {}
        table = evidence(held.matcher, queries, [self._template(held, member) for member in own])
        return {member.name: table[:, column] for column, member in enumerate(own)}

    def shortlists(self, version: int, queries: Sequence[Any], count: int) -> list[list[Hit]]:
        """For each query, all who could be on the whole gallery's shortlist."""
        holdings, matcher, _ = self._at(version)
        assert isinstance(matcher, Indexed)
        doubts = np.array([matcher.doubt(query) for query in queries])
        found = contenders(holdings.estimates(matcher.estimator(queries)), count, doubts)
        return [[Hit(estimate, holdings[column]) for column, estimate in each] for each in found]

    def rank(
        self,
        version: int,
        queries: Sequence[Any],
        asks: Sequence[Ask],
        count: int,
        skip: Collection[str],
    ) -> list[list[Hit]]:
        """The best `count` people for each ask. Those in `skip` have been scored already."""
        if asks[0].among is None:
            return self._rank_everybody(version, queries, asks, count, skip)
        rankings = []
        for ask in asks:
            members = [member for member in ask.among or () if member.name not in skip]
            # A copy, so that what a query caches for itself goes as soon as it has been used.
            found = self.evidence(version, [copy.deepcopy(queries[ask.query])], members)
            hits = [Hit(float(ask.scale(found[m.name][0])), m) for m in members if m.name in found]
            rankings.append(best(hits, count))
        return rankings

    def _rank_everybody(
        self,
        version: int,
        queries: Sequence[Any],
        asks: Sequence[Ask],
        count: int,
        skip: Collection[str],
    ) -> list[list[Hit]]:
        rows = [ask.query for ask in asks]
        weights = np.stack([ask.scale.weights for ask in asks])
        offsets = np.array([ask.scale.offset for ask in asks])
        rankings: list[list[Hit]] = [[] for _ in asks]
        for member in self._at(version).holdings:
            if member.name in skip:
                continue
            found = self.evidence(version, queries, [member])[member.name]
            scores = (np.vecdot(found[rows], weights) + offsets).tolist()
            for ask, ranking, score in zip(asks, rankings, scores, strict=True):
                if member.name != ask.without:
                    ranking.append(Hit(score, member))
                if len(ranking) > 4 * count:
                    ranking[:] = best(ranking, count)
        return rankings

    def _at(self, version: int) -> _Version:
        if version not in self._versions:
            raise NotLoaded(f"the shard does not hold version {version} of the gallery")
        return self._versions[version]

    def _part(self, info: SegmentInfo, held: Part | None) -> Part:
        if held and held.info == info:
            return held
        return Part(info, held.segment if held else self._gallery.read(info), COHORT_RESERVE)

    def _template(self, held: _Version, member: Member) -> Any:
        key = held.trained, member.address
        if key not in self._templates:
            gallery = self._recogniser.augmented(held.holdings.person(member.address))
            self._templates[key] = held.matcher.template(gallery)
            if len(self._templates) > MOST_TEMPLATES:
                self._templates.popitem(last=False)
        self._templates.move_to_end(key)
        return self._templates[key]
