"""EdgeFace-XS as an ONNX graph, from the weights in its makers' checkpoint.

It is an EdgeNeXt (Maaz and others, 2022): four stages of convolution blocks, of which the last
three end in a block of cross-covariance attention. Feature maps here have their channels last.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ARCFACE_FRAME
from morf_dist.core.onnx_runtime import GREATEST_WEIGHT
from morf_dist.networks.graph_builder import RUNTIME_OPERATORS, GraphBuilder

_BLOCKS_BY_STAGE = (3, 3, 9, 3)
_HEADS = 4


def edgeface_graph(state: Mapping[str, Any], exact: bool) -> bytes:
    """A model from `images` (n, 112, 112, 3) uint8 to `embeddings` (n, 512) float32.

    Unless `exact`, its perceptrons run in 8 bits, with ranges that all n images share.
    """
    weights = {name.removeprefix("model."): value for name, value in state.items()}
    net = _EdgeNeXt(weights) if exact else _EightBitEdgeNeXt(weights)
    x = net.node("Sub", net.node("DequantizeLinear", "images", _float(1 / 127.5)), _float(1))
    x = net.norm(net.downsample(x, "stem.0"), "stem.1")
    for stage, blocks in enumerate(_BLOCKS_BY_STAGE):
        if stage:
            x = net.norm(x, f"stages.{stage}.downsample.0")
            x = net.downsample(x, f"stages.{stage}.downsample.1")
        for block in range(blocks):
            attends = stage > 0 and block == blocks - 1
            name = f"stages.{stage}.blocks.{block}"
            mixed = net.attended(x, name) if attends else net.convolution(x, f"{name}.conv_dw")
            x = net.node("Add", x, net.perceptron(mixed, name))
    x = net.node("ReduceMean", x, np.array([1, 2]), keepdims=0)
    x = net.linear(net.norm(x, "head.norm"), "head.fc")
    return net.model("edgeface_xs", ARCFACE_FRAME.side, x, width=512, opset=20)


class _EdgeNeXt(GraphBuilder):
    """The graph so far, and the side of its latest feature map. Layers go by their names."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__()
        self._state, self._side = state, ARCFACE_FRAME.side

    def norm(self, x: str, name: str) -> str:
        return self.node("LayerNormalization", x, *self._weights(name), epsilon=1e-6)

    def linear(self, x: str, name: str, gain: Array | int = 1) -> str:
        weights, biases = self._matrix(name)
        return self.node("Add", self.node("MatMul", x, weights.T * gain), biases * gain)

    def downsample(self, x: str, name: str) -> str:
        size = self._weights(name)[0].shape[-1]
        self._side //= size
        return self._convolved(x, *self._weights(name), strides=(size, size))

    def convolution(self, x: str, name: str) -> str:
        """Of each channel alone."""
        filters, biases = self._weights(name)
        # Taps that reach only the padding, wherever they stand, are left out.
        reach = min(filters.shape[-1] // 2, self._side - 1)
        taps = slice(filters.shape[-1] // 2 - reach, filters.shape[-1] // 2 + reach + 1)
        filters = filters[..., taps, taps]
        return self._convolved(x, filters, biases, group=len(filters), pads=(reach,) * 4)

    def perceptron(self, x: str, name: str) -> str:
        hidden = self.linear(self.norm(x, f"{name}.norm"), f"{name}.mlp.fc1")
        return self.linear(
            self.node("Gelu", hidden), f"{name}.mlp.fc2", self._state[f"{name}.gamma"]
        )

    def attended(self, x: str, name: str) -> str:
        """Convolutions over groups of channels, each fed the last one's output; then attention."""
        gain = self._state[f"{name}.gamma_xca"]
        size, groups = len(self._state[f"{name}.convs.0.bias"]), list[str]()
        for start in range(0, len(gain), size):
            group = self.node("Slice", x, *np.array([[start], [start + size], [3]]))
            if start + size < len(gain):
                group = self.node("Add", group, groups[-1]) if groups else group
                group = self.convolution(group, f"{name}.convs.{len(groups)}")
            groups.append(group)
        x = self.node("Concat", *groups, axis=3)
        if f"{name}.pos_embd.token_projection.bias" in self._state:
            filters, biases = self._weights(f"{name}.pos_embd.token_projection")
            x = self.node("Add", x, _position_code(self._side) @ filters[..., 0, 0].T + biases)
        attention = self._attention(self.norm(x, f"{name}.norm_xca"), f"{name}.xca")
        return self.node("Add", x, self.linear(attention, f"{name}.xca.proj", gain))

    def _attention(self, x: str, name: str) -> str:
        """Between the channels of each head, by their cosine over all places."""
        shape = np.array([0, self._side**2, 3, _HEADS, -1])
        heads = self.node("Reshape", self.linear(x, f"{name}.qkv"), shape)
        heads = self.node("Transpose", heads, perm=(2, 0, 3, 4, 1))
        queries, keys, values = (self.node("Gather", heads, np.array(at)) for at in range(3))
        queries, keys = (self.node("LpNormalization", each, axis=-1) for each in (queries, keys))
        cosines = self.node("MatMul", queries, self.node("Transpose", keys, perm=(0, 1, 3, 2)))
        weights = self.node(
            "Softmax", self.node("Mul", cosines, self._state[f"{name}.temperature"])
        )
        mixed = self.node("Transpose", self.node("MatMul", weights, values), perm=(0, 3, 1, 2))
        return self.node("Reshape", mixed, np.array([0, self._side, self._side, -1]))

    def _convolved(self, x: str, filters: Array, biases: Array, **attributes: Any) -> str:
        x = self.node("Transpose", x, perm=(0, 3, 1, 2))
        x = self.node("Conv", x, filters, biases, **attributes)
        return self.node("Transpose", x, perm=(0, 2, 3, 1))

    def _weights(self, name: str) -> tuple[Array, Array]:
        return self._state[f"{name}.weight"], self._state[f"{name}.bias"]

    def _matrix(self, name: str) -> tuple[Array, Array]:
        return self._state[f"{name}._packed_params._packed_params"]


class _EightBitEdgeNeXt(_EdgeNeXt):
    def perceptron(self, x: str, name: str) -> str:
        # The norm's gain and shift move into the weights, so all channels fill one 8-bit range.
        (gain, shift), (weights, biases) = (
            self._weights(f"{name}.norm"),
            self._matrix(f"{name}.mlp.fc1"),
        )
        x = self.node("LayerNormalization", x, np.ones_like(gain), epsilon=1e-6)
        x = self._product(x, (weights * gain).T, biases + weights @ shift)
        x = self.node("FastGelu", x, domain=RUNTIME_OPERATORS)
        gain, (weights, biases) = self._state[f"{name}.gamma"], self._matrix(f"{name}.mlp.fc2")
        return self._product(x, weights.T * gain, biases * gain)

    def _product(self, x: str, weights: Array, biases: Array) -> str:
        steps = np.abs(weights).max(axis=0) / GREATEST_WEIGHT + np.float32(1e-12)
        whole, zeros = np.rint(weights / steps).astype(np.int8), np.zeros(len(steps), np.int8)
        inputs = x, whole, steps, zeros, biases
        return self.node("DynamicQuantizeMatMul", *inputs, domain=RUNTIME_OPERATORS)


def _position_code(side: int) -> Array:
    """Sines and cosines of each place's row, then of its column, (side, side, 64)."""
    turns = 2 * np.pi * np.arange(1, side + 1) / (side + 1e-6)
    angles = turns[:, None] / 10_000 ** (np.arange(16) / 16)
    code = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(side, -1)
    return np.concatenate(np.broadcast_arrays(code[:, None], code), axis=-1, dtype=np.float32)


def _float(value: float) -> Array:
    return np.array(value, np.float32)
