"""Which systems a study compares."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from edgeverify.base.errors import UsageError, suggestion
from edgeverify_export.graphs.channels import CHANNELS, EMBEDDERS
from edgeverify_export.graphs.measures import DIRECTIONAL, MEASURES
from edgeverify_export.graphs.rules import RULES
from edgeverify_export.model.recipe import SPACES, Expert, Recipe
from edgeverify_export.study.protocols import BANCA, PLAIN

Names = Sequence[str]

COLOURS = ("red", "green", "blue")
JOINED = "+".join(COLOURS)
SELECT = "select"
"""LDA weights over a subset of the experts, chosen by sequential selection."""
_PIXEL_CHANNELS = (*(name for name, channel in CHANNELS.items() if channel.source not in EMBEDDERS), JOINED)


@dataclass(frozen=True)
class Setup:
    """One system, by the names that it has in results.csv."""

    channel: str
    space: str
    measure: str = ""
    fusion: str = ""
    cohort: str = ""

    def __str__(self) -> str:
        return " / ".join(filter(None, (self.channel, self.space, self.measure, self.fusion)))

    @property
    def rule(self) -> str:
        return {"": "sum", SELECT: "lda"}.get(self.fusion, self.fusion)


def cohort_of(measure: str) -> str:
    return "world" if measure in DIRECTIONAL else ""


def _chosen(kind: str, given: Names, known: Collection[str], default: Collection[str]) -> tuple[str, ...]:
    spellings = {name.lower(): name for name in known}
    for name in given:
        if name.lower() not in spellings:
            raise UsageError(f"there is no {kind} {name!r}; {suggestion(name, known)}")
    return tuple(name for name in known if name.lower() in map(str.lower, given or default))


@dataclass(frozen=True)
class Grid:
    protocols: tuple[str, ...]
    """Empty for all that the data supports."""
    channels: tuple[str, ...]
    spaces: tuple[str, ...]
    measures: tuple[str, ...]
    fusions: tuple[str, ...]

    @classmethod
    def narrowed(cls, protocols: Names, channels: Names, spaces: Names, measures: Names, fusions: Names) -> "Grid":
        """From the names given for each field; with none, the default."""
        grid = cls(
            _chosen("protocol", protocols, [*BANCA, PLAIN], ()),
            _chosen("channel", channels, [*CHANNELS, JOINED], _PIXEL_CHANNELS),
            _chosen("space", spaces, SPACES, SPACES),
            _chosen("measure", measures, MEASURES, MEASURES),
            _chosen("fusion rule", fusions, [*RULES, SELECT], [*RULES, SELECT]),
        )
        if not grid.setups():
            raise UsageError(f"the space lda2 is studied only for the channel {JOINED}; add that channel")
        return grid

    def setups(self) -> dict[Setup, tuple[Expert, ...]]:
        setups: dict[Setup, tuple[Expert, ...]] = {}
        first_stage = [space for space in self.spaces if space != "lda2"]
        for channel in self.channels:
            for space in self.spaces if channel == JOINED else first_stage:
                for measure in self.measures:
                    for cohort in ("world", "clients") if measure in DIRECTIONAL else ("",):
                        setups[Setup(channel, space, measure, cohort=cohort)] = (Expert(channel, space, measure),)
            for spaces in (first_stage[-1:], first_stage):
                experts = tuple(Expert(channel, space, measure) for space in spaces for measure in self.measures)
                cohort = max(map(cohort_of, self.measures))
                for fusion in self.fusions if len(experts) > 1 else ():
                    setups[Setup(channel, "+".join(spaces), "", fusion, cohort)] = experts
        if set(COLOURS) <= set(self.channels):  # Colour fusion at the decision level: the mean, and the best.
            for space in first_stage:
                for measure in self.measures:
                    for fusion in (rule for rule in self.fusions if rule in ("sum", "max")):
                        experts = tuple(Expert(colour, space, measure) for colour in COLOURS)
                        setups[Setup(JOINED, space, measure, fusion, cohort_of(measure))] = experts
        return setups

    def recipe(self) -> Recipe:
        """One that holds every expert."""
        experts = tuple(sorted({expert for experts in self.setups().values() for expert in experts}))
        return Recipe(experts=experts, perturb=True)
