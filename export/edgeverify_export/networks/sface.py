"""SFace as a compact LiteRT network: batch norms folded in, and int8 weights with float activations."""

import io
from dataclasses import dataclass

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as lite
from onnx import numpy_helper

from edgeverify.base.arrays import Array
from edgeverify.base.errors import BundleError
from edgeverify_export.graphs.channels import SFACE_CROP

MID_GREY = 127.5
_WORTH_QUANTISING = 128  # Input channels; narrower layers gain nothing by it.


def plain_weights(graph: onnx.GraphProto) -> dict[str, Array]:
    """Every weight by the name that the layers use, with the publisher's block quantisation undone."""
    weights = {entry.name: numpy_helper.to_array(entry) for entry in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            values = weights[node.input[0]].astype(np.float32)
            block = _attribute(node, "block_size")
            scale, zero = (weights[name].repeat(block, -1)[..., : values.shape[-1]] for name in node.input[1:])
            weights[node.output[0]] = (values - zero) * scale
        elif node.op_type == "Reshape":
            weights[node.output[0]] = weights[node.input[0]].reshape(weights[node.input[1]])
    return weights


def _attribute(node: onnx.NodeProto, name: str) -> int:
    value = onnx.helper.get_node_attr_value(node, name)
    return value[0] if isinstance(value, list) else value


@dataclass
class Layer:
    """A convolution with its PReLU, or the dense layer, whose kernel covers its whole input."""

    kernel: Array
    """(outputs, rows, columns, inputs)."""
    bias: Array
    stride: int = 1
    depthwise: bool = False
    slope: Array | None = None


def sface_layers(original: bytes) -> list[Layer]:
    """The convolutions, then the dense layer. They take BGR values from 0 to 255, less `MID_GREY`."""
    graph = onnx.load_from_string(original).graph
    weights = plain_weights(graph)
    layers: list[Layer] = []
    for node in graph.node:
        own = [weights[name] for name in node.input[1:] if name in weights]
        if node.op_type == "Conv":
            kernel, depthwise = own[0].transpose(0, 2, 3, 1), _attribute(node, "group") > 1
            layers.append(Layer(kernel, np.zeros(len(kernel), np.float32), _attribute(node, "strides"), depthwise))
        elif node.op_type == "PRelu":
            layers[-1].slope = own[0].ravel()
        elif node.op_type == "BatchNormalization":
            gain = own[0] / np.sqrt(own[3] + _attribute(node, "epsilon"))
            offset = own[1] - own[2] * gain
            if layers[-1].slope is None:  # Otherwise it follows an activation, and folds into the layer after it.
                layers[-1].kernel = layers[-1].kernel * gain[:, None, None, None]
                layers[-1].bias = layers[-1].bias * gain + offset
        elif node.op_type == "Gemm":
            kernel = own[0].reshape(len(own[0]), len(gain), 7, 7).transpose(0, 2, 3, 1)
            layers.append(Layer(kernel * gain, own[1] + (kernel * offset).sum((1, 2, 3))))
    layers[0].kernel = layers[0].kernel[..., ::-1] / 128  # It was trained on (RGB − 127.5) / 128.
    return layers


def _fold(adapter: bytes, layers: list[Layer]) -> None:
    """Adds an adapter's changes to the layers.

    It is an `.npz` of changes alone, named by layer: `3.kernel`, `3.bias` and `3.slope` are added as they are, and
    the product of `4.up` and `4.down` is added to a pointwise kernel.
    """
    with np.load(io.BytesIO(adapter)) as stored:
        changes = {name: stored[name].astype(np.float32) for name in stored.files}
    for index, layer in enumerate(layers):
        if {f"{index}.up", f"{index}.down"} <= changes.keys():
            changes[f"{index}.kernel"] = (changes.pop(f"{index}.up") @ changes.pop(f"{index}.down"))[:, None, None]
        for part in ("kernel", "bias", "slope"):
            if f"{index}.{part}" in changes and changes[f"{index}.{part}"].shape == np.shape(getattr(layer, part)):
                setattr(layer, part, getattr(layer, part) + changes.pop(f"{index}.{part}"))
    if changes:
        raise BundleError(f"the adapter's {min(changes)} fits no layer of SFace; train the adapter again")


class _Writer:
    """Collects the tensors and operators of one LiteRT flatbuffer."""

    def __init__(self) -> None:
        self.model = lite.ModelT(version=3, buffers=[lite.BufferT()], operatorCodes=[])
        self.graph = lite.SubGraphT(tensors=[], operators=[])

    def tensor(self, shape: tuple[int, ...]) -> int:
        self.graph.tensors.append(lite.TensorT(shape=list(shape), name=str(len(self.graph.tensors))))
        return len(self.graph.tensors) - 1

    def constant(self, values: Array, quantise: bool = False) -> int:
        index = self.tensor(values.shape)
        tensor = self.graph.tensors[index]
        if quantise:
            scale = np.abs(values.reshape(len(values), -1)).max(1).clip(1e-12) / 127
            values = (values.T / scale).T.round().astype(np.int8)
            tensor.quantization = lite.QuantizationParametersT(scale=scale, zeroPoint=np.zeros(len(scale), np.int64))
        tensor.type = getattr(lite.TensorType, values.dtype.name.upper())
        tensor.buffer = len(self.model.buffers)
        self.model.buffers.append(lite.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def op(self, kind: str, inputs: list[int], shape: tuple[int, ...], options: object = None) -> int:
        code, output = getattr(lite.BuiltinOperator, kind), self.tensor(shape)
        operator = lite.OperatorT(opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=[output])
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(lite.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.model.operatorCodes.append(lite.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        self.graph.operators.append(operator)
        return output

    def finish(self, first: int, last: int) -> bytes:
        self.graph.inputs, self.graph.outputs = [first], [last]
        self.model.subgraphs = [self.graph]
        builder = flatbuffers.Builder(11 << 20)
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def convert_sface(original: bytes, adapter: bytes | None = None) -> bytes:
    """(1, 112, 112, 3) of BGR values from 0 to 255 gives (1, 128)."""
    layers = sface_layers(original)
    if adapter is not None:
        _fold(adapter, layers)
    *convolutions, dense = layers
    out, side, channels = _Writer(), SFACE_CROP.width, 3
    image = out.tensor((1, side, side, channels))
    x = out.op(
        "ADD", [image, out.constant(np.array([-MID_GREY], np.float32))], (1, side, side, channels), lite.AddOptionsT()
    )
    for layer in convolutions:
        padding = lite.Padding.SAME
        if layer.stride > 1:  # SAME would pad only the far sides, where ONNX pads both.
            margins = out.constant(np.array([[0, 0], [1, 0], [1, 0], [0, 0]], np.int32))
            x = out.op("PAD", [x, margins], (1, side + 1, side + 1, channels))
            padding = lite.Padding.VALID
        side, channels = side // layer.stride, len(layer.kernel)
        shape = (1, side, side, channels)
        steps = {"padding": padding, "strideW": layer.stride, "strideH": layer.stride}
        if layer.depthwise:
            kind, options = "DEPTHWISE_CONV_2D", lite.DepthwiseConv2DOptionsT(depthMultiplier=1, **steps)
            kernel = out.constant(layer.kernel.transpose(3, 1, 2, 0))
        else:
            kind, options = "CONV_2D", lite.Conv2DOptionsT(**steps)
            kernel = out.constant(layer.kernel, quantise=layer.kernel.shape[-1] >= _WORTH_QUANTISING)
        x = out.op(kind, [x, kernel, out.constant(layer.bias)], shape, options)
        assert layer.slope is not None
        x = out.op("PRELU", [x, out.constant(layer.slope)], shape)
    matrix = out.constant(dense.kernel.reshape(len(dense.bias), -1), quantise=True)
    x = out.op("FULLY_CONNECTED", [x, matrix, out.constant(dense.bias)], (1, 128), lite.FullyConnectedOptionsT())
    return out.finish(image, x)
