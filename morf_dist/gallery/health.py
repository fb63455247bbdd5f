"""`check`: every file that the gallery relies on, read and compared with its checksum."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from morf_dist.core.storage import StorageError
from morf_dist.gallery.drafts import leftovers
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.folder import THREADS, Folder
from morf_dist.gallery.gallery import Gallery, retrying
from morf_dist.gallery.nodes import read_file
from morf_dist.gallery.purge import UNFINISHED, needs_purge
from morf_dist.gallery.snapshot import SegmentInfo, Snapshot


@dataclass(frozen=True)
class Health:
    version: int
    people: int
    segments: int
    leftovers: int
    """Segment folders that are not in the gallery. `optimize` sweeps them."""
    problems: tuple[str, ...]
    """A line for each missing or damaged file, and for an unfinished erasure; empty if sound."""

    @property
    def unfinished_erasure(self) -> bool:
        return UNFINISHED in self.problems


def check(gallery: Gallery) -> Health:
    """Raises `Damaged` if the latest version itself cannot be read."""
    by_segment: dict[str, list[str]] = {}

    def check_latest() -> tuple[Snapshot, list[str]]:
        snapshot, unused = leftovers(gallery)
        for key, info in snapshot.segments.items():
            if key not in by_segment:
                by_segment[key] = _segment_problems(gallery, info)
        return snapshot, unused

    snapshot, unused = retrying(check_latest)
    problems = (
        *_file_problems(gallery.root, gallery.definition.checksums),
        *_problems(partial(gallery.log.read, n + 1) for n in range(snapshot.version)),
        *(problem for key in snapshot.segments for problem in by_segment[key]),
    )
    # A damaged roster, which is among the problems already, leaves the question open.
    with suppress(Damaged):
        if needs_purge(gallery):
            problems += (UNFINISHED,)
    return Health(snapshot.version, snapshot.people, len(snapshot.segments), len(unused), problems)


def _segment_problems(gallery: Gallery, info: SegmentInfo) -> list[str]:
    try:
        with gallery.files(info) as files:
            if problems := _file_problems(files.folder, files.checksums):
                raise Damaged(*problems)
    except Damaged as error:
        return list(error.args)
    return []


def _file_problems(folder: Folder, checksums: Mapping[str, int]) -> list[str]:
    return _problems(partial(read_file, folder, *file) for file in checksums.items())


def _problems(reads: Iterable[Callable[[], object]]) -> list[str]:
    def problem(read: Callable[[], object]) -> str | None:
        try:
            read()
        except (Damaged, StorageError) as error:
            return str(error)
        return None

    with ThreadPoolExecutor(THREADS) as pool:
        return list(filter(None, pool.map(problem, reads)))
