"""Names for the arrays that pass between the stages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""(rows, columns, 3) of uint8, in blue, green, red order."""
Points: TypeAlias = NDArray[Any]
"""(5, 2) pixels, as x and y: the eyes, the nose tip and the mouth corners, leftmost first."""
