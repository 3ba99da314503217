"""Which checks each setting of `liveness` runs."""

from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import BundleError
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.liveness.check import LivenessCheck
from edgeverify.liveness.colour import ColourWatch
from edgeverify.liveness.motion import Motion
from edgeverify.liveness.passive import Passive
from edgeverify.liveness.relief import Relief
from edgeverify.liveness.turn import Turn


def missing_passive(bundle: Bundle) -> str | None:
    """If this bundle has no passive check, a line that says so, and how to get one."""
    if bundle.manifest.passive:
        return None
    return (
        f"the bundle {bundle.name} has no passive check, which is what refuses a replayed video; to get it, run: "
        "edgeverify bundle install neural (offline, add --models and a folder that also holds MiniFASNet's four files)"
    )


def require_runnable(mode: LivenessMode, bundle: Bundle) -> None:
    if mode is LivenessMode.PASSIVE and (fault := missing_passive(bundle)):
        raise BundleError(f'liveness = "passive" can\'t run, because {fault}')


def checks_for(mode: LivenessMode, engine: Engine, colour: ColourWatch) -> list[LivenessCheck]:
    """New checks for one face, in the order in which they object. All must pass, apart from any that abstains."""
    require_runnable(mode, engine.bundle)
    if mode is LivenessMode.OFF:
        return []
    alone = mode is LivenessMode.PASSIVE
    checks: list[LivenessCheck] = [] if alone else [Turn(), Motion(), Relief()]
    return [*checks, Passive(engine.passive, colour, alone=alone)] if engine.passive else checks
