"""dlib's face ResNet, read from its weight file and rebuilt as an ONNX graph."""

import io

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import DLIB_FRAME
from morf_dist.networks.graph_builder import GraphBuilder

_MEAN_RGB = (122.782, 117.001, 104.298)
_GREY = 115
_SIDE = DLIB_FRAME.side
_BLOCKS_BY_GROUP = (3, 4, 3, 3, 1)


def resnet_graph(weights: bytes) -> bytes:
    """A model from `images` (n, 150, 150, 3) uint8 to `embeddings` (n, 128) float32."""
    net = _Network(_Weights(weights))
    x = net.node("Transpose", "images", perm=(0, 3, 1, 2))
    x = net.node("DequantizeLinear", x, np.array(1 / 256, np.float32), np.array(_GREY, np.uint8))
    x = net.node("Relu", net.convolution(x, mean=(np.array(_MEAN_RGB) - _GREY) / 256))
    x = net.node("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2))
    net.side = (net.side - 3) // 2 + 1
    for group, blocks in enumerate(_BLOCKS_BY_GROUP):
        for block in range(blocks):
            x = net.residual_block(x, downsample=group > 0 and block == 0)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    x = net.node("MatMul", x, net.weights.linear())
    return net.model("dlib_face_recognition_resnet_model_v1", _SIDE, x, width=128, opset=17)


class _Network(GraphBuilder):
    """The graph so far, and the shape of its latest feature map."""

    def __init__(self, weights: "_Weights") -> None:
        super().__init__()
        self.weights = weights
        self.channels, self.side = 3, _SIDE

    def convolution(self, x: str, mean: Array | None = None) -> str:
        """The file's next convolution; `mean` and the affine layer after it are folded in."""
        filters, biases, stride, padding = self.weights.convolution()
        scales, offsets = self.weights.affine()
        if mean is not None:
            biases = biases - (filters.sum(axis=(2, 3)) @ mean).astype(np.float32)
        self.channels = len(filters)
        self.side = (self.side + 2 * padding - filters.shape[-1]) // stride + 1
        return self.node(
            "Conv",
            x,
            filters * scales[:, None, None, None],
            biases * scales + offsets,
            strides=(stride, stride),
            pads=(padding,) * 4,
        )

    def residual_block(self, x: str, downsample: bool) -> str:
        channels, side = self.channels, self.side
        branch = self.convolution(self.node("Relu", self.convolution(x)))
        if downsample:
            x = self.node("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2))
            x = self._padded(x, self.channels - channels, 0)
            branch = self._padded(branch, 0, side // 2 - self.side)
            self.side = side // 2
        return self.node("Relu", self.node("Add", branch, x))

    def _padded(self, x: str, channels: int, side: int) -> str:
        """dlib adds tensors of unequal shape as if the smaller ended in zeros."""
        if not (channels or side):
            return x
        return self.node("Pad", x, np.array([0, 0, 0, 0, 0, channels, side, side], np.int64))


class _Weights:
    """Reads the layers of dlib's serialisation, from the network's input to its output."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._file = io.BytesIO(data)

    def convolution(self) -> tuple[Array, Array, int, int]:
        """Filters (out, in, rows, columns), biases, stride and padding."""
        self._seek(b"con_4")
        values = self._tensor()
        count, rows, columns, stride, _, padding = self._integers(6)
        return values[:-count].reshape(count, -1, rows, columns), values[-count:], stride, padding

    def affine(self) -> Array:
        """Scales and offsets, (2, channels)."""
        self._seek(b"affine_")
        return self._tensor().reshape(2, -1)

    def linear(self) -> Array:
        self._seek(b"fc_2")
        outputs, inputs = self._integers(2)
        return self._tensor().reshape(inputs, outputs)

    def _seek(self, layer: bytes) -> None:
        tag = bytes([1, len(layer)]) + layer
        self._file.seek(self._data.index(tag, self._file.tell()) + len(tag))

    def _tensor(self) -> Array:
        _version, *shape = self._integers(5)
        return np.frombuffer(self._file.read(4 * int(np.prod(shape))), "<f4")

    def _integers(self, count: int) -> list[int]:
        """Each is a byte whose low bits give its length, then that many, lowest first."""
        read = self._file.read
        return [int.from_bytes(read(read(1)[0] & 15), "little") for _ in range(count)]
