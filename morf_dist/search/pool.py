"""The pool of shard actors, and the versions of the gallery that they hold."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Concatenate, ParamSpec, TypeVar

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.storage import is_s3
from morf_dist.execution.executor import Actor, Executor
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import SegmentInfo, Snapshot
from morf_dist.matching.matcher import GalleryTrained, matcher_class
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search.contents import Member, cohort_of
from morf_dist.search.partial_gallery import PartialGallery
from morf_dist.search.shard import NotLoaded, Shard

T = TypeVar("T")
Item = TypeVar("Item")
P = ParamSpec("P")

# From a disk, the crops are mapped and not held.
BYTES_FROM_DISK, BYTES_FROM_S3 = 5_500, 16_000
# Under the first, one shard answers in milliseconds; over the second, it takes too much memory.
FEWEST_PHOTOS, MOST_PHOTOS = 200_000, 500_000
MOST_SHARDS = 1024
MOST_RESTARTS = 5


@dataclass(frozen=True)
class Version:
    """A version of the gallery that every shard holds."""

    snapshot: Snapshot
    photos: int
    cohort: list[Member]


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
    """Safe to use from several threads."""

    def __init__(
        self,
        gallery: Gallery,
        executor: Executor,
        matcher: str,
        quick: bool,
        indexed: bool,
        shards: int | None,
        only: Collection[str] | None = None,
    ) -> None:
        self._gallery, self._executor, self._matcher = gallery, executor, matcher
        self._learns = issubclass(matcher_class(matcher), GalleryTrained)
        self._source = gallery if only is None or self._learns else PartialGallery(gallery, only)
        self.photos = sum(info.photos for info in self._source.snapshot().segments.values())
        each = BYTES_FROM_S3 if is_s3(gallery.location) else BYTES_FROM_DISK
        self.shards, self.replicas = plan(
            self.photos, each, executor.cores, executor.memory, shards
        )
        self._actors = [
            executor.actor(Shard, gallery.location, matcher, quick, indexed)
            for _ in range(self.replicas * self.shards)
        ]
        self._lock = threading.Lock()
        self._homes: dict[str, int] = {}
        self._latest: Version | None = None
        self._pins: Counter[int] = Counter()
        self._busy = Counter(dict.fromkeys(range(self.replicas), 0))

    def run(self, job: Callable[[Replica], T]) -> T:
        """Run `job` on the latest version; again if a shard was restarted under it."""
        for _ in range(MOST_RESTARTS):
            with self._replica() as replica:
                try:
                    return job(replica)
                except NotLoaded:
                    with self._lock:
                        if self._latest is replica.version:
                            self._latest = None
        raise MorfError("a shard keeps dying; the machine may be out of memory")

    def close(self) -> None:
        for actor in self._actors:
            actor.close()

    @contextmanager
    def _replica(self) -> Iterator[Replica]:
        with self._lock:
            version = self._current()
            number, replica = version.snapshot.version, min(self._busy, key=self._busy.__getitem__)
            self._pins[number] += 1
            self._busy[replica] += 1
        first = replica * self.shards
        try:
            yield Replica(self._actors[first : first + self.shards], version)
        finally:
            with self._lock:
                self._busy[replica] -= 1
                self._pins -= Counter([number])
                if number not in self._pins and version is not self._latest:
                    self._forget_old_versions()

    def _current(self) -> Version:
        while True:
            snapshot = self._source.snapshot()
            if self._latest and self._latest.snapshot.version == snapshot.version:
                return self._latest
            try:
                self._latest = self._load(snapshot)
            except SegmentGone:
                continue
            self._forget_old_versions()
            return self._latest

    def _load(self, snapshot: Snapshot) -> Version:
        state = None
        if snapshot.people and self._learns:
            infos = list(snapshot.segments.values())
            state = self._executor.submit(_train, self._gallery, self._matcher, infos).result()
        parts = self._divide(snapshot)
        calls = [
            actor.call(Shard.load, snapshot.version, parts[at % self.shards], state)
            for at, actor in enumerate(self._actors)
        ]
        summaries = [call.result() for call in calls][: self.shards]
        cohort = cohort_of(chain(*(summary.cohort for summary in summaries)))
        return Version(snapshot, sum(summary.photos for summary in summaries), cohort)

    def _divide(self, snapshot: Snapshot) -> list[list[SegmentInfo]]:
        """A segment stays in its shard, and a new one goes to the emptiest."""
        parts: list[list[SegmentInfo]] = [[] for _ in range(self.shards)]
        loads = [0] * self.shards
        homes = {}
        for info in sorted(snapshot.segments.values(), key=lambda i: i.id not in self._homes):
            home = homes[info.id] = self._homes.get(info.id, loads.index(min(loads)))
            parts[home].append(info)
            loads[home] += info.photos
        self._homes = homes
        return parts

    def _forget_old_versions(self) -> None:
        if self._latest:
            for actor in self._actors:
                actor.call(Shard.keep_only, {self._latest.snapshot.version, *self._pins})


def plan(
    photos: int, bytes_each: int, cores: int, memory: int, shards: int | None
) -> tuple[int, int]:
    """How many shards, and how many replicas of each to keep the cores busy."""
    if shards is not None and not 1 <= shards <= MOST_SHARDS:
        raise UsageError(f"shards must be from 1 to {MOST_SHARDS}, not {shards}")
    needed = max(photos, 1) * bytes_each
    if needed > memory:
        raise MorfError(
            f"searching {photos:,} photos takes about {needed / 1e9:.1f} GB of memory, and "
            f"{memory / 1e9:.1f} GB is free; use a larger machine or a cluster"
        )
    shards = shards or max(1, min(photos // FEWEST_PHOTOS, cores), math.ceil(photos / MOST_PHOTOS))
    return shards, max(1, min(cores // shards, memory // needed))


def _train(gallery: Gallery, matcher: str, infos: Sequence[SegmentInfo]) -> dict[str, Array]:
    recogniser = Recogniser(replace(gallery.recipe, matcher=matcher), gallery.model)
    assert isinstance(recogniser.matcher, GalleryTrained)
    segments = [(gallery.read(info), info.live) for info in infos]
    people = [segment.person(position) for segment, live in segments for position in live]
    # In order of name, so that the result doesn't depend on how people fell into segments.
    people.sort(key=lambda person: person.name)
    return recogniser.matcher.train(map(recogniser.augmented, people))
