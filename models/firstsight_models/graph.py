"""A small builder for ONNX graphs that are written out by hand."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

OPSET = 20
IR_VERSION = 10
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MatMulNBits", "MultiHeadAttention"}

Shape = Sequence[int | str]
Operand = str | float | Sequence[int] | NDArray[Any] | np.generic


class Graph:
    """`graph("Add", x, 1.0)` appends a node and returns the name of its value.

    A string operand names an earlier value. Anything else becomes a constant.
    """

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="firstsight")

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> str:
        if all(declared.name != name for declared in self._graph.input):
            self._graph.input.append(_declare(name, shape, dtype))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_declare(name, shape, np.float32))

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, count: int, operator: str, *operands: Operand, **attributes: Any) -> list[str]:
        """Append a node that has `count` results."""
        results = [f"{operator}_{len(self._graph.node)}_{index}" for index in range(count)]
        domain = RUNTIME_DOMAIN if operator in RUNTIME_OPERATORS else ""
        inputs = [self._value(operand) for operand in operands]
        self._graph.node.append(helper.make_node(operator, inputs, results, domain=domain, **attributes))
        return results

    def unit(self, vectors: str) -> str:
        """Scale the last axis to unit length, leaving a zero vector as it is."""
        return self("Div", vectors, self("Max", self("ReduceL2", vectors, [-1]), 1e-12))

    def linear(self, vectors: str, weights: NDArray[Any], bias: NDArray[Any]) -> str:
        """`weights` is (inputs, outputs)."""
        return self("Add", self("MatMul", vectors, weights), bias)

    def scalar(self, value: float) -> str:
        return self("Identity", float(value))

    def external(self, file: Path, array: NDArray[Any]) -> str:
        """A constant kept in a file beside the graph, which the runtime maps and other graphs can share."""
        array.tofile(file)
        tensor = self._graph.initializer.add(
            name=file.name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value=file.name)
        return file.name

    def include(self, model: bytes, **inputs: Operand) -> str:
        """Append the nodes of another graph, which has one output, and return that."""
        prefix = f"included_{len(self._graph.node)}_"
        other = onnx.compose.add_prefix_graph(onnx.load_from_string(model).graph, prefix)
        for name, operand in inputs.items():
            self._graph.node.append(helper.make_node("Identity", [self._value(operand)], [prefix + name]))
        self._graph.node.extend(other.node)
        self._graph.initializer.extend(other.initializer)
        return str(other.output[0].name)

    def serialize(self) -> bytes:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())

    def _value(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        name = f"constant_{len(self._graph.initializer)}"
        narrowed = array.astype(np.float32) if array.dtype == np.float64 else array
        self._graph.initializer.append(numpy_helper.from_array(narrowed, name))
        return name


def _declare(name: str, shape: Shape, dtype: DTypeLike) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
