"""A face verifier for Raspberry Pi-class boards."""

from typing import TYPE_CHECKING, Any

from edgeverify.base.decision import Decision, Match, Outcome
from edgeverify.base.errors import EdgeVerifyError

if TYPE_CHECKING:
    from edgeverify.verifier import Verifier

__version__ = "0.2.0"
__all__ = ["Decision", "EdgeVerifyError", "Match", "Outcome", "Verifier"]


def __getattr__(name: str) -> Any:
    # The verifier loads numpy, OpenCV and onnxruntime, which `list`, `log` and the service's clients never need.
    if name == "Verifier":
        from edgeverify.verifier import Verifier

        return Verifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
