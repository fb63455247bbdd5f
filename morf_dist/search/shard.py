"""One shard: it holds whole segments, and describes, shortlists and scores for the pool."""

import copy
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from morf_dist.calibration.evidence import Enrolled, evidence
from morf_dist.calibration.normalisation import Scale
from morf_dist.calibration.runners_up import NEAREST
from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Address, SegmentInfo
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import GalleryTrained, Matcher
from morf_dist.matching.recogniser import Recogniser
from morf_dist.relighting.morf.log_field import LogField
from morf_dist.search.contents import (
    COHORT_RESERVE,
    LoadedSegment,
    Member,
    ShardContents,
    StoredSegment,
)
from morf_dist.search.index.approximate import ApproximateIndex
from morf_dist.search.index.protocol import Index, Nomination
from morf_dist.search.index.quantiser import Quantiser
from morf_dist.search.index.scan import ExactScan
from morf_dist.search.index.stored import index_entry
from morf_dist.search.probes import Described, FaceChoice, Probe, describe
from morf_dist.search.ranking import Hit, best, nearest

# Templates kept between batches. One with 64 relit images takes up to half a megabyte.
MOST_TEMPLATES = 2048
_PEOPLE_AT_ONCE = 4


class NotLoaded(MorfError):
    """The shard doesn't hold that version, most likely because it was restarted."""


class Learned(NamedTuple):
    """What every shard needs to know of the whole gallery, at one version."""

    photos: int
    state: dict[str, Array] | None
    """Of a matcher that is trained on the gallery."""
    quantiser: Quantiser | None
    """If the gallery is large enough for an approximate index."""
    is_read_whole: bool
    """Whether all segments are read at once, and not as probes come to need them."""


class ShardSummary(NamedTuple):
    photos: int
    cohort: list[Member]
    embeddings: dict[str, Array]
    """Of the first photo of each of the cohort."""


class RankRequest(NamedTuple):
    """One ranking that the pool wants."""

    query: int
    scale: Scale
    raw: Scale
    without: str | None


@dataclass(frozen=True)
class _Version:
    contents: ShardContents
    index: Index | None
    quantiser: str | None
    """The digest of the one that made the parts' short codes."""
    matcher: Matcher
    trained: int | None
    """Which training of a gallery-trained matcher its templates belong to."""


