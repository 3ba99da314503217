"""Reading a network in ncnn's format into an ONNX graph: a text list of layers, and their weights in that order.

Only the layers and settings that MiniFASNet uses are known. Its files are pinned, so no others can arrive.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify_export.graphs.tensor import Tensor

_FROM_INPUT = -233
"""As the size of a `Scale`: its factors are its second input."""
_TAG_BYTES = 4
"""Before a kernel, a tag gives its type. Zero is float32."""


@dataclass(frozen=True)
class Layer:
    kind: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[int, float]

    def __getitem__(self, key: int) -> int:
        return int(self.settings.get(key, 0))


class Weights:
    def __init__(self, data: bytes) -> None:
        self._data, self._place = data, 0

    def plain(self, count: int) -> Array:
        values = np.frombuffer(self._data, "<f4", count, self._place)
        self._place += values.nbytes
        return values.astype(float)

    def kernel(self, count: int) -> Array:
        self._place += _TAG_BYTES
        return self.plain(count)


def _layers(text: str) -> Iterator[Layer]:
    for line in text.splitlines()[2:]:  # After a magic number, and the counts of layers and values.
        kind, _, inputs, outputs, *rest = line.split()
        middle, end = int(inputs), int(inputs) + int(outputs)
        settings = {int(key): float(value) for key, value in (entry.split("=") for entry in rest[end:])}
        yield Layer(kind, rest[:middle], rest[middle:end], settings)


@dataclass(frozen=True)
class _Convolution:
    """Not yet in the graph, so that the batch norm and scale that follow can be folded into it."""

    source: Tensor
    kernel: Array
    bias: Array
    stride: int = 1
    padding: int = 0
    groups: int = 1

    def then(self, gain: Array, shift: Array) -> "_Convolution":
        kernel, bias = self.kernel * gain[:, None, None, None], self.bias * gain + shift
        return _Convolution(self.source, kernel, bias, self.stride, self.padding, self.groups)

    def tensor(self) -> Tensor:
        layout = {"strides": [self.stride] * 2, "pads": [self.padding] * 4, "group": self.groups}
        return self.source.op("Conv", self.kernel.astype(np.float16), self.bias, **layout)


def _tensor(value: Tensor | _Convolution) -> Tensor:
    return value if isinstance(value, Tensor) else value.tensor()


def _folded(layer: Layer, source: _Convolution, weights: Weights) -> _Convolution:
    if layer.kind == "Scale":
        return source.then(weights.plain(layer[0]), weights.plain(layer[0]))
    slope, mean, variance, bias = (weights.plain(layer[0]) for _ in range(4))
    spread = np.sqrt(variance + layer.settings.get(1, 0))
    gain = slope / np.where(spread > 0, spread, 1e-4)  # As ncnn treats a channel that never varied.
    return source.then(gain, bias - gain * mean)


def _applied(layer: Layer, inputs: list[Tensor], weights: Weights) -> Tensor | _Convolution:
    """Every value stays (n, channels, rows, columns), so a full layer is a convolution of one pixel."""
    x = inputs[0]
    match layer.kind:
        case "Convolution" | "ConvolutionDepthWise":
            kernel = weights.kernel(layer[6]).reshape(layer[0], -1, layer[1], layer[1])
            return _Convolution(x, kernel, np.zeros(layer[0]), layer[3], layer[4], layer[7] or 1)
        case "InnerProduct":
            return _Convolution(x, weights.kernel(layer[2]).reshape(layer[0], -1, 1, 1), np.zeros(layer[0]))
        case "PReLU":
            return x.op("PRelu", weights.plain(layer[0]).reshape(-1, 1, 1))
        case "ReLU" | "Sigmoid":
            return x.op(layer.kind.capitalize())
        case "Pooling":
            return x.op("GlobalAveragePool")  # Each of its windows is the whole picture.
        case "Scale" if layer[0] == _FROM_INPUT:
            return x * inputs[1]
        case "Eltwise":
            return x + inputs[1]
        case "Split" | "Flatten" | "Dropout":
            return x
    raise ValueError(f"ncnn's layer {layer.kind} is unknown")


def logits(layers: bytes, weights: bytes, image: Tensor) -> Tensor:
    """What the network's last layer, a softmax, takes: (n, 3, rows, columns) gives (n, classes)."""
    first, *middle, softmax = _layers(layers.decode())
    values: dict[str, Tensor | _Convolution] = {first.outputs[0]: image}
    remaining = Weights(weights)
    for layer in middle:
        source = values[layer.inputs[0]]
        if layer.kind in ("BatchNorm", "Scale") and isinstance(source, _Convolution):
            result: Tensor | _Convolution = _folded(layer, source, remaining)
        else:
            result = _applied(layer, [_tensor(values[name]) for name in layer.inputs], remaining)
        values |= dict.fromkeys(layer.outputs, result)
    return _tensor(values[softmax.inputs[0]]).reshape(0, -1)
