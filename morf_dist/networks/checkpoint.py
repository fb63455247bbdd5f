"""The arrays in a PyTorch checkpoint, read without PyTorch and without running the file's code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError


def read_state_dict(checkpoint: bytes) -> dict[str, Any]:
    """Its entries by name. Tensors become arrays, and quantised ones become float32."""
    try:
        with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
            [index] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            return dict(_Reader(archive, index).load())
    except (zipfile.BadZipFile, pickle.UnpicklingError, KeyError, ValueError) as error:
        raise MorfError(f"not a PyTorch checkpoint of plain tensors: {error}") from error


def _tensor(values: Array, start: int, shape: Any, strides: Any, *_: object) -> Array:
    positions = np.tensordot(np.array(strides, int), np.indices(shape), 1)
    return values[start + positions]


def _quantised(
    values: Array, start: int, shape: Any, strides: Any, scheme: Any, *_: object
) -> Array:
    _name, step, zero = scheme
    return (_tensor(values, start, shape, strides).astype(np.float32) - zero) * np.float32(step)


# A pickle can call only what it is given under these names.
_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_qtensor": _quantised,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.FloatStorage": "<f4",
    "torch.LongStorage": "<i8",
    "torch.QInt8Storage": "i1",
    "torch.qint8": "qint8",
    "torch.per_tensor_affine": "per tensor",
}


class _Reader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, index: str) -> None:
        super().__init__(archive.open(index))
        self._archive, self._folder = archive, index.removesuffix(".pkl")

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, storage: Any) -> Array:
        _, dtype, key, *_ = storage
        return np.frombuffer(self._archive.read(f"{self._folder}/{key}"), dtype)
