"""Face networks on ONNX Runtime: dlib's ResNet, or the user's own."""

import json
from functools import cache, partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.geometry import resample, similarity
from morf_dist.core.onnx_runtime import cached_graph, session
from morf_dist.core.storage import read_bytes

_BATCH = 16

# The eyes, the tip of the nose and the corners of the mouth: in ArcFace's 112-pixel frame,
# and where they lie on average in dlib's chip.
_ARCFACE_POINTS = np.array([(38.3, 51.7), (73.5, 51.5), (56, 71.7), (41.5, 92.4), (70.7, 92.2)])
_CHIP_POINTS = np.array([(47.7, 47.1), (100.3, 47.1), (74, 76.6), (50.4, 103), (97.6, 103)])
_ARCFACE_SIDE = 112
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def resnet_embeddings(chips: Array, exact: bool = True) -> Array:
    """dlib's description of each chip: (n, 150, 150, 3) uint8 to (n, 128) float32."""
    batches = [
        _resnet(exact).run(None, {"chips": np.ascontiguousarray(chips[start : start + _BATCH])})[0]
        for start in range(0, len(chips), _BATCH)
    ]
    return np.concatenate([np.empty((0, 128), np.float32), *batches])


def resnet_weights() -> Path:
    """Found without importing their package, which needs the retired `pkg_resources`."""
    spec = find_spec("face_recognition_models")
    if not (spec and spec.origin):
        raise MorfError("the package face_recognition_models is not installed")
    return Path(spec.origin).parent / "models" / "dlib_face_recognition_resnet_model_v1.dat"


def cached_resnet_graph(exact: bool = True) -> bytes:
    return cached_graph(f"resnet-2-{32 if exact else 8}", partial(_converted_resnet, exact))


def _converted_resnet(exact: bool) -> bytes:
    from morf_dist.networks.eight_bit import eight_bit_graph
    from morf_dist.networks.resnet_graph import resnet_graph

    graph = resnet_graph(read_bytes(resnet_weights()))
    if exact:
        return graph
    ranges = files("morf_dist").joinpath("assets", "resnet_ranges.json").read_bytes()
    return eight_bit_graph(graph, json.loads(ranges))


class ArcFaceNetwork:
    """An ONNX model from aligned RGB faces, usually 112 pixels square, to one vector each."""

    def __init__(self, graph: bytes) -> None:
        self._scales_itself = _scales_itself(_parsed(graph))
        try:
            self._session = session(graph)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise UsageError(f"ONNX Runtime cannot load the network: {error}") from error
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in _INPUT_TYPES else []
        if len(shape) != 4 or 3 not in (shape[1], shape[3]):
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise UsageError(
                "the network must take one batch of float RGB faces, such as (n, 3, 112, 112) "
                f"or (n, 112, 112, 3), but it takes {found or 'nothing'}"
            )
        self._input = inputs[0]
        self._channels_first = shape[1] == 3
        self._fixed_batch = _fixed(shape[0])
        self._side = _fixed(shape[2]) or _ARCFACE_SIDE
        self._to_chip = similarity(_ARCFACE_POINTS * self._side / _ARCFACE_SIDE, _CHIP_POINTS)
        self.dimensions = self._run(np.zeros((1, self._side, self._side, 3), np.uint8)).shape[1]

    def embed(self, chips: Array) -> Array:
        """Unit vectors (n, dimensions) float32, of dlib's chips (n, 150, 150, 3) uint8."""
        faces = [resample(chip, self._to_chip, (self._side, self._side)) for chip in chips]
        step = self._fixed_batch or _BATCH
        batches = [self._run(np.stack(faces[i : i + step])) for i in range(0, len(faces), step)]
        vectors = np.concatenate([np.empty((0, self.dimensions), np.float32), *batches])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _run(self, faces: Array) -> Array:
        size = self._fixed_batch or len(faces)
        batch = np.resize(faces, (size, *faces.shape[1:])).astype(_INPUT_TYPES[self._input.type])
        if not self._scales_itself:
            batch = batch / 127.5 - 1
        if self._channels_first:
            batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2))
        try:
            output = np.asarray(self._session.run(None, {self._input.name: batch})[0], np.float32)
        except Exception as error:
            raise UsageError(f"the network fails on a batch of {batch.shape}: {error}") from error
        if output.ndim < 2 or output.size != size * max(output.shape[1:]) or output.size == size:
            raise UsageError(
                "the network must give one vector for each face, such as (n, 512), "
                f"but it gives {output.shape} for {size}"
            )
        return output.reshape(size, -1)[: len(faces)]


@cache
def _resnet(exact: bool) -> Any:
    return session(cached_resnet_graph(exact))


def _fixed(dimension: int | str | None) -> int | None:
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _parsed(graph: bytes) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        parsed = onnx.load_model_from_string(graph).graph
    except DecodeError as error:
        raise UsageError("the network is not an ONNX model, or is truncated") from error
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in parsed.initializer):
        raise UsageError("the network keeps its weights in other files; export it as one file")
    return parsed


def _scales_itself(graph: Any) -> bool:
    """Whether it takes pixels from 0 to 255: models from MXNet begin by subtracting the mean."""
    layout_only = ("Cast", "Constant", "Identity", "Transpose")
    first = next((node.op_type for node in graph.node if node.op_type not in layout_only), None)
    return first == "Sub"
