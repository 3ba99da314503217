"""Which checks each setting of `liveness` runs."""

from edgeverify.base.decision import LivenessMode
from edgeverify.liveness.check import LivenessCheck
from edgeverify.liveness.turn import Turn


def checks_for(mode: LivenessMode) -> list[LivenessCheck]:
    """New checks for one face. All of them must pass."""
    return [] if mode is LivenessMode.OFF else [Turn()]
