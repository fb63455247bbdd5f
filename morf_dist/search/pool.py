"""The pool of shard actors, and the versions of the gallery that they hold."""

import math
import threading
from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Concatenate, ParamSpec, TypeVar

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.storage import is_s3
from morf_dist.execution.executor import Actor, Executor
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import SegmentInfo, Snapshot
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import GalleryTrained, matcher_class
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search.contents import Member, cohort_of
from morf_dist.search.index.quantiser import Quantiser
from morf_dist.search.index.stored import gallery_quantiser
from morf_dist.search.layout import Placement, place, plan
from morf_dist.search.partial_gallery import PartialGallery
from morf_dist.search.shard import Learned, NotLoaded, Shard
from morf_dist.search.shard_group import ShardGroup

T = TypeVar("T")
Item = TypeVar("Item")
P = ParamSpec("P")

# From a disk, the crops are mapped and not held.
BYTES_FROM_DISK, BYTES_FROM_S3 = 5_500, 16_000
MOST_RESTARTS = 5
# Below this, an exact scan costs a probe less than half a millisecond.
FEWEST_APPROXIMATED = 50_000
# A gallery that goes up and down around one of the plan's limits must not be reloaded each time.
SHRINKAGE_TO_REPLAN = 0.1


@dataclass(frozen=True)
class Version:
    """A version of the gallery that every shard holds."""

    snapshot: Snapshot
    photos: int
    cohort: list[Member]
    embeddings: Mapping[str, Array]
    """Of the first photo of each of the cohort, and maybe of others."""
    is_approximated: bool
    """Whether its index is the approximate one."""


class Replica:
    """One copy of every shard, which together hold one version of the whole gallery."""

    def __init__(self, actors: Sequence[Actor[Shard]], version: Version) -> None:
        self._actors, self.version = actors, version

    def divide_work(
        self,
        method: Callable[Concatenate[Shard, int, Sequence[Item], P], list[T]],
        items: Sequence[Item],
        *args: P.args,
        **options: P.kwargs,
    ) -> list[T]:
        """An answer for each item, from work that any shard can do."""
        number, each = self.version.snapshot.version, math.ceil(len(items) / len(self._actors))
        calls = [
            actor.call(method, number, items[at : at + each], *args, **options)
            for actor, at in zip(self._actors, range(0, len(items), each or 1), strict=False)
        ]
        return [answer for call in calls for answer in call.result()]

    def ask_all(
        self, method: Callable[Concatenate[Shard, int, P], T], *args: P.args, **options: P.kwargs
    ) -> list[T]:
        """Every shard's answer, or an error: never an answer from part of the gallery."""
        number = self.version.snapshot.version
        calls = [actor.call(method, number, *args, **options) for actor in self._actors]
        return [call.result() for call in calls]


