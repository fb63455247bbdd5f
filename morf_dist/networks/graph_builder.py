"""Writing an ONNX graph, a node at a time."""

from typing import Any

from onnx import TensorProto, helper, numpy_helper

from morf_dist.core.arrays import Array

RUNTIME_OPERATORS = "com.microsoft"
"""The domain of the operators that ONNX Runtime adds to the standard ones."""


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Adds a node, and returns its output's name. Arrays among its inputs are constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, name: str, side: int, output: str, width: int, opset: int) -> bytes:
        """The model from `images` (n, side, side, 3) uint8 to `embeddings` (n, width) float32."""
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [output], ["embeddings"])],
            name,
            [helper.make_tensor_value_info("images", TensorProto.UINT8, ("n", side, side, 3))],
            [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, ("n", width))],
            self._constants,
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString()

    def _constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
