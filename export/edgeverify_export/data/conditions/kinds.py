"""The kinds of condition, by name. A new kind is one function and one entry here."""

from collections.abc import Callable, Collection

import numpy as np

from edgeverify_export.data.conditions import covers, light, optics, video
from edgeverify_export.data.conditions.shot import Shot

Condition = Callable[[Shot, np.random.Generator, float], Shot]
"""Takes a severity from 0 to 1, and keeps the picture's size."""

_STAGES: tuple[dict[str, Condition], ...] = (
    {"mask": covers.mask, "sunglasses": covers.sunglasses, "cap": covers.cap},
    {"wide_lens": optics.wide_lens, "camera_height": optics.camera_height, "squeeze": optics.squeeze},
    {"motion": optics.motion, "defocus": optics.defocus, "raindrops": optics.raindrops},
    {
        "backlight": light.backlight,
        "glare": light.glare,
        "hard_light": light.hard_light,
        "dusk": light.dusk,
        "infrared": light.infrared,
    },
    {
        "thin_stream": video.thin_stream,
        "mjpeg": video.mjpeg,
        "ghosting": video.ghosting,
        "interlacing": video.interlacing,
    },
)
"""In the order in which they act on a picture. The kinds of one stage exclude each other."""

KINDS = {name: condition for stage in _STAGES for name, condition in stage.items()}
HELD_OUT = ("cap", "raindrops", "glare", "interlacing")
"""Nothing is trained, fitted or tuned on these, so they show what happens in conditions that nobody foresaw."""
TUNED = tuple(name for name in KINDS if name not in HELD_OUT)
TRAINED = tuple(name for name in TUNED if name != "squeeze")
"""A network is not taught to see through a squeeze, as a face's proportions are part of who it is."""


def at_a_door(shot: Shot, random: np.random.Generator, kinds: Collection[str], count: int) -> Shot:
    """Under up to `count` of these kinds at once. The more there are, the milder is each."""
    drawn = random.permutation(sorted(kinds))[:count].tolist()
    for stage in _STAGES:
        if name := next((name for name in drawn if name in stage), None):
            shot = stage[name](shot, random, random.uniform(0.4, 1) / count**0.5)
    return shot
