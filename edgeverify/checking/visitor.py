"""One tracked face within an attempt, and what the liveness checks make of it."""

from dataclasses import dataclass, field

from edgeverify.base.arrays import Array
from edgeverify.checking.looks import Look
from edgeverify.liveness.check import LivenessCheck, Reading


@dataclass
class Visitor:
    """What is known of one tracked face. None of it passes to another."""

    track: int
    checks: list[LivenessCheck]
    pool: list[Array] = field(default_factory=list)
    matched: Look | None = None

    @property
    def running(self) -> list[LivenessCheck]:
        return [check for check in self.checks if not check.abstains]

    def unmet(self) -> LivenessCheck | None:
        """The first check that has not passed. Those after it are not asked, as an answer can take time."""
        matched = self.matched
        return next((check for check in self.running if matched is None or not check.passed(matched.person)), None)

    def refusing(self) -> LivenessCheck | None:
        return next((check for check in self.running if self.matched and check.refuses(self.matched.person)), None)

    def objection(self) -> str:
        check = self.refusing() or self.unmet()
        return check.objection if check else ""

    def readings(self) -> list[Reading]:
        if self.matched is None:
            return []
        person = self.matched.person
        return [Reading(check.name, check.passed(person), check.reading(person)) for check in self.running]
