"""Exposing for the face. A camera exposes for the whole picture, which leaves a face in a bright doorway dark."""

import math
from enum import IntEnum

STEPS = 2
"""How far exposure can be raised above the camera's own choice. Each driver says what a step is."""
_SURE_AFTER = 0.25
"""Seconds for which the meterings must agree."""
_SETTLING = 1.5
"""Seconds after a change in which the picture doesn't yet show it."""
_FORGOTTEN_AFTER = 30.0
"""Seconds without a metering after which the light may be another."""


class Metering(IntEnum):
    """How a frame shows the face. Each value is the step to take."""

    TOO_BRIGHT = -1
    RIGHT = 0
    TOO_DARK = 1


class Exposure:
    """Whoever reads the frames meters them, and the camera's thread asks for the step. Times are in seconds."""

    def __init__(self) -> None:
        self._step, self._last = 0, Metering.RIGHT
        self._metered = self._agreed_since = self._changed = -math.inf

    def meter(self, time: float, metering: Metering) -> None:
        self._step = self.step(time)
        if metering is not self._last or time - self._metered > _SETTLING or time - self._changed < _SETTLING:
            self._last, self._agreed_since = metering, time
        self._metered = time
        if metering and time - self._agreed_since >= _SURE_AFTER and 0 <= self._step + metering <= STEPS:
            self._step, self._changed = self._step + metering, time

    def step(self, time: float) -> int:
        return self._step if time - self._metered < _FORGOTTEN_AFTER else 0
