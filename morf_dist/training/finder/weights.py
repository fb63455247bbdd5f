"""The networks' ONNX files: writing them, and training on from them."""

import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from morf_dist.core.arrays import Array
from morf_dist.faces.pyramid import PATCH_SIZE

_WEIGHT_NORM = 2.0


def export(network: nn.Module, file: Path, free_axes: list[int]) -> None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 1, PATCH_SIZE, PATCH_SIZE),),
            file,
            input_names=["images"],
            dynamic_axes={"images": {axis: f"axis{axis}" for axis in free_axes}},
            opset_version=17,
            dynamo=False,
        )


def quantise(file: Path, patches: Array) -> None:
    """Rewrite `file` to run in 8 bits, with the ranges that `patches` (N, H, W) reach.

    The first and last layers stay in floats, which is faster for one and more exact for the other.
    """
    layers = [node for node in onnx.load(file).graph.node if node.op_type in ("Conv", "Gemm")]
    quantization.quantize_static(
        file,
        file,
        _Samples(patches),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=["Conv", "Relu"],
        nodes_to_exclude=[layers[0].name, layers[-1].name],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        # With all 8 bits in the weights, sums overflow on processors without VNNI.
        reduce_range=True,
    )


class _Samples:
    def __init__(self, patches: Array) -> None:
        self._feeds = ({"images": patch[None, None]} for patch in patches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def inherit(network: nn.Sequential, file: Path, images: Tensor) -> None:
    """Make `network` answer `images` as the exported one in `file` does, which may be narrower."""
    layers = iter(_exported_layers(file))
    network.requires_grad_(False)
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            weight, bias = next(layers)
            outputs, inputs = weight.shape[:2]
            # Adam's steps suit weights of the usual size; the batch norm takes up the factor.
            factor = torch.ones(outputs)
            if layer.bias is None:
                factor = weight.flatten(1).norm(dim=1).clamp(min=1e-6) / _WEIGHT_NORM
            else:
                layer.weight.zero_()
                layer.bias.zero_()[:outputs] = bias
            layer.weight[:outputs] = 0
            layer.weight[:outputs, :inputs] = (weight.transpose(0, -1) / factor).transpose(0, -1)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            channels = images.transpose(0, 1).flatten(1)[:outputs]
            layer.weight[:outputs] = factor * channels.std(dim=1)
            layer.bias[:outputs] = factor * channels.mean(dim=1) + bias
        images = layer(images)
    network.requires_grad_(True)


def _exported_layers(file: Path) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight and bias, with its batch norm folded in."""
    graph = onnx.load(file).graph
    stored = {
        each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer
    }
    layers = []
    for node in graph.node:
        values = [stored[name] for name in node.input if name in stored]
        if node.op_type in ("Conv", "Gemm"):
            layers.append((values[0], values[1]))
        elif node.op_type == "QLinearConv":
            input_step, _, weight, steps, *_, bias = values
            layers.append((weight * steps.view(-1, 1, 1, 1), bias * steps * input_step))
        elif node.op_type == "MatMul":
            matrix = values[0].T
        elif node.op_type == "BatchNormalization":
            scale, shift, mean, variance = values
            scale = scale / (variance + 1e-5).sqrt()
            layers.append((scale[:, None] * matrix, shift - scale * mean))
    return layers
