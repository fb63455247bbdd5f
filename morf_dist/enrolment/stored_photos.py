"""One person's photos: those that are stored, and what the files of a source change in them."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from morf_dist.core.person import Origin, Photo
from morf_dist.core.storage import is_s3
from morf_dist.enrolment.copied_photos import CopiedEntry
from morf_dist.inputs.sources import Entry


def source_of(entry: Entry) -> str:
    """A hash of the file's absolute path, which may itself hold anybody's name."""
    if isinstance(entry, CopiedEntry):
        return entry.origin.source
    if entry.data is not None:
        return ""
    path = entry.path if is_s3(entry.path) else os.path.join(entry.base, entry.path)  # noqa: PTH118
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def content_of(entry: Entry) -> tuple[Origin, bytes]:
    """A photo's origin, and the bytes of its file if it has one. Raises `Rejected`."""
    if isinstance(entry, CopiedEntry):
        return entry.origin, b""
    data = entry.read()
    return Origin(source_of(entry), hashlib.sha256(data).hexdigest(), entry.stamp), data


class StoredPhotos:
    """A photo is known by its content, and is replaced only by new content at its own path."""

    def __init__(self, stored: Sequence[Photo]) -> None:
        self._stored = {photo.origin.digest: photo for photo in stored}
        self._files = {
            (p.origin.source, p.origin.stamp): p.origin for p in stored if p.origin.stamp
        }
        self._found: dict[str, Origin] = {}
        self._paths_read: set[str] = set()

    def recognises(self, entry: Entry) -> bool:
        """Whether the file is unchanged, so that it need not be read."""
        origin = self._files.get((source_of(entry), entry.stamp))
        if origin:
            self._found[origin.digest] = origin
        return origin is not None

    def has_path(self, entry: Entry) -> bool:
        """Whether a stored photo came from the entry's path, whatever lies there now."""
        source = source_of(entry)
        return bool(source) and any(p.origin.source == source for p in self._stored.values())

    def has(self, origin: Origin) -> bool:
        """Whether the content is stored already. If so, this is where the photo lies now."""
        if origin.digest not in self._stored:
            return False
        if origin.source:
            self._found.setdefault(origin.digest, origin)
            self._paths_read.add(origin.source)
        return True

    def kept(self, new: Iterable[Photo]) -> list[Photo]:
        """The stored photos that stay beside `new` ones, with their origins brought up to date."""
        overwritten = self._paths_read.union(photo.origin.source for photo in new) - {""}
        return [
            replace(photo, origin=self._found.get(digest, photo.origin))
            for digest, photo in self._stored.items()
            if digest in self._found or photo.origin.source not in overwritten
        ]
