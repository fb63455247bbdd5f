"""The ResNet's graph in 8-bit arithmetic, which is over twice as fast."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from morf_dist.core.arrays import Array
from morf_dist.core.onnx_runtime import GREATEST_WEIGHT, session

Ranges = Mapping[str, Sequence[float]]
"""The least and greatest usual value of each feature map, by its name in the graph."""

_KEEP_RANGE = ("Transpose", "MaxPool", "AveragePool", "Pad")


def eight_bit_graph(graph: bytes, ranges: Ranges) -> bytes:
    """Rounds weights and feature maps explicitly; ONNX Runtime then picks integer kernels."""
    model = onnx.load_model_from_string(graph)
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    grids: dict[str, list[str]] = {}
    nodes = []

    def constant(value: Array) -> str:
        constants[name := f"rounded_{len(constants)}"] = value
        return name

    def rounded(values: Array, steps: Array, kind: type) -> str:
        whole: Array = np.rint(values.T / steps).T.astype(kind)
        inputs = [constant(whole), constant(steps), constant(np.zeros(len(steps), kind))]
        nodes.append(helper.make_node("DequantizeLinear", inputs, [f"{inputs[0]}_real"], axis=0))
        return nodes[-1].output[0]

    for node in model.graph.node:
        source, output = node.input[0], node.output[0]
        if node.op_type == "DequantizeLinear":
            grids[output] = node.input[1:]
            nodes.append(node)
            continue
        if node.op_type == "Conv":
            filters, biases = (constants[name] for name in node.input[1:])
            steps = np.abs(filters).max(axis=(1, 2, 3)) / GREATEST_WEIGHT + np.float32(1e-8)
            node.input[1] = rounded(filters, steps, np.int8)
            node.input[2] = rounded(biases, steps * constants[grids[source][0]], np.int32)
        nodes.append(node)
        if output in ranges:
            low, high = ranges[output]
            step = np.array((high - low) / 255, np.float32)
            grids[output] = [constant(step), constant(np.rint(-low / step).astype(np.uint8))]
        elif node.op_type in _KEEP_RANGE and source in grids:
            grids[output] = grids[source]
        else:
            continue
        if node.op_type == "Pad":
            _pad_whole_numbers(nodes, grids[output])
            continue
        node.output[0], whole = f"{output}_exact", f"{output}_whole"
        nodes.append(helper.make_node("QuantizeLinear", [node.output[0], *grids[output]], [whole]))
        nodes.append(helper.make_node("DequantizeLinear", [whole, *grids[output]], [output]))

    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(v, name) for name, v in constants.items() if name in used]
    model.graph.CopyFrom(
        helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    )
    return model.SerializeToString()


def _pad_whole_numbers(nodes: list[Any], grid: list[str]) -> None:
    """ONNX Runtime would pad in floats."""
    pad = nodes.pop()
    (source, margins), output = pad.input, pad.output[0]
    nodes.append(
        helper.make_node("Pad", [f"{source}_whole", margins, grid[1]], [f"{output}_whole"])
    )
    nodes.append(helper.make_node("DequantizeLinear", [f"{output}_whole", *grid], [output]))


def measure_ranges(graph: bytes, chips: Array) -> Ranges:
    """Of every ReLU, and of every convolution that no ReLU follows."""
    model = onnx.load_model_from_string(graph)
    rectified = {node.input[0] for node in model.graph.node if node.op_type == "Relu"}
    names = [n.output[0] for n in model.graph.node if n.op_type in ("Conv", "Relu")]
    names = [name for name in names if name not in rectified]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    run = session(model.SerializeToString()).run
    ends = [[(m.min(), m.max()) for m in run(names, {"images": chip[None]})] for chip in chips]
    lows, highs = np.moveaxis(np.array(ends, float), -1, 0)
    usual = np.column_stack([np.quantile(lows, 0.05, axis=0), np.quantile(highs, 0.95, axis=0)])
    return dict(zip(names, usual.round(4).tolist(), strict=True))
