"""The numbered manifests. A commit is the exclusive creation of the next one.

Manifest n holds all that changed since version `n & (n - 1)`, as in a Fenwick tree. So a version
is the sum of at most log2(n) + 1 manifests, and a change is stored at most that many times.

Each manifest starts with a random commit id. While the last one seen is still in place, so is
the history that led to it; otherwise a backup or another gallery has taken the log's place.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from morf_dist.core.storage import AlreadyExists, NotFound
from morf_dist.gallery.errors import Replaced
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, group_file, read_group
from morf_dist.gallery.snapshot import Change, SegmentInfo, Snapshot

_BYTES_WITH_COMMIT_ID = 128


class _Commit(NamedTuple):
    version: int
    id: str


class Log:
    def __init__(self, folder: Folder, same_gallery: Callable[[], bool] = lambda: True) -> None:
        """`same_gallery` tells whether all else that the caller has read of it still holds."""
        self._folder, self._same_gallery = folder, same_gallery
        self._lock = threading.Lock()
        self._chain: dict[int, Change] = {}
        self._snapshot: Snapshot | None = None
        self._head = _Commit(0, "")

    def latest(self) -> Snapshot:
        """Raises `Replaced` unless the latest version follows from the last one seen."""
        with self._lock:
            head, chain = self._head, self._chain
            try:
                version = self._last_after(head.version) if self._snapshot else self._last()
                # The last one first, so that its commit id vouches for the others next time.
                read = {n: self._read(n) for n in reversed(_chain_of(version)) if n not in chain}
            finally:
                # Afterwards, so that it vouches for what was just read, or explains its failure.
                self._require(head)
            if not self._snapshot or read:
                self._chain = {n: read[n][1] if n in read else chain[n] for n in _chain_of(version)}
                self._snapshot = Snapshot.of(version, _sum(*self._chain.values()))
                self._head = read[version][0] if read else head
            return self._snapshot

    def commit(self, base: Snapshot, change: Change) -> bool:
        """Makes the version after `base`; False if it is certain that another writer has.

        After an error other than `Replaced`, the commit may have landed, or may yet.
        """
        mine = _Commit(base.version + 1, secrets.token_hex(16))
        with self._lock:
            parent = self._head
            if self._snapshot is not base or parent.version != base.version:
                return False
            covered = [part for n, part in self._chain.items() if n > mine.version & base.version]
        manifest = group_file({"commit": mine.id, **_to_json(_sum(*covered, change))})
        folder = self._folder / manifest_name(mine.version)
        self._require(parent)
        try:
            folder.write(METADATA, manifest, exclusive=True)
        except AlreadyExists:
            return False
        try:
            self._require(parent)
        except Replaced:
            # The write may have waited out an outage that ended with the restoring of a backup.
            if self._holds(mine):
                folder.delete()
            raise
        with self._lock:
            self._head = max(self._head, mine)
        return True

    def has(self, version: int) -> bool:
        return self._folder.has(f"{manifest_name(version)}/{METADATA}")

    def read(self, version: int) -> Change:
        return self._read(version)[1]

    def _read(self, version: int) -> tuple[_Commit, Change]:
        manifest = read_group(self._folder / manifest_name(version))
        segments = {
            key: row and SegmentInfo(key, **{**row, "retired": tuple(row["retired"])})
            for key, row in manifest["segments"].items()
        }
        change = Change(segments, manifest["tombstones"], manifest["settings"])
        return _Commit(version, manifest["commit"]), change

    def _holds(self, commit: _Commit) -> bool:
        with suppress(NotFound):
            folder = self._folder / manifest_name(commit.version)
            return commit.id.encode() in folder.read_start(METADATA, _BYTES_WITH_COMMIT_ID)
        return False

    def _require(self, commit: _Commit) -> None:
        if not self._same_gallery() or (commit.version and not self._holds(commit)):
            raise Replaced(
                f"{self._folder.location.rpartition('/')[0]} has been replaced by another gallery "
                "or a backup, or deleted, since it was opened; open it again"
            )

    def _last_after(self, version: int) -> int:
        step = 1
        while step:
            if self.has(version + step):
                version, step = version + step, step * 2
            else:
                step //= 2
        return version

    def _last(self) -> int:
        """The last version, even if a lost manifest leaves a gap that the search stops at."""
        version = self._last_after(0)
        later = map(int, filter(str.isdigit, self._folder.children_after(manifest_name(version))))
        return max(filter(self.has, later), default=version)


def _chain_of(version: int) -> list[int]:
    return [*_chain_of(version & (version - 1)), version] if version else []


def _sum(*changes: Change) -> Change:
    # From the right, so that the large early manifests are copied once.
    return reduce(lambda later, earlier: earlier | later, reversed(changes), Change())


def manifest_name(version: int) -> str:
    return f"{version:010}"


def _to_json(change: Change) -> dict[str, Any]:
    segments = {
        key: info and {name: value for name, value in vars(info).items() if name != "id"}
        for key, info in change.segments.items()
    }
    return {"segments": segments, "tombstones": change.tombstones, "settings": change.settings}
