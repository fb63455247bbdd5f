"""Any ONNX file that maps faces in ArcFace's frame to one vector each."""

from dataclasses import replace
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import UsageError
from morf_dist.core.face import ARCFACE_FRAME
from morf_dist.core.network_file import NetworkFile
from morf_dist.core.onnx_runtime import session
from morf_dist.networks.network import Network

_BATCH = 16
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
# For each range, what is taken off red, green and blue, and what they are then divided by.
_RANGES = {
    "-1..1": [[127.5] * 3, [127.5] * 3],
    "0..1": [[0] * 3, [255] * 3],
    "0..255": [[0] * 3, [1] * 3],
    "imagenet": [[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]],
}


class OnnxFile(Network):
    def __init__(self, file: NetworkFile) -> None:
        self.name, self.file = file.name, with_conventions(file)
        try:
            self._session = session(file.weights)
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
        side = _fixed(shape[2]) or ARCFACE_FRAME.side
        self.frame = ARCFACE_FRAME.resized(side)
        self.width = self._run_batch(np.zeros((1, side, side, 3), np.uint8)).shape[1]

    def run(self, images: Array) -> Array:
        step = self._fixed_batch or _BATCH
        starts = range(0, len(images), step)
        vectors = np.concatenate([self._run_batch(images[at : at + step]) for at in starts])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _run_batch(self, images: Array) -> Array:
        size = self._fixed_batch or len(images)
        offsets, scales = np.array(_RANGES[str(self.file.pixels)], np.float32)
        batch = (np.resize(images, (size, *images.shape[1:])) - offsets) / scales
        if self.file.channels == "bgr":
            batch = batch[..., ::-1]
        if self._channels_first:
            batch = batch.transpose(0, 3, 1, 2)
        feed = {self._input.name: np.ascontiguousarray(batch, _INPUT_TYPES[self._input.type])}
        try:
            output = np.asarray(self._session.run(None, feed)[0], np.float32)
        except Exception as error:
            raise UsageError(f"the network fails on a batch of {batch.shape}: {error}") from error
        if output.ndim < 2 or output.size != size * max(output.shape[1:]) or output.size == size:
            raise UsageError(
                "the network must give one vector for each face, such as (n, 512), "
                f"but it gives {output.shape} for {size}"
            )
        return output.reshape(size, -1)[: len(images)]


def with_conventions(file: NetworkFile) -> NetworkFile:
    """`file` with its channels and pixels as the user states them, or its metadata, or as usual."""
    if file.channels and file.pixels:
        return file
    model = _parsed(file.weights)
    stated: dict[str, Any] = {each.key: each.value.lower() for each in model.metadata_props}
    usual = "0..255" if _subtracts_first(model.graph) else "-1..1"
    return replace(
        file,
        channels=file.channels or stated.get("morf.channels", "rgb"),
        pixels=file.pixels or stated.get("morf.pixels", usual),
    )


def _fixed(dimension: int | str | None) -> int | None:
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _parsed(weights: bytes) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(weights)
    except DecodeError as error:
        raise UsageError("the network is not an ONNX model, or is truncated") from error
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
        raise UsageError("the network keeps its weights in other files; export it as one file")
    return model


def _subtracts_first(graph: Any) -> bool:
    """Models from MXNet take pixels from 0 to 255, and begin by subtracting the mean."""
    layout_only = ("Cast", "Constant", "Identity", "Transpose")
    first = next((node.op_type for node in graph.node if node.op_type not in layout_only), None)
    return first == "Sub"
