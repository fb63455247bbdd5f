"""The numbered manifests. A commit is the exclusive creation of the next one.

Manifest n holds all that changed since version `n & (n - 1)`, as in a Fenwick tree. So a version
is the sum of at most log2(n) + 1 manifests, and a change is stored at most that many times.
"""

import secrets
import threading
from contextlib import suppress
from functools import reduce
from typing import Any

from morf_dist.core.storage import AlreadyExists
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.nodes import METADATA, group_file, read_group
from morf_dist.gallery.snapshot import Change, SegmentInfo, Snapshot


class Log:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._chain: dict[int, Change] = {}
        self._snapshot: Snapshot | None = None

    def latest(self) -> Snapshot:
        with self._lock:
            version = self._last_after(self._snapshot.version) if self._snapshot else self._last()
            if not self._snapshot or version != self._snapshot.version:
                self._chain = {n: self._chain.get(n) or self.read(n) for n in _chain_of(version)}
                self._snapshot = Snapshot.of(version, _sum(*self._chain.values()))
            return self._snapshot

    def commit(self, base: Snapshot, change: Change) -> bool:
        """Makes the version after `base`, unless another writer has."""
        version = base.version + 1
        with self._lock:
            if self._snapshot is not base:
                return False
            covered = [part for n, part in self._chain.items() if n > version & (version - 1)]
        commit = secrets.token_hex(16)
        manifest = group_file({"commit": commit, **_to_json(_sum(*covered, change))})
        folder = self._folder / manifest_name(version)
        with suppress(AlreadyExists):
            folder.write(METADATA, manifest, exclusive=True)
            return True
        # When a server's reply is lost, the client sends again and collides with itself.
        return self.has(version) and bool(read_group(folder)["commit"] == commit)

    def has(self, version: int) -> bool:
        return self._folder.has(f"{manifest_name(version)}/{METADATA}")

    def read(self, version: int) -> Change:
        manifest = read_group(self._folder / manifest_name(version))
        segments = {
            key: row and SegmentInfo(key, **{**row, "retired": tuple(row["retired"])})
            for key, row in manifest["segments"].items()
        }
        return Change(segments, manifest["tombstones"], manifest["settings"])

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
