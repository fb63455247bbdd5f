"""The actors of one replica, and the loading of the gallery into them."""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import Future

from morf_dist.execution.executor import Actor
from morf_dist.gallery.errors import SegmentGone
from morf_dist.gallery.snapshot import SegmentInfo, Snapshot
from morf_dist.search.layout import Placement
from morf_dist.search.shard import Learned, Shard, ShardSummary

_log = logging.getLogger(__name__)


class ShardGroup:
    """Not thread-safe: the pool's lock covers it."""

    def __init__(self, placement: Placement, actors: Sequence[Actor[Shard]]) -> None:
        self.placement, self.actors = placement, actors
        self.jobs = 0
        """How many are running on it."""
        self.is_new = True
        """Whether it has yet to be given a version."""
        self._homes: dict[str, int] = {}
        self._loads: list[Future[ShardSummary]] = []
        self._is_ready = False

    def load(self, snapshot: Snapshot, learned: Learned) -> None:
        """Starts loading a version, and returns at once."""
        self.is_new = self._is_ready = False
        self._loads = [
            actor.call(Shard.load, snapshot.version, part, learned)
            for actor, part in zip(self.actors, self._divide(snapshot), strict=True)
        ]

    def wait(self) -> list[ShardSummary]:
        """What each shard has loaded, or the error that stopped one."""
        loads, self._loads = self._loads, []
        summaries = [load.result() for load in loads]
        self._is_ready = True
        return summaries

    def is_ready(self) -> bool:
        """Whether it holds the last version given to it. If that failed, it awaits the next."""
        if self._loads and all(load.done() for load in self._loads):
            try:
                self.wait()
            except SegmentGone:
                pass
            except Exception as error:
                _log.warning("A replica is left out, as it could not load the gallery: %s", error)
        return self._is_ready

    def keep_only(self, versions: Collection[int]) -> None:
        for actor in self.actors:
            actor.call(Shard.keep_only, versions)

    def close(self) -> None:
        for actor in self.actors:
            actor.close()

    def _divide(self, snapshot: Snapshot) -> list[list[SegmentInfo]]:
        """A segment stays in its shard, and a new one goes to the emptiest."""
        parts: list[list[SegmentInfo]] = [[] for _ in self.actors]
        loads = [0] * len(parts)
        homes = {}
        for info in sorted(snapshot.segments.values(), key=lambda i: i.id not in self._homes):
            home = homes[info.id] = self._homes.get(info.id, loads.index(min(loads)))
            parts[home].append(info)
            loads[home] += info.photos
        self._homes = homes
        return parts
