"""The few file operations that a gallery needs, on disk or S3."""

import errno
import os
import shutil
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from morf_dist.core import storage
from morf_dist.core.outages import patiently
from morf_dist.core.storage import explained, is_s3

# Enough to hide the wait for a disk's sync or a server's reply.
THREADS = 8


@dataclass(frozen=True)
class Folder:
    location: str
    """As `storage.absolute` spells it."""

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.path(name))

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self, name: str) -> bytes:
        return storage.read_bytes(self.path(name))

    def read_start(self, name: str, size: int) -> bytes:
        return storage.read_start(self.path(name), size)

    def map(self, name: str) -> memoryview:
        """A file on a disk, which stays readable even if it is deleted."""
        import pyarrow  # Python's own maps each hold a file descriptor.

        with explained("read", self.path(name)), pyarrow.memory_map(self.path(name)) as file:
            return memoryview(file.read_buffer())

    def write(self, name: str, data: bytes, *, exclusive: bool = False) -> None:
        storage.write_bytes(self.path(name), data, exclusive=exclusive)

    def write_all(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Writes files while the next ones are being made, holding only a few at a time."""
        with ThreadPoolExecutor(THREADS) as pool:
            writes: deque[Future[None]] = deque()
            for name, data in files:
                writes.append(pool.submit(self.write, name, data))
                if len(writes) > THREADS:
                    writes.popleft().result()
            for write in writes:
                write.result()

    def has(self, name: str) -> bool:
        path = self.path(name)
        with explained("read", path), suppress(FileNotFoundError):
            if is_s3(path):
                store, key = storage.bucket_of(path)
                store.head(key)
            else:
                Path(path).stat()
            return True
        return False

    def children(self) -> list[str]:
        """The names of the files and folders directly inside; none if the folder is absent."""
        with explained("list", self.location), suppress(FileNotFoundError):
            if not is_s3(self.location):
                return os.listdir(self.location)  # noqa: PTH208 (ten times as fast)
            listing = patiently(storage.open_store(self.location).list_with_delimiter)
            names = [*listing["common_prefixes"], *(file["path"] for file in listing["objects"])]
            return [name for name in names if name]
        return []

    def children_after(self, name: str) -> set[str]:
        """The children that sort after `name`. A server does not send the others."""
        if is_s3(self.location):
            with explained("list", self.location):
                store = storage.open_store(self.location)
                files = patiently(lambda: store.list(offset=name).collect())
            names = [file["path"].partition("/")[0] for file in files]
        else:
            names = self.children()
        return {child for child in names if child > name}

    def delete(self) -> None:
        """Deletes the folder for good. Others may be deleting it, or adding to it, meanwhile."""
        with explained("delete", self.location):
            if is_s3(self.location):
                store, key = storage.bucket_of(self.location)
                patiently(lambda: store.delete([f["path"] for f in store.list(key).collect()]))
                return
            path = Path(self.location)
            if path.exists():
                shutil.rmtree(path, onerror=_raise_unless_raced)
                storage.sync_folder(path.parent)


def _raise_unless_raced(_: object, path: str, failure: tuple[type, BaseException, object]) -> None:
    error = failure[1]
    if not (isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.ENOTEMPTY)):
        raise error
