"""Zarr v3 groups and arrays as checksummed files.

They are read and written directly: `zarr` takes longer to import than a small search takes to
run, spends milliseconds on each chunk, and reads a missing chunk as zeros.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import google_crc32c
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.storage import NotFound, is_s3
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.folder import Folder

METADATA = "zarr.json"
_SEAL = b'{"attributes":{"crc32c":"%08x"'
# A process may have only about 65,000 memory maps, so a chunk needs this many bytes or rows.
_SMALLEST_MAPPED, _FEWEST_ROWS_MAPPED = 500_000, 128


def checksum(data: bytes | Array) -> int:
    return int(google_crc32c.value(data))


def group_file(attributes: Mapping[str, Any]) -> bytes:
    """A group's metadata, whose first attribute is the checksum of the bytes after it."""
    text = _json({"attributes": {"": 0, **attributes}, "zarr_format": 3, "node_type": "group"})
    rest = text.removeprefix(b'{"attributes":{"":0')
    return _SEAL % checksum(rest) + rest


def read_group(folder: Folder, expected: int | None = None) -> dict[str, Any]:
    """The attributes of the group in `folder`."""
    data = read_file(folder, METADATA, expected)
    rest = data[len(_SEAL % 0) :]
    if not data.startswith(_SEAL % checksum(rest)):
        raise _altered(folder, METADATA)
    attributes = json.loads(data)["attributes"]
    del attributes["crc32c"]
    return attributes


def read_file(folder: Folder, name: str, expected: int | None) -> bytes:
    try:
        data = folder.read(name)
    except NotFound as error:
        raise Damaged(f"the gallery is damaged: {folder.path(name)} is missing") from error
    if expected is not None and checksum(data) != expected:
        raise _altered(folder, name)
    return data


@dataclass(frozen=True)
class Layout:
    """An uncompressed array that is cut into chunks along its first axis alone."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int

    @classmethod
    def whole(cls, name: str, array: Array) -> "Layout":
        return cls(name, array.shape, array.dtype.name, len(array))

    def files(
        self, chunks: Iterable[Array], dimensions: Sequence[str]
    ) -> Iterator[tuple[str, bytes]]:
        chunk_shape = [max(1, size) for size in self._chunk_shape]
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": np.zeros((), self.dtype).item(),
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
            "dimension_names": dimensions,
        }
        yield f"{self.name}/{METADATA}", _json(metadata)
        for index, chunk in enumerate(chunks):
            if (chunk.shape, chunk.dtype.name) != (self._chunk_shape, self.dtype):
                raise MorfError(
                    f"{self.name} must be {self.dtype} {self._chunk_shape}, "
                    f"not {chunk.dtype} {chunk.shape}"
                )
            if chunk.size:
                yield self._key(index), chunk.astype(self._stored, copy=False).tobytes()

    def read(self, folder: Folder, checksums: Mapping[str, int], index: int = 0) -> Array:
        """One chunk, read-only."""
        key = self._key(index)
        data = read_file(folder, key, checksums[key]) if all(self.shape) else b""
        return np.frombuffer(data, self._stored).reshape(self._chunk_shape)

    def mapped(self, folder: Folder, checksums: Mapping[str, int]) -> Array:
        """The first chunk, checked like any other. If large, it then stays on the disk."""
        shape, key = self._chunk_shape, self._key(0)
        size = math.prod(shape) * self._stored.itemsize
        is_large = size >= _SMALLEST_MAPPED or (len(shape) > 1 and shape[0] >= _FEWEST_ROWS_MAPPED)
        if size and is_large and not is_s3(folder.location):
            # If it is missing or damaged, reading it says which.
            with suppress(NotFound):
                data = np.frombuffer(folder.map(key), np.uint8)
                if checksum(data) == checksums[key]:
                    return data.view(self._stored).reshape(shape)
        return self.read(folder, checksums)

    @property
    def _chunk_shape(self) -> tuple[int, ...]:
        return (self.chunk_rows, *self.shape[1:])

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")

    def _key(self, index: int) -> str:
        return f"{self.name}/c.{index}" + ".0" * (len(self.shape) - 1)


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _altered(folder: Folder, name: str) -> Damaged:
    return Damaged(f"the gallery is damaged: {folder.path(name)} does not match its checksum")
