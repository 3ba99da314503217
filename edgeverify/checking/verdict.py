"""What an attempt has shown, and the verdict on it: a pure function of that evidence."""

import math
from dataclasses import dataclass, replace

from edgeverify.base.decision import Decision, Liveness, Outcome
from edgeverify.checking.looks import LOOKS, Look
from edgeverify.face.advice import Advice


@dataclass(frozen=True, kw_only=True)
class Evidence:
    looks: tuple[Look, ...] = ()
    """All of the attempt's, whichever face they were of."""
    matched: Look | None = None
    """The look at which the face that is now in view matched."""
    liveness: Liveness = Liveness.NOT_CHECKED
    """Of that face. Where checks run, it is `FAILED` until all have passed."""
    objection: str = ""
    """What the first check that has not passed holds against it."""
    checks: tuple[str, ...] = ()
    """The names of the checks that ran."""
    refusals: int = 0
    """How many earlier faces matched, and were taken for fakes. Hiding a fake for a moment earns no free try."""
    obstacle: Advice = Advice.NO_FACE
    """What last kept a frame from being looked at."""
    walked_away: bool = False

    @property
    def failures(self) -> int:
        return sum(not look.accepted for look in self.looks)

    @property
    def exhausted(self) -> bool:
        return self.failures + self.refusals >= LOOKS

    @property
    def passed(self) -> bool:
        matches = self.matched is not None and self.matched.accepted
        return matches and not self.exhausted and self.liveness is not Liveness.FAILED

    @property
    def conclusive(self) -> bool:
        """Whether more frames would change nothing."""
        return self.passed or self.exhausted or self.walked_away


def verdict(evidence: Evidence) -> Decision:
    if not evidence.looks:
        return Decision(outcome=Outcome.NO_FACE, reason=evidence.obstacle.value)
    look = max(evidence.looks, key=lambda look: look.score) if evidence.matched is None else evidence.matched
    score = look.score if math.isfinite(look.score) else None
    refusal = Decision(outcome=Outcome.REJECT, score=score, threshold=look.threshold, reason="the face does not match")
    checked = replace(refusal, name=look.name, liveness=evidence.liveness, checks=evidence.checks)
    if evidence.passed:
        return replace(checked, outcome=Outcome.ACCEPT, reason="the face matches")
    if look.accepted and evidence.failures < LOOKS and evidence.liveness is Liveness.FAILED:
        return replace(checked, reason=evidence.objection)
    return refusal
