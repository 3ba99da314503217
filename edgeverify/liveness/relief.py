"""The nose's relief. Paper, however it is bent, stays straight along some line through the nose. A face does not."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.register import MEAN_FACE, Crop, as_complex
from edgeverify.liveness.check import KEEP_TURNING, LivenessCheck, Moment
from edgeverify.liveness.glimpse import Glimpse, blurred, optical_flow

LEAST_RELIEF = 0.19
_FACE = Crop(100, 100, MEAN_FACE - (56, 70) + 50)
_INNER = np.s_[25:-25, 25:-25]
_EYE_DISTANCE = MEAN_FACE[1, 0] - MEAN_FACE[0, 0]
_ARMS = 0.55 * _EYE_DISTANCE * np.exp(1j * np.linspace(0, np.pi, 24, endpoint=False))
"""From the nose tip to one end of each line through it: the bridge, an eye's corner, a cheek, the lips."""
_SMALLEST_BULGE = 0.5
"""A nose is taken to stand at least this far out of the cheeks, so that noise on a flat picture is no relief."""
LEAST_TURN, _FURTHEST = 0.1, 0.6
"""In units of `quality.yaw`: between two views that are compared, and of any view."""
_POSE_STEP = 0.06
"""One view is kept for each range of poses that is this wide."""


def _with_even_contrast(glimpse: Glimpse) -> Array:
    """Faint detail is raised, and the broad shades that guide a large shift are kept."""
    grey = blurred(glimpse.cut(_FACE, glimpse.face), 0.7)
    detail = grey - blurred(grey, 2.5)
    detail /= np.sqrt(blurred(detail**2, 5)) + 0.3 * detail.std() + 0.5
    shades = (grey - grey[_INNER].mean()) / (grey[_INNER].std() + 0.5)
    return (128 + 15 * detail + 35 * shades).clip(0, 255).astype(np.uint8)


def bulges(front: Glimpse, side: Glimpse) -> Array:
    """For each line through the nose tip, how much further the tip moved than the line: in eye distances per yaw."""
    flow = optical_flow(_with_even_contrast(front), _with_even_contrast(side), patch=8, stride=3, smoothings=5)
    tip = as_complex(_FACE.placement(front.face.points).inverse()(front.face.points))[2]
    places = np.array([tip + 0 * _ARMS, tip + _ARMS, tip - _ARMS], np.complex64)
    sideways = blurred(flow[..., 0], 1.5)
    at_tip, one_end, other_end = cv2.remap(sideways, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR)
    return (at_tip - (one_end + other_end) / 2) / _EYE_DISTANCE / (side.yaw - front.yaw)


def relief(sides: list[list[Array]]) -> float:
    """The smallest bulge over the largest, from the `bulges` of some views on each side: 0 for paper, 1 for a ball."""
    usual = np.mean([np.median(views, axis=0) for views in sides], axis=0)
    return float(usual.min() / max(usual.max(), _SMALLEST_BULGE))


@dataclass(frozen=True)
class _View:
    glimpse: Glimpse
    shown: Array


class Relief(LivenessCheck):
    name = "relief"
    objection = "not shown to be live: the face turned like a bent picture, with no nose standing out"

    def __init__(self) -> None:
        self._views: dict[int, _View] = {}
        self._pose: int | None = None
        self._bulges: dict[tuple[Glimpse, Glimpse], Array] = {}

    def see(self, moment: Moment) -> None:
        """Each new pass through a pose replaces its view, so that a blurred one is not held against anyone."""
        if not abs(moment.yaw) <= _FURTHEST:
            return
        if self._pose is None or abs(moment.yaw / _POSE_STEP - self._pose) > 0.75:  # Jitter is no new pass.
            self._pose = round(moment.yaw / _POSE_STEP)
        elif self._pose in self._views or not moment.looked_at:
            return
        if (shown := moment.confirms()).any():
            self._views[self._pose] = _View(moment.glimpse, shown)

    def _relief(self, person: int) -> float:
        views = [view.glimpse for view in self._views.values() if view.shown[person]]
        if not views:
            return 0.0
        yaws = [view.yaw for view in views]  # Not every nose is straight, nor every camera in front of it.
        ahead = np.clip((min(yaws) + max(yaws)) / 2, -LEAST_TURN, LEAST_TURN)
        front = min(views, key=lambda view: abs(view.yaw - ahead))
        sides = [[view for view in views if (view.yaw - front.yaw) * side >= LEAST_TURN] for side in (-1, 1)]
        if not all(sides):
            return 0.0
        known, pairs = self._bulges, [(front, view) for side in sides for view in side]
        self._bulges = {pair: known[pair] if pair in known else bulges(*pair) for pair in pairs}
        return relief([[self._bulges[front, view] for view in side] for side in sides])

    def passed(self, person: int) -> bool:
        return self._relief(person) >= LEAST_RELIEF

    def hint(self, person: int) -> str:
        return KEEP_TURNING

    def reading(self, person: int) -> str:
        return f"{self._relief(person):.2f}, where {LEAST_RELIEF} is needed"
