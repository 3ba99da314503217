"""Names for the arrays that pass between the stages, and for what turns one array into others."""

from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""(rows, columns, 3) of uint8, in blue, green, red order."""
Points: TypeAlias = NDArray[Any]
"""(5, 2) pixels, as x and y: the eyes, the nose tip and the mouth corners, leftmost first."""


class Network(Protocol):
    def __call__(self, **inputs: Array) -> list[Array]: ...