class Pool:
    """Follows the gallery's size and the cluster's nodes. Safe to use from several threads.

    New replicas load while the others go on answering.
    """

    def __init__(
        self,
        gallery: Gallery,
        executor: Executor,
        matcher: str,
        quick: bool,
        indexed: bool,
        shards: int | None,
        only: Collection[str] | None = None,
        scores: bool = True,
    ) -> None:
        """With `only`, it loads just enough to verify those people.

        Unless it `scores` probes, it needs no more of a large gallery than the embeddings.
        """
        self._indexed, self._is_far = indexed, scores and is_s3(gallery.location)
        self._gallery, self._executor, self._matcher = gallery, executor, matcher
        self._learns = issubclass(matcher_class(matcher), GalleryTrained)
        self._source = gallery if only is None or self._learns else PartialGallery(gallery, only)
        self._shard_arguments = gallery.location, matcher, quick, indexed
        self._fixed_shards = shards
        self._bytes_each = BYTES_FROM_S3 if self._is_far else BYTES_FROM_DISK
        self._lock = threading.Lock()
        self._closed = False
        self._latest: Version | None = None
        self._learned = Learned(0, None, None, True)
        self._pins: Counter[int] = Counter()
        self._groups: list[ShardGroup] = []
        self.photos = _photos(self._source.snapshot())
        self._plan(executor.nodes)
        self._arrange()

    def run(self, job: Callable[[Replica], T]) -> T:
        """Run `job` on the latest version; again if a shard or a segment goes from under it."""
        restarts = 0
        while restarts < MOST_RESTARTS:
            with self._replica() as replica, suppress(SegmentGone):
                try:
                    return job(replica)
                except NotLoaded:
                    restarts += 1
                    with self._lock:
                        if self._latest is replica.version:
                            self._latest = None
        raise MorfError("a shard keeps dying; the machine may be out of memory")

    def close(self) -> None:
        self._closed = True
        for group in self._groups:
            group.close()

    @contextmanager
    def _replica(self) -> Iterator[Replica]:
        with self._lock:
            version = self._current()
            number, group = version.snapshot.version, min(self._ready(), key=lambda g: g.jobs)
            self._pins[number] += 1
            group.jobs += 1
        try:
            yield Replica(group.actors, version)
        finally:
            with self._lock:
                group.jobs -= 1
                if not group.jobs and group not in self._groups:
                    group.close()
                self._pins -= Counter([number])
                if number not in self._pins and version is not self._latest:
                    self._forget_old_versions()

    def _ready(self) -> list[ShardGroup]:
        return [group for group in self._groups if group.is_ready()]

    def _current(self) -> Version:
        while not self._closed:
            with suppress(SegmentGone):
                return self._follow(self._source.snapshot())
        raise MorfError("the gallery has been closed")

    def _follow(self, snapshot: Snapshot) -> Version:
        """Brings the replicas into line with the cluster, and at least one up to `snapshot`."""
        latest, nodes = self._latest, self._executor.nodes
        if not latest or latest.snapshot.version != snapshot.version:
            latest, self.photos = None, _photos(snapshot)
        fewest = (1 - SHRINKAGE_TO_REPLAN) * self._planned_photos
        if nodes != self._planned_nodes or not fewest <= self.photos <= self._planned_photos:
            self._plan(nodes)
        self._arrange()
        if not latest or not self._ready():
            latest = self._latest = self._load(snapshot)
            self._forget_old_versions()
        for group in self._groups:
            if group.is_new:
                group.load(latest.snapshot, self._learned)
        return latest

    def _plan(self, nodes: Mapping[str, int]) -> None:
        cores, memory = sum(nodes.values()), self._executor.memory
        self.shards, self.replicas = plan(
            self.photos, self._bytes_each, cores, memory, self._fixed_shards
        )
        self._placements = place(self.shards, self.replicas, nodes)
        self._copies_that_fit = memory // (max(self.photos, 1) * self._bytes_each)
        self._planned_photos, self._planned_nodes = self.photos, nodes

    def _arrange(self) -> None:
        """Ends the replicas that the plan lacks, and starts those that it adds."""
        missing = Counter(self._placements)
        kept: list[ShardGroup] = []
        outdated: list[ShardGroup] = []
        for group in self._groups:
            missing[group.placement] -= 1
            (kept if missing[group.placement] >= 0 else outdated).append(group)
        # If memory allows, one of the old answers until one of the new has loaded.
        if self._copies_that_fit > max(len(kept), 1) and not any(g.is_ready() for g in kept):
            kept += [group for group in outdated if group.is_ready()][:1]
        for group in outdated:
            if not group.jobs and group not in kept:
                group.close()
        self._groups = kept
        self._groups += map(
            self._start, islice(missing.elements(), self._copies_that_fit - len(kept))
        )

    def _start(self, placement: Placement) -> ShardGroup:
        actors = [self._executor.actor(Shard, *self._shard_arguments, node=at) for at in placement]
        return ShardGroup(placement, actors)

    def _load(self, snapshot: Snapshot) -> Version:
        learned, awaited = self._learn(snapshot), self._ready() or self._groups
        for group in self._groups:
            group.load(snapshot, learned)
        summaries, *_ = [group.wait() for group in awaited]
        self._learned = learned
        cohort = cohort_of(chain(*(summary.cohort for summary in summaries)))
        embeddings = ChainMap(*(summary.embeddings for summary in summaries))
        photos = sum(summary.photos for summary in summaries)
        return Version(snapshot, photos, cohort, embeddings, bool(learned.quantiser))

    def _learn(self, snapshot: Snapshot) -> Learned:
        infos, photos, state, quantiser = (
            list(snapshot.segments.values()),
            _photos(snapshot),
            None,
            None,
        )
        if snapshot.people and self._learns:
            state = self._executor.submit(_train, self._gallery, self._matcher, infos).result()
        if self._indexed and is_approximated(snapshot):
            quantiser = self._learned.quantiser
            if not (quantiser and quantiser.suits(photos)):
                quantiser = _quantiser(self._gallery, infos)
        # From S3, a probe would wait too long for the segments that it is the first to need.
        return Learned(photos, state, quantiser, not quantiser or self._is_far)

    def _forget_old_versions(self) -> None:
        if self._latest:
            for group in self._groups:
                group.keep_only({self._latest.snapshot.version, *self._pins})


def is_approximated(snapshot: Snapshot) -> bool:
    """Whether the gallery is large enough for the approximate index."""
    return snapshot.people >= FEWEST_APPROXIMATED


def indexing_pool(gallery: Gallery, executor: Executor) -> Pool:
    """A pool for the index alone, of a gallery whose matcher has one."""
    return Pool(gallery, executor, gallery.recipe.matcher, True, True, None, scores=False)


def update_index(gallery: Gallery, executor: Executor) -> None:
    """Stores what a large gallery's index lacks, so that the next search need not."""
    writer = matcher_class(gallery.recipe.matcher)
    if issubclass(writer, Indexed) and is_approximated(gallery.snapshot()):
        with closing(indexing_pool(gallery, executor)) as pool:
            pool.run(lambda replica: None)


def _quantiser(gallery: Gallery, infos: Sequence[SegmentInfo]) -> Quantiser:
    """For all the codes that the gallery holds, whichever of them a search will read."""
    writer = matcher_class(gallery.recipe.matcher)(gallery.model)
    assert isinstance(writer, Indexed)
    return gallery_quantiser(gallery, infos, writer.fields)


def _photos(snapshot: Snapshot) -> int:
    return sum(info.photos for info in snapshot.segments.values())


def _train(gallery: Gallery, matcher: str, infos: Sequence[SegmentInfo]) -> dict[str, Array]:
    recogniser = Recogniser(replace(gallery.recipe, matcher=matcher), gallery.model)
    assert isinstance(recogniser.matcher, GalleryTrained)
    segments = [(gallery.read(info), info.live) for info in infos]
    people = [segment.person(position) for segment, live in segments for position in live]
    # In order of name, so that the result doesn't depend on how people fell into segments.
    people.sort(key=lambda person: person.name)
    return recogniser.matcher.train(map(recogniser.augmented, people))
