"""Arithmetic on tensors that records itself as an ONNX graph, so that a formula can be written as in the paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgeverify.base.arrays import Array

OPSET, IR_VERSION = 18, 9
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
Operand: TypeAlias = "Tensor | Array | float"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}

    def input(self, name: str, shape: Sequence[int | None], dtype: type = np.float32) -> "Tensor":
        self._inputs[name] = helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
        )
        return Tensor(self, name)

    def constant(self, value: Operand) -> "Tensor":
        """Numbers become float32. A float16 array is stored as it is, at half the size, and widened on loading."""
        if isinstance(value, Tensor):
            return value
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        tensor = Tensor(self, f"w{len(self.weights)}")
        self.weights.append(numpy_helper.from_array(array, tensor.name))
        return tensor.op("Cast", to=FLOAT) if array.dtype == np.float16 else tensor

    def op(self, kind: str, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list["Tensor"]:
        names = [self.constant(value).name for value in inputs]
        results = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return [Tensor(self, name) for name in results]

    def model(self, **outputs: "Tensor") -> bytes:
        """The serialised graph, with only what these float32 outputs need."""
        nodes = self.nodes + [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
        needed, kept = set(outputs), []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        graph = helper.make_graph(
            kept[::-1],
            "edgeverify",
            [entry for name, entry in self._inputs.items() if name in needed],
            [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs],
            [weight for weight in self.weights if weight.name in needed],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        return model.SerializeToString()


def integers(*values: int) -> Array:
    return np.array(values, np.int64)


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    name: str

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)[0]

    def __add__(self, other: Operand) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Tensor":
        return self.op("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __abs__(self) -> "Tensor":
        return self.op("Abs")

    @property
    def T(self) -> "Tensor":
        return self.transpose(1, 0)

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def reshape(self, *shape: int) -> "Tensor":
        """A 0 keeps that axis as it is."""
        return self.op("Reshape", integers(*shape))

    def unsqueeze(self, *axes: int) -> "Tensor":
        return self.op("Unsqueeze", integers(*axes))

    def slice(self, start: int, stop: int, axis: int = -1) -> "Tensor":
        return self.op("Slice", integers(start), integers(stop), integers(axis))

    def take(self, index: int | Array, axis: int = -1) -> "Tensor":
        return self.op("Gather", np.array(index, np.int64), axis=axis)

    def size(self, axis: int) -> "Tensor":
        """The length of one axis, as a float."""
        return self.op("Shape").take(axis).float()

    def float(self) -> "Tensor":
        return self.op("Cast", to=FLOAT)

    def reduce(self, kind: str, *axes: int, keep: bool = False) -> "Tensor":
        return self.op(f"Reduce{kind}", integers(*(axes or (-1,))), keepdims=int(keep))


def total(tensor: Tensor, *axes: int, keep: bool = False) -> Tensor:
    return tensor.reduce("Sum", *axes, keep=keep)


def mean(tensor: Tensor, *axes: int, keep: bool = False) -> Tensor:
    return tensor.reduce("Mean", *axes, keep=keep)


def deviation(tensor: Tensor, *axes: int, keep: bool = False) -> Tensor:
    centred = tensor - mean(tensor, *axes, keep=True)
    return sqrt(mean(centred * centred, *axes, keep=keep))


def sqrt(tensor: Tensor) -> Tensor:
    return tensor.op("Sqrt")


def at_least(tensor: Tensor, floor: Operand) -> Tensor:
    return tensor.op("Max", floor)


def unit(tensor: Tensor, axis: int = -1) -> Tensor:
    """Scaled to length 1. A zero vector stays zero."""
    return tensor / at_least(tensor.reduce("L2", axis, keep=True), 1e-12)


def join(tensors: Sequence[Tensor], axis: int = -1) -> Tensor:
    return tensors[0].op("Concat", *tensors[1:], axis=axis) if len(tensors) > 1 else tensors[0]


def stack(tensors: Sequence[Tensor]) -> Tensor:
    """Along a new last axis."""
    return join([tensor.unsqueeze(-1) for tensor in tensors])
