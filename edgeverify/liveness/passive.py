"""The passive check: the bundle's network looks for paper and screens, in the frames that match."""

import math
import statistics

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.passive import PassiveJudge
from edgeverify.face.advice import Advice
from edgeverify.face.surroundings import has_room
from edgeverify.face.track import Sighting
from edgeverify.liveness.check import LivenessCheck, Moment
from edgeverify.liveness.colour import ColourWatch

NO_COLOUR = 'the passive check needs colour, and the camera gives none; use a colour camera, or liveness = "turn"'
_BETWEEN_READINGS = 0.3
"""Seconds, after the look. Readings go on, so that a fake can't take over from a face that has passed."""
_FRONTAL = 0.2
"""The largest yaw of such a later frame. The network knows turned faces less well."""


class Passive(LivenessCheck):
    name = "passive"
    objection = "not shown to be live: the face looks like a print or a screen"

    def __init__(self, judge: PassiveJudge, colour: ColourWatch, *, alone: bool) -> None:
        """If it is the only check, it must not abstain."""
        self._judge, self._colour, self._alone = judge, colour, alone
        self._readings: list[tuple[float, Array]] = []
        """Each with whom its frame matched."""
        self._due = math.inf

    @property
    def abstains(self) -> bool:
        return not self._colour.seen and not self._alone

    def obstacle(self, sighting: Sighting) -> Advice | None:
        return None if self.abstains or has_room(sighting.image, sighting.face) else Advice.TOO_NEAR

    def see(self, moment: Moment) -> None:
        sighting = moment.sighting
        usable = abs(moment.yaw) <= _FRONTAL and not sighting.advice and not self.obstacle(sighting)
        if not (moment.looked_at or (usable and sighting.time >= self._due)):
            return
        if not self._colour.seen and self._alone:
            raise InputError(NO_COLOUR)
        if self._readings or moment.matches().any():
            self._due = sighting.time + _BETWEEN_READINGS
        if not self.abstains and moment.matches().any():
            self._readings.append((self._judge.reading(sighting.image, sighting.face), moment.matches()))

    def _of(self, person: int) -> list[float]:
        return [reading for reading, matched in self._readings if matched[person]]

    def passed(self, person: int) -> bool:
        readings = self._of(person)
        return bool(readings) and statistics.median_low(readings) >= self._judge.entry.threshold

    def refuses(self, person: int) -> bool:
        return bool(self._of(person)) and not self.passed(person)

    def hint(self, person: int) -> str:
        return "look at the camera, in good light"

    def reading(self, person: int) -> str:
        if not (readings := self._of(person)):
            return "no frame was fit to judge"
        entry = self._judge.entry
        return f"{statistics.median_low(readings):.2f} by {entry.name}, where {entry.threshold:g} is needed"
