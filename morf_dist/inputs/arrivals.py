"""Photos that come one by one: as paths down a pipe, or as files into a folder."""

import os
import re
import select
import threading
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location, absolute, is_s3
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.files import File, media_below
from morf_dist.inputs.sources import Entry, list_file
from morf_dist.inputs.video import without_secrets

QUIET = 1.0
"""Seconds for which a file must stay the same before it is tried."""
PATIENCE = 30.0
"""Seconds for which a video, or a photo that is unreadable, must stay the same."""

_CHUNK = 1 << 16
_SECONDS_TO_COUNT, _BYTES_TO_COUNT = 0.2, 1 << 20


def piped_paths(descriptor: int) -> tuple[Iterator[str], int | None]:
    """The paths in a file or pipe, each as it comes, and their number if all came at once."""
    # Unbuffered, since Python cannot exit while a thread waits in sys.stdin.
    chunks = iter(partial(os.read, descriptor, _CHUNK), b"")
    head, deadline = b"", time.monotonic() + _SECONDS_TO_COUNT
    while len(head) < _BYTES_TO_COUNT and (left := deadline - time.monotonic()) > 0:
        if select.select([descriptor], [], [], left)[0]:
            if not (chunk := next(chunks, b"")):
                paths = list(_paths([head]))
                return iter(paths), len(paths)
            head += chunk
    return _paths(chain([head], chunks)), None


def _paths(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chain(chunks, [b"\n"]):
        *lines, rest = re.split(b"[\r\n\0]", rest + chunk)
        yield from (os.fsdecode(line.removeprefix(BOM_UTF8)) for line in lines if line.strip())
        if len(rest) > _CHUNK:
            raise UsageError("standard input must hold paths, one to a line")


@contextmanager
def watch(folder: Location) -> Iterator[Iterator[Entry | Reject]]:
    """The photos and videos in a folder or S3 prefix, then each that is added or changed.

    Each comes once it is whole. The stream ends with the `with` block.
    """
    path = os.fspath(folder)
    if not (is_s3(path) or ("://" not in path and Path(absolute(path)).is_dir())):
        raise UsageError(f"cannot watch {without_secrets(path)}: it is not a folder")
    stopped = threading.Event()
    try:
        yield _arrivals(os.path.expanduser(path), stopped)  # noqa: PTH111 (keeps the spelling)
    finally:
        stopped.set()


@dataclass(slots=True)
class _Watched:
    stamp: str
    since: float
    tried: bool = False
    done: bool = False

    def ready(self, file: File, now: float) -> Entry | Reject | None:
        quiet = now - self.since
        if self.done or quiet < (PATIENCE if self.tried else QUIET):
            return None
        entry = Reject(file.path, file.problem) if file.problem else list_file(file.path)
        # A writer may pause for longer than QUIET, and then the picture is incomplete.
        self.done, self.tried = self.tried or _is_whole(entry), True
        return entry if self.done else None


def _arrivals(folder: str, stopped: threading.Event) -> Iterator[Entry | Reject]:
    """Polls, since notifications miss what other machines write to a shared disk."""
    known: dict[str, _Watched] = {}
    while True:
        start = time.monotonic()
        files = list(media_below(folder))
        now = time.monotonic()
        known = {
            file.path: known[file.path]
            if file.path in known and known[file.path].stamp == file.stamp
            else _Watched(file.stamp, now)
            for file in files
        }
        yield from filter(None, (known[file.path].ready(file, now) for file in files))
        if stopped.wait(max(QUIET / 4, 4 * (now - start))):
            return


def _is_whole(entry: Entry | Reject) -> bool:
    try:
        return isinstance(entry, Entry) and decode(entry.read()).size > 0
    except Rejected:
        return False
