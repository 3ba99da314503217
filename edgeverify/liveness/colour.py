"""Whether a camera gives colour. Only one that gives none at all is excused from the passive check."""

import numpy as np

from edgeverify.base.arrays import Image

_ROUNDING = 3
"""Grey levels. Decoders leave the channels of a grey video this far apart, but always in the same direction."""


def has_colour(image: Image) -> bool:
    """Anywhere in the frame. A colour camera that is shown a grey picture still has its cast, its noise or the room."""
    pixels = image[::4, ::4].astype(np.int16)
    tints = (pixels[..., channel] - pixels[..., 1] for channel in (0, 2))
    return any(max(tint.max(), 0) - min(tint.min(), 0) > _ROUNDING for tint in tints)


class ColourWatch:
    """One frame with colour, with or without a face, settles it for the whole attempt."""

    def __init__(self) -> None:
        self.seen = False

    def see(self, image: Image) -> None:
        self.seen = self.seen or has_colour(image)
