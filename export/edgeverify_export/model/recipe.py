"""A recipe: the experts, the fusion rule and the threshold policy of a bundle."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from edgeverify.base.errors import InputError, suggestion
from edgeverify.base.settings import read_toml
from edgeverify.bundle.archive import SHIPPED
from edgeverify_export.graphs.channels import CHANNELS
from edgeverify_export.graphs.measures import DIRECTIONAL, MEASURES
from edgeverify_export.graphs.rules import RULES

RECIPES = Path(__file__).with_name("recipes")
SPACES = ("pca", "lda", "lda2")
MAX_EXPERTS = 100


@dataclass(frozen=True, order=True)
class Expert:
    channel: str
    """One, or several joined at feature level, as in `red+green+blue`."""
    space: str
    measure: str

    @property
    def channels(self) -> list[str]:
        return self.channel.split("+")

    @property
    def view(self) -> tuple[str, str]:
        """What the experts that read the same features have in common."""
        return self.channel, self.space

    def __str__(self) -> str:
        return f"{self.channel}/{self.space}/{self.measure}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str = "custom"
    experts: tuple[Expert, ...] = ()
    fusion: str = "lda"
    select: bool = False
    threshold: str = "global"
    criterion: str = "fmr"
    detector: str = "classic"
    passive: bool = False
    """Whether the bundle gets MiniFASNet."""
    perturb: bool = False
    normalise: bool = False
    hard_copies: int = 0
    doors: int = 1
    """How many simulated doors of each kind the thresholds must hold at. With none, there is no shipped cohort."""
    pca_dimensions: int = 200
    lda_dimensions: int = 120
    shrinkage: float = 0.05
    whitening: float = 0.0

    @property
    def channels(self) -> list[str]:
        return sorted({channel for expert in self.experts for channel in expert.channels})

    @property
    def research(self) -> bool:
        return self.criterion == "eer" or all(expert.measure in DIRECTIONAL for expert in self.experts)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"experts": [asdict(expert) for expert in self.experts]}

    def to_toml(self) -> str:
        def assignments(table: dict[str, Any]) -> str:
            return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if key != "experts")

        return assignments(asdict(self)) + "".join(f"\n[[experts]]\n{assignments(asdict(e))}" for e in self.experts)


_CHOICES: dict[str, Collection[str]] = {
    "fusion": RULES,
    "threshold": ("global", "client"),
    "criterion": ("fmr", "eer"),
    "detector": ("classic", "yunet"),
    "channel": CHANNELS,
    "space": SPACES,
    "measure": MEASURES,
}
_RANGES = {
    "hard_copies": (0, 8),
    "doors": (0, 8),
    "pca_dimensions": (1, 2000),
    "lda_dimensions": (1, 2000),
    "shrinkage": (1e-6, 1),
    "whitening": (0, 0.99),
}


def read_recipe(which: str) -> Recipe:
    """A shipped recipe by name, or a TOML file."""
    path = RECIPES / f"{which}.toml" if which in SHIPPED else Path(which)
    if not path.is_file():
        raise InputError(f"the recipe {which} is not a file, nor a shipped recipe; {suggestion(which, SHIPPED)}")
    table: dict[str, Any] = {"name": path.stem} | read_toml(path)
    _known_keys(table, [field.name for field in fields(Recipe)], path)
    entries = table.pop("experts", None)
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} names no experts; add an [[experts]] table with channel, space and measure")
    experts = tuple(dict.fromkeys(expert for entry in entries for expert in _experts(entry, path)))
    if len(experts) > MAX_EXPERTS:
        raise InputError(f"{path} names more than {MAX_EXPERTS} experts; leave some out")
    for key, value in table.items():
        kind = type(getattr(Recipe, key))
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise InputError(f"{path}: {key} can't be {value!r}; give a value like {json.dumps(getattr(Recipe, key))}")
        if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
            raise InputError(
                f"{path}: {key} can't be {value!r}; it must be from {_RANGES[key][0]} to {_RANGES[key][1]}"
            )
        if key in _CHOICES:
            table[key] = _choice(key, value, path)
    return Recipe(experts=experts, **table)


def _known_keys(table: dict[str, Any], known: list[str], path: Path) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"{path} has an unknown key {key!r}; {suggestion(key, known)}")


def _choice(key: str, value: Any, path: Path) -> str:
    if (word := str(value).strip().lower()) not in _CHOICES[key]:
        raise InputError(f"{path}: there is no {key} {value!r}; {suggestion(word, _CHOICES[key])}")
    return word


def _experts(entry: dict[str, Any], path: Path) -> list[Expert]:
    """Each key takes one name or a list; a table stands for every combination."""
    keys = ["channel", "space", "measure"]
    _known_keys(entry, keys, path)
    if missing := [key for key in keys if not entry.get(key)]:
        raise InputError(f"{path}: an expert has no {missing[0]}; {suggestion('', _CHOICES[missing[0]])}")
    channels, spaces, measures = (entry[key] if isinstance(entry[key], list) else [entry[key]] for key in keys)
    return [
        Expert(
            "+".join(_choice("channel", part, path) for part in str(channel).split("+")),
            _choice("space", space, path),
            _choice("measure", measure, path),
        )
        for channel in channels
        for space in spaces
        for measure in measures
    ]
