"""Segments that no commit has named yet: writing them, and sweeping up those left behind.

A sweeper commits a draft as dropped before it deletes it, and a writer never commits a dropped
draft. So a writer that is wrongly taken for dead loses some work, and the gallery nothing.
"""

import hashlib
import os
import re
import secrets
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field

import psutil

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.person import Person
from morf_dist.core.storage import Unavailable
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import Roster, read_roster, write_segment
from morf_dist.gallery.snapshot import Change, SegmentInfo, Snapshot

# A writer on another machine is taken for dead when its draft is this many seconds old.
PATIENCE = 24 * 3600

_ID = re.compile(r"(?P<time>\d{10})-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,7})-[0-9a-f-]{17}")


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Writer:
    """One job's drafts. Their ids say which process will commit them, wherever they are written."""

    segments: Folder
    id: str = field(default_factory=lambda: f"{_machine()}-{os.getpid()}-{secrets.token_hex(4)}")

    def new_id(self) -> str:
        return f"{int(time.time()):010}-{self.id}-{secrets.token_hex(4)}"

    def write(
        self, draft: str, people: Sequence[Person], lights: int, images: Iterable[Array]
    ) -> SegmentInfo:
        with _on_failure((self.segments / draft).delete):
            return write_segment(self.segments, draft, people, lights, images)

    def copy(self, gallery: Gallery, sources: Mapping[SegmentInfo, Sequence[int]]) -> SegmentInfo:
        """A draft of the people at some positions of other segments. Raises `SegmentGone`."""
        people: list[Person] = []
        fit_rows = {}
        for info, positions in sources.items():
            segment = gallery.read(info)
            people += map(segment.person, positions)
            fit_rows[info] = [row for position in positions for row in segment.fit_rows(position)]

        def images() -> Iterator[Array]:
            for info, rows in fit_rows.items():
                with gallery.files(info) as files:
                    yield from map(files.images, rows)

        draft = self.new_id()
        with gallery.using(draft):
            return self.write(draft, people, gallery.stored_lights, images())

    def discarding(self, keep: set[str]) -> AbstractContextManager[None]:
        """If the job fails, deletes its drafts, except those in `keep` by then."""

        def discard() -> None:
            for draft in set(self.segments.children()) - keep:
                if self.id in draft:
                    (self.segments / draft).delete()

        return _on_failure(discard)


def leftovers(gallery: Gallery) -> tuple[Snapshot, list[str]]:
    """The latest version, and the segment folders that are not in it: drafts, and dropped ones."""
    present = list(filter(_ID.fullmatch, gallery.segments.children()))
    snapshot = gallery.snapshot()
    return snapshot, sorted(key for key in present if key not in snapshot.segments)


def draft_roster(gallery: Gallery, draft: str) -> Roster | None:
    """Who is in one of the `leftovers`; None if that is not yet written, or already deleted."""
    try:
        return read_roster(gallery.segments / draft)
    except Damaged:
        return None


def sweep(gallery: Gallery, also: Callable[[Snapshot, str], bool] = lambda *_: False) -> int:
    """Deletes dropped segments, dead writers' drafts, and drafts that `also` picks. Counts them."""
    snapshot, found = leftovers(gallery)
    doomed = [
        key for key in found if key in snapshot.dropped or _is_dead(key) or also(snapshot, key)
    ]
    while True:
        doomed = [key for key in doomed if key not in snapshot.segments]
        fence = Change(dict.fromkeys(set(doomed) - snapshot.dropped))
        if not fence.segments or gallery.commit(snapshot, fence):
            gallery.delete(doomed)
            return len(doomed)
        snapshot = gallery.snapshot()


def _is_dead(draft: str) -> bool:
    parts = _ID.fullmatch(draft)
    assert parts
    if time.time() - int(parts["time"]) > PATIENCE:
        return True
    if parts["machine"] != _machine():
        return False
    try:
        return bool(psutil.Process(int(parts["process"])).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


@contextmanager
def _on_failure(tidy: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise  # Tidying would only wait out the same outage again.
    except BaseException:
        # The first failure is the one to report, and `optimize` sweeps what this cannot.
        with suppress(MorfError):
            tidy()
        raise
