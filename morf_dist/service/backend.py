"""The gallery behind the service: its pool, its changes, and whether it works."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from morf_dist.api.models import chosen_model
from morf_dist.core.errors import MorfError
from morf_dist.core.model import Model
from morf_dist.core.settings import Channels, Pixels
from morf_dist.enrolment.destination import Destination
from morf_dist.execution.executor import Executor
from morf_dist.gallery.errors import NoGallery, Replaced
from morf_dist.gallery.gallery import Gallery
from morf_dist.search.searcher import BATCH, Searcher
from morf_dist.search.shard import Shard
from morf_dist.service import failures
from morf_dist.service.viewer import Viewer

T = TypeVar("T")

SECONDS_BETWEEN_BEATS = 2.0
SECONDS_UNTIL_STUCK = 60.0


@dataclass(frozen=True)
class Settings:
    gallery: str
    matcher: str | None = None
    exhaustive: bool = False
    shards: int | None = None
    network: str | None = None
    channels: Channels | None = None
    pixels: Pixels | None = None

    def model(self) -> Model:
        """What the first enrolment creates the gallery with. An existing one must agree."""
        gallery = Gallery.find(self.gallery)
        model = chosen_model(None, self.network, self.channels, self.pixels, like=gallery)
        return Destination(gallery or self.gallery, {}, model).model


class Backend:
    """Thread-safe. The gallery need not exist yet: the pool opens as soon as it does.

    When a backup or another gallery takes its place, the pool is closed and opened anew.
    """

    def __init__(self, settings: Settings, executor: Executor) -> None:
        self._settings, self._executor = settings, executor
        self._first_model = settings.model()
        self.viewer = Viewer(self.gallery)
        # One at a time: a decoded photo can take a gigabyte, and commits would only race.
        self.in_turn = ThreadPoolExecutor(1, thread_name_prefix="morf-people")
        self.people = 0
        self._searcher: Searcher | None = None
        self._existed = False
        self._opening = threading.Lock()
        self._closed = threading.Event()
        self._failure: str | None = None
        self._beat()
        self._last_beat = time.monotonic()
        threading.Thread(target=self._keep_beating, daemon=True).start()

    @property
    def cores(self) -> int:
        return self._executor.cores

    def model(self) -> Model:
        return searcher.gallery.model if (searcher := self._find()) else self._first_model

    def close(self) -> None:
        self._closed.set()
        if self._searcher:
            self._searcher.close()

    def trouble(self) -> str | None:
        """Why searches would fail now, or None."""
        if time.monotonic() - self._last_beat > SECONDS_UNTIL_STUCK:
            return f"the pool has not answered for over {SECONDS_UNTIL_STUCK:.0f} seconds"
        return self._failure

    def searcher(self) -> Searcher:
        if searcher := self._find():
            return searcher
        raise NoGallery("nobody is enrolled yet")

    def batch(self) -> int:
        return searcher.batch if (searcher := self._searcher) else BATCH

    def replicas(self) -> int:
        return searcher.pool.replicas if (searcher := self._searcher) else 1

    def gallery(self) -> Gallery:
        return self.searcher().gallery

    def destination(self) -> tuple[Gallery | str, dict[str, Any], Model | None]:
        """Where an enrolment goes, with the settings and model for a gallery that it creates."""
        if searcher := self._find():
            return searcher.gallery, {}, None
        return self._settings.gallery, {"matcher": self._settings.matcher}, self._first_model

    def change(self, job: Callable[..., T], *args: object) -> Future[T]:
        """Runs a job that changes the gallery in its turn, and then brings the pool up to date."""

        def run() -> T:
            done = job(*args)
            self._beat()
            return done

        return self.in_turn.submit(run)

    def _find(self) -> Searcher | None:
        """The searcher of the gallery that is there now, or None if there has never been one."""
        if searcher := self._searcher:
            try:
                searcher.gallery.snapshot()
                return searcher
            except Replaced:
                self._discard(searcher)
        return self._open()

    def _discard(self, searcher: Searcher) -> None:
        with self._opening:
            if self._searcher is searcher:
                self._searcher, self.people = None, 0
                self.viewer.forget()
                searcher.close()

    def _open(self) -> Searcher | None:
        settings = self._settings
        with self._opening:
            if not self._searcher and (gallery := Gallery.find(settings.gallery)):
                self._searcher = Searcher(
                    gallery,
                    self._executor,
                    matcher=settings.matcher,
                    exhaustive=settings.exhaustive,
                    shards=settings.shards,
                )
                self._existed = True
            # Not taken for a new gallery, which an enrolment would create under a restore's feet.
            if self._existed and not self._searcher:
                raise MorfError(f"the gallery at {settings.gallery} is gone")
            return self._searcher

    def _beat(self) -> None:
        """Brings the pool up to date, so that it forgets erased people, and hears every shard."""
        if searcher := self._find():
            searcher.pool.run(lambda replica: replica.ask_all(Shard.find, ""))
            snapshot = searcher.gallery.snapshot()
            self.people = snapshot.people
            self.viewer.forget(keep=snapshot)

    def _keep_beating(self) -> None:
        while not self._closed.wait(SECONDS_BETWEEN_BEATS):
            try:
                self._beat()
                self._failure = None
            except Exception as error:
                self._failure = failures.explain(error)[1]
            self._last_beat = time.monotonic()
