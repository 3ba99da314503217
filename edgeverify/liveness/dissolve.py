"""Whether a frame is a face on its way between two others, or only a mixture of them.

Every frame of a slideshow is a mixture of its neighbours: of two stills in a fade, and of one alone in a hold. So
the frame is rebuilt from its neighbours twice, as flat pictures that may have been tilted, and by optical flow. Noise
and compression leave the same error in both, and only a face that really moved is rebuilt better by the flow.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.register import MEAN_FACE, Crop
from edgeverify.liveness.glimpse import Glimpse, blurred, optical_flow

HOLD = 0.0
"""The movement of a frame that is one of its neighbours again."""
_SIDE = 96
_HEAD = Crop(_SIDE, _SIDE, (MEAN_FACE - (56, 64)) * 0.8 + _SIDE / 2)
_FACE = np.s_[28:80, 24:72]
_WHOLE, _SPARSE = np.s_[4:-4:2, 4:-4:2], np.s_[8:-8:8, 8:-8:8]
"""A flat picture's tilt is fitted to the whole head, whose outline does not follow the face in a real turn."""
_ROWS, _COLUMNS = np.mgrid[:_SIDE, :_SIDE].astype(np.float32)
_TO_UNIT = np.array([[2 / _SIDE, 0, -1], [0, 2 / _SIDE, -1], [0, 0, 1]])
_X, _Y = (2 * each[_WHOLE] / _SIDE - 1 for each in (_COLUMNS, _ROWS))
_TILT_STEPS, _DAMPING = 3, 1e-3
_LEAST_SHARE = 0.25
"""A picture that is fainter than this in the mixture is moved as if it were not, or its steps would overshoot."""
_HELD = 0.3
"""A frame that differs this little from one neighbour, next to the other, is a hold, whatever a codec has moved."""
_ROUNDING = 0.05
"""Grey levels of error that even identical pictures are taken to leave."""


def movement(before: Glimpse, between: Glimpse, after: Glimpse) -> float:
    """The error of the best mixture over that of the flow: about 1 or less for a slideshow, and more for a face."""
    middle, *ends = (each.cut(_HEAD, between.face) for each in (between, before, after))
    flows = [optical_flow(middle, end, patch=12, stride=6, smoothings=3) for end in ends]
    target, *details = (blurred(each, 0.9) - blurred(each, 4) for each in (middle, *ends))
    flowed = [_pulled(detail, flow) for detail, flow in zip(details, flows, strict=True)]
    tilted = _tilted_into(target, details, [_as_tilt(flow) for flow in flows])
    mixtures = details, tilted, [_patched_into(target, *details)], [_patched_into(target, *tilted)]
    mixed = min(_error(target, pictures) for pictures in mixtures) / _error(target, flowed)
    (held, nearer), (jumped, _) = sorted((_error(target, [picture]), index) for index, picture in enumerate(tilted))
    if held < _HELD * jumped:
        return HOLD
    # A hold is one picture alone. The flow gets no second one there, with which it would average the noise away.
    return min(mixed, held / _error(target, [flowed[nearer]]))


def _pulled(picture: Array, flow: Array) -> Array:
    x, y = _COLUMNS + flow[..., 0], _ROWS + flow[..., 1]
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _as_tilt(flow: Array) -> Array:
    """The affine map that is nearest to the flow, as a homography."""
    places = np.dstack([_COLUMNS, _ROWS, np.ones_like(_ROWS)])[_SPARSE].reshape(-1, 3)
    shifts = np.linalg.lstsq(places, flow[_SPARSE].reshape(-1, 2))[0]
    return np.eye(3) + np.vstack([shifts.T, np.zeros(3)])


def _least_squares(columns: Sequence[Array], target: Array, damping: float = 0.0) -> tuple[Array, Array]:
    """The weights of the columns, and what they leave of the target."""
    matrix, wanted = np.array([column.ravel() for column in columns], float), target.ravel()
    normal = matrix @ matrix.T
    weights = np.linalg.solve(normal + np.diag(normal.diagonal() * damping + 1e-3), matrix @ wanted)
    return weights, wanted - weights @ matrix


def _error(target: Array, pictures: Sequence[Array]) -> float:
    """What the best mixture of the pictures leaves of the target's face."""
    left = _least_squares([picture[_FACE] for picture in pictures], target[_FACE])[1]
    return float(np.hypot(left.std(), _ROUNDING))


def _patched_into(target: Array, first: Array, second: Array) -> Array:
    """Each part from whichever picture is nearer to the target there, as in a wipe."""
    return np.where(blurred((target - first) ** 2 - (target - second) ** 2, 4) < 0, first, second)


def _tilted_into(target: Array, pictures: Sequence[Array], tilts: Sequence[Array]) -> list[Array]:
    """The pictures, each under the homography that brings their mixture nearest to the target, by Gauss–Newton."""

    def placed() -> list[Array]:
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return [
            cv2.warpPerspective(picture, tilt, (_SIDE, _SIDE), flags=flags, borderMode=border)
            for picture, tilt in zip(pictures, tilts, strict=True)
        ]

    for _ in range(_TILT_STEPS):
        columns = [column for picture in placed() for column in _with_derivatives(picture)]
        weights = _least_squares(columns, target[_WHOLE], _DAMPING)[0].reshape(len(pictures), -1)
        steps = weights[:, 1:] / np.maximum(weights[:, :1], _LEAST_SHARE)
        tilts = [tilt @ _small_tilt(step) for tilt, step in zip(tilts, steps, strict=True)]
    return placed()


def _with_derivatives(picture: Array) -> list[Array]:
    """The picture, and how it changes with each entry of a `_small_tilt`."""
    across, down = (cv2.Sobel(picture, -1, *order, scale=_SIDE / 16)[_WHOLE] for order in ((1, 0), (0, 1)))
    inwards = -(across * _X + down * _Y)
    return [picture[_WHOLE], across * _X, across * _Y, across, down * _X, down * _Y, down, inwards * _X, inwards * _Y]


def _small_tilt(entries: Array) -> Array:
    """The homography that differs from none by these eight entries, in coordinates that run from −1 to 1."""
    return np.linalg.inv(_TO_UNIT) @ (np.eye(3) + np.append(entries, 0).reshape(3, 3)) @ _TO_UNIT
