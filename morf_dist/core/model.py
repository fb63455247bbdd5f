"""The model file: everything that is learned, as named arrays in a NumPy archive."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib import resources
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.network_file import BUILT_IN, NetworkFile

FORMAT_VERSION = 1
_HEADER = "header"


@dataclass(frozen=True, eq=False)
class Model:
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """Named `part/array`; each learner reads and writes its own part."""
    trained_on: tuple[str, ...] = ()
    """The people whose photos it has seen."""
    network: NetworkFile = BUILT_IN
    """The face network that matchers use with it. It is no part of the file, or of the digest."""

    def has(self, part: str) -> bool:
        return any(name.startswith(f"{part}/") for name in self.arrays)

    def part(self, part: str) -> dict[str, Array]:
        """The arrays of one learner, with those stored as float16 widened to float32."""
        if not self.has(part):
            raise MorfError(f"the model has no {part!r} part; build a whole one with `morf train`")
        return {
            name.removeprefix(f"{part}/"): (
                array.astype(np.float32) if array.dtype == np.float16 else array
            )
            for name, array in self.arrays.items()
            if name.startswith(f"{part}/")
        }

    def with_part(self, part: str, arrays: Mapping[str, Array]) -> "Model":
        named = {f"{part}/{name}": np.asarray(array) for name, array in arrays.items()}
        return replace(self, arrays={**self.arrays, **named})

    def with_network(self, network: NetworkFile) -> "Model":
        return replace(self, network=network)

    @cached_property
    def digest(self) -> str:
        """Equal for equal arrays, however the file was compressed."""
        digest = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype} {array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        header = json.dumps({"format": FORMAT_VERSION, "trained_on": self.trained_on})
        arrays = {_HEADER: np.frombuffer(header.encode(), np.uint8), **self.arrays}
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        try:
            arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
            header = json.loads(arrays.pop(_HEADER).tobytes())
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise MorfError(f"not a model file, or a damaged one: {error}") from error
        if header["format"] > FORMAT_VERSION:
            raise MorfError(
                f"the model has format version {header['format']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade morf_dist"
            )
        return cls(arrays, tuple(header["trained_on"]))


def halved(learned: Any) -> dict[str, Array]:
    """A dataclass of arrays as a part of a model, at half precision."""
    return {name: np.asarray(array, np.float16) for name, array in asdict(learned).items()}


@cache
def default_model() -> Model:
    return Model.from_bytes((resources.files("morf_dist") / "assets/default.npz").read_bytes())
