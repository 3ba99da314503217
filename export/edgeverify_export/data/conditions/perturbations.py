"""Random changes that imitate nothing, so that what is learnt holds beyond the conditions that we thought of."""

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.register import as_points
from edgeverify_export.data.conditions.shot import Shot

_MOST_CELLS = 64
_KNOTS = 6
_WARP_REACH, _WARP_STRENGTH = 50, 0.13


def _field(shot: Shot, random: np.random.Generator, most_cells: int) -> Array:
    """Noise of deviation about 1, whose grain across and down is anything from the whole picture to this fine."""
    cells = np.exp(random.uniform(np.log(2), np.log(most_cells), 2)).round().astype(int)
    return cv2.resize(random.standard_normal(cells, np.float32), shot.size, interpolation=cv2.INTER_CUBIC)


def _mottled(shot: Shot, random: np.random.Generator) -> Shot:
    coarse, fine = _field(shot, random, 5), _field(shot, random, _MOST_CELLS)
    gain = np.exp(_field(shot, random, 5) * random.uniform(0, 0.4))
    offset = coarse * random.uniform(0, 40) + fine * random.uniform(0, 18)
    return shot.showing(shot.image * gain[..., None] + offset[..., None])


def _filtered(shot: Shot, random: np.random.Generator) -> Shot:
    size = 2 * random.integers(1, 4) + 1
    kernel = random.normal(0, random.uniform(0.3, 1.2) / size, (size, size))
    kernel -= kernel.mean()
    kernel[size // 2, size // 2] += 1
    return shot.showing(cv2.filter2D(shot.image, -1, kernel))


def _toned(shot: Shot, random: np.random.Generator) -> Shot:
    """Each channel through a rising curve of its own."""
    rises = np.exp(random.normal(0, 0.7, (_KNOTS, 1)) + random.normal(0, 0.35, (_KNOTS, 3))).cumsum(0)
    knots = (rises - rises[0] * random.random()) / rises[-1] * 255
    curves = [np.interp(np.arange(256), np.linspace(0, 255, _KNOTS), channel) for channel in knots.T]
    return shot.showing(cv2.LUT(shot.image, np.dstack(curves).astype(np.uint8)))


def _blotted(shot: Shot, random: np.random.Generator) -> Shot:
    """Up to a third of the picture is lost under one colour."""
    field = _field(shot, random, 7)
    edge = float(np.quantile(field[::4, ::4], random.uniform(0.67, 0.92)))
    share = (0.5 + (field - edge) * 2 ** random.uniform(0, 4)).clip(0, 1)
    colour = np.full_like(shot.image, (random.uniform(0, 255) + random.normal(0, 45, 3)).clip(0, 255))
    return shot.showing(cv2.blendLinear(colour, shot.image, share, 1 - share))


_PERTURBATIONS = _blotted, _mottled, _toned, _filtered


def perturbed(shot: Shot, random: np.random.Generator) -> Shot:
    """After one or two of the changes."""
    for index in random.permutation(len(_PERTURBATIONS))[: random.integers(1, 3)]:
        shot = _PERTURBATIONS[index](shot, random)
    return shot


def warped(shot: Shot, random: np.random.Generator) -> Shot:
    """Bent by a random polynomial about the face, as by a lens that nobody has described."""
    places = shot.places() / _WARP_REACH
    across, down = np.tanh(places.real), np.tanh(places.imag)
    terms = [across**x * down**y for x in range(4) for y in range(4) if 0 < x + y <= 3]
    terms += [across * (across**2 + down**2) + 1j * down * (across**2 + down**2)] * 3  # Most lenses are round.
    weights = random.normal(0, _WARP_STRENGTH, len(terms)) * np.exp(2j * np.pi * random.random(len(terms)))
    sources = (places + np.tensordot(weights, terms, 1)) * _WARP_REACH
    field = shot.to_picture(as_points(sources)).astype(np.float32)
    image = cv2.remap(shot.image, field[..., 0], field[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return shot.showing(image)