class Shard:
    def __init__(self, location: str, matcher: str, quick: bool, indexed: bool) -> None:
        self._indexed = indexed
        self._gallery = Gallery.open(location)
        model = self._gallery.model
        self._recogniser = Recogniser(replace(self._gallery.recipe, matcher=matcher), model)
        if isinstance(self._recogniser.matcher, Indexed):
            self._recogniser.matcher.quick = quick
        self._field = LogField(**model.part("log-field")) if model.has("log-field") else None
        self._versions: dict[int, _Version] = {}
        self._templates: OrderedDict[tuple[int | None, Address], Enrolled] = OrderedDict()

    def load(self, version: int, infos: Sequence[SegmentInfo], learned: Learned) -> ShardSummary:
        """Take on `infos` as this shard's part of a version, reading only what is new."""
        photos, state, quantiser, _ = learned
        digest = quantiser.digest if quantiser else None
        alike = [held for held in self._versions.values() if held.quantiser == digest]
        held = {key: part for each in alike for key, part in each.contents.parts.items()}
        parts = [self._part(info, held.get(info.id), learned) for info in infos]
        matcher = self._recogniser.matcher
        if isinstance(matcher, GalleryTrained) and state is not None:
            matcher = copy.copy(matcher)
            matcher.state = state
        index: Index | None = None
        earlier = alike[-1].index if alike else None
        if quantiser:
            index = ApproximateIndex(parts, quantiser, photos, earlier)
        elif self._indexed and isinstance(matcher, Indexed):
            index = ExactScan(parts, matcher.fields, earlier)
        contents = ShardContents(parts)
        cohort = contents.lowest_lots(COHORT_RESERVE)
        embeddings = {member.name: contents.first_embedding(member.address) for member in cohort}
        trained = version if state else None
        self._versions[version] = _Version(contents, index, digest, matcher, trained)
        return ShardSummary(sum(part.photos for part in parts), cohort, embeddings)

    def keep_only(self, versions: Collection[int]) -> None:
        """Forget all other versions, and with them whoever has been removed."""
        self._versions = {n: held for n, held in self._versions.items() if n in versions}
        for trained, address in list(self._templates):
            if not any(
                held.trained == trained
                and (part := held.contents.parts.get(address.segment))
                and address.position not in part.info.retired
                for held in self._versions.values()
            ):
                del self._templates[trained, address]

    def stored(self, version: int) -> tuple[Gallery, ShardContents]:
        """The gallery and this shard's part of it, for work that is not a search."""
        return self._gallery, self._at(version).contents

    def find(self, version: int, name: str) -> Member | None:
        return self._at(version).contents.find(name)

    def describe(
        self, version: int, probes: Sequence[Probe], choice: FaceChoice
    ) -> list[list[Described]]:
        return describe(probes, self._at(version).matcher, self._field, choice)

    def evidence(
        self, version: int, queries: Sequence[Any], addresses: Sequence[Address]
    ) -> list[tuple[Member, Array]]:
        """A row of evidence for each query, for those of the people who are here."""
        held = self._at(version)
        members = held.contents.members(addresses)
        if not members:
            return []
        table = self._evidence(held, queries, members)
        return [(member, table[:, column]) for column, member in enumerate(members)]

    def evidence_of_each(
        self, version: int, requests: Sequence[tuple[Any, Sequence[Address]]]
    ) -> list[list[tuple[Member, Array]]]:
        """The same for queries that have their own people."""
        return [self.evidence(version, [query], addresses) for query, addresses in requests]

    def index(self, version: int) -> Index:
        index = self._at(version).index
        assert index
        return index

    def nominate(self, version: int, queries: Sequence[Any], count: int) -> list[Nomination]:
        """For each query, all who could be on the whole gallery's shortlist."""
        matcher = self._at(version).matcher
        assert isinstance(matcher, Indexed)
        lookups, margins = map(matcher.lookup, queries), map(matcher.shortlist_margin, queries)
        return self.index(version).nominate(list(lookups), list(margins), count)

    def rank(
        self,
        version: int,
        queries: Sequence[Any],
        requests: Sequence[RankRequest],
        count: int,
        skip: Collection[str],
    ) -> list[list[Hit]]:
        """For each request, the best `count` and the nearest of all but the names in `skip`."""
        held, rankings = self._at(version), [list[Hit]() for _ in requests]
        everybody = (member for member in held.contents if member.name not in skip)
        while members := list(islice(everybody, _PEOPLE_AT_ONCE)):
            table = self._evidence(held, queries, members)
            for request, ranking in zip(requests, rankings, strict=True):
                rows = table[request.query]
                hits = map(Hit, request.scale(rows).tolist(), members, request.raw(rows).tolist())
                ranking += (hit for hit in hits if hit.name != request.without)
                if len(ranking) > 4 * (count + NEAREST):
                    ranking[:] = _leaders(ranking, count)
        return [_leaders(ranking, count) for ranking in rankings]

    def _evidence(self, held: _Version, queries: Sequence[Any], members: Sequence[Member]) -> Array:
        return evidence(held.matcher, queries, [self._template(held, member) for member in members])

    def _at(self, version: int) -> _Version:
        if version not in self._versions:
            raise NotLoaded(f"the shard does not hold version {version} of the gallery")
        return self._versions[version]

    def _part(
        self, info: SegmentInfo, held: LoadedSegment | None, learned: Learned
    ) -> LoadedSegment:
        if held and held.info == info:
            return held
        if held:
            return LoadedSegment(info, held.stored, held.fits)
        stored, quantiser = StoredSegment(self._gallery, info), learned.quantiser
        if learned.is_read_whole:
            _ = stored.whole
        fits = index_entry(stored, quantiser) if quantiser else stored.fit_rows()
        return LoadedSegment(info, stored, fits)

    def _template(self, held: _Version, member: Member) -> Enrolled:
        key = held.trained, member.address
        if key not in self._templates:
            gallery = self._recogniser.augmented(held.contents.person(member.address))
            self._templates[key] = Enrolled(held.matcher, gallery)
            if len(self._templates) > MOST_TEMPLATES:
                self._templates.popitem(last=False)
        self._templates.move_to_end(key)
        return self._templates[key]


def _leaders(hits: Sequence[Hit], count: int) -> list[Hit]:
    return list({hit.name: hit for hit in (*best(hits, count), *nearest(hits))}.values())
