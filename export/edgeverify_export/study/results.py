"""What a study found."""

from dataclasses import dataclass, field

from edgeverify_export.study.experiment import Result
from edgeverify_export.study.grid import Setup


@dataclass
class Study:
    rows: dict[tuple[str, str, Setup, str], Result] = field(default_factory=dict)
    """By protocol, registration, setup and kind of threshold."""
    notes: list[str] = field(default_factory=list)
    best: Setup | None = None
    command: str = ""
