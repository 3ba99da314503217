"""One line of what `doctor` reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    level: str
    """`ok`, `warn` or `fault`."""
    part: str
    text: str
