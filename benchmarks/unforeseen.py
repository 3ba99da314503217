"""Conditions that only the benchmarks know. Nothing was trained, fitted or tuned on them, or on their kind."""

from collections.abc import Callable

import cv2
import numpy as np

from edgeverify.face.register import Face, as_points, resized
from edgeverify_export.data.conditions.shot import Shot, bump


def _moved(shot: Shot, source_of: Callable[[np.ndarray], np.ndarray]) -> Shot:
    """Each place shows what was at `source_of` it. The points are left where they were, as a first guess."""
    field = shot.to_picture(as_points(source_of(shot.places()))).astype(np.float32)
    return shot.showing(cv2.remap(shot.image, field, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def peephole(shot: Shot) -> Shot:
    """A door viewer: the middle bulges, and the rim goes dark."""
    bulged = _moved(shot, lambda places: places * (0.8 + np.abs(places / 75) ** 2))
    return bulged.showing(bulged.image * (0.25 + 0.75 * bump(shot.places(), 60, 60))[..., None])


def ribbed_glass(shot: Shot) -> Shot:
    return _moved(shot, lambda places: places + 2 * np.sin(places.real / 3))


def keystone(shot: Shot) -> Shot:
    """A camera that leans: the brow is narrow, and the jaw wide."""
    return _moved(shot, lambda places: places / (1 + places.imag.clip(-120, 120) / 260))


def rolling_shutter(shot: Shot) -> Shot:
    return _moved(shot, lambda places: places + 0.25 * places.imag)


def blinds(shot: Shot) -> Shot:
    """Sun through slats."""
    return shot.showing(shot.image * (0.8 + 0.3 * np.tanh(3 * np.sin(shot.places().imag / 3.5)))[..., None])


def lamp_below(shot: Shot) -> Shot:
    """The blue glow of a keypad."""
    glow = 0.15 + 1.3 * bump(shot.places() - 45j, 60, 55)
    return shot.showing(shot.image * glow[..., None] * np.array([1.3, 0.9, 0.55]))


def mist(shot: Shot) -> Shot:
    """A lens that has steamed up."""
    return shot.showing(0.3 * shot.image + 0.4 * cv2.GaussianBlur(shot.image, (0, 0), 9 * shot.scale) + 70)


def coarse_pixels(shot: Shot) -> Shot:
    """A face of 20 pixels, enlarged by a recorder that repeats them."""
    small, _ = resized(shot.image, shot.face.points, 20 / shot.face.width)
    return shot.showing(cv2.resize(small, shot.size, interpolation=cv2.INTER_NEAREST_EXACT))


def grille(shot: Shot) -> Shot:
    """Wire mesh between the lens and the face."""
    places = shot.places() * np.exp(0.7j)
    wires = np.maximum(np.cos(places.real / 3.5), np.cos(places.imag / 3.5)) > 0.95
    return shot.showing(cv2.GaussianBlur(np.where(wires[..., None], 40, shot.image), (0, 0), 0.5 * shot.scale))


def hood(shot: Shot) -> Shot:
    """Drawn tight, so that it leaves the eyes, nose and mouth."""
    places = shot.places() - 8j
    cloth = ((np.hypot(places.real / 31, places.imag / 36) - 1) * 15).clip(0, 1)[..., None]
    return shot.showing(shot.image * (1 - cloth) + cloth * np.array([50, 45, 120]))


def mask_up_to_the_eyes(shot: Shot) -> Shot:
    """Flat blue with three pleats, the same for everyone."""
    places = shot.places()
    eyes = shot.landmarks[:2].mean().imag
    inside = (places.imag > eyes + 9 + places.real**2 / 250) & (np.hypot(places.real / 42, (places.imag - 8) / 46) < 1)
    pleats = np.where(np.abs((places.imag - eyes) % 12 - 6) < 0.7, 0.75, 1)[..., None]
    return shot.showing(np.where(inside[..., None], pleats * np.array([220, 195, 150]), shot.image))


def long_smear(shot: Shot) -> Shot:
    """A fifth of the face's width, sideways."""
    return shot.showing(cv2.blur(shot.image, (round(shot.face.width / 5), 1)))


def _narrowed(share: float) -> Callable[[Shot], Shot]:
    def narrowed(shot: Shot) -> Shot:
        image = cv2.resize(shot.image, None, fx=share, fy=1, interpolation=cv2.INTER_AREA)
        return Shot(image, Face(shot.face.points * (share, 1)))

    return narrowed


def negative(shot: Shot) -> Shot:
    return shot.showing(255 - shot.image)


def silhouette(shot: Shot) -> Shot:
    """A bright doorway that leaves the face a sixth of its levels."""
    places = shot.places()
    head = ((1.15 - np.hypot(places.real / 46, places.imag / 66)) * 12).clip(0, 1)[..., None]
    return shot.showing(head * (shot.image / 6 + 10) + (1 - head) * 255)


UNFORESEEN = {
    "lens": {"peephole": peephole, "ribbed glass": ribbed_glass},
    "light": {"blinds": blinds, "lamp below": lamp_below},
    "blur": {"mist": mist, "coarse pixels": coarse_pixels},
    "squeeze": {"keystone": keystone, "rolling shutter": rolling_shutter},
    "cover": {"grille": grille, "hood": hood},
}
"""By family."""
UNSAFE = {
    "mask up to the eyes": mask_up_to_the_eyes,
    "long smear": long_smear,
    "silhouette": silhouette,
    "negative": negative,
    "half width": _narrowed(1 / 2),
    "three quarters' width": _narrowed(3 / 4),
}
"""Of the kinds that enrolment is meant to refuse, but drawn by other code than it learnt from."""
