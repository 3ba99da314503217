"""Reading photos as phones, scanners and cameras save them."""

import os
import warnings
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.base.errors import InputError
from edgeverify.base.named_files import open_input, size_of

MAX_PIXELS = 210_000_000
"""Phones reach 200 megapixels."""
MAX_BYTES = 400 << 20
ENOUGH_SIDE = 1500
"""A photo is halved for as long as its longer side stays above this."""

# Pillow reads others too, some by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "PPM", "GIF", "AVIF")


def read_photo(path: Path) -> tuple[Image, float]:
    """The upright picture, and how many of the file's pixels each of its pixels spans."""
    with open_input(path) as file:
        if size_of(file) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB; save it smaller")
        return _decode(file, path)


def _decode(file: BinaryIO, path: Path) -> tuple[Image, float]:
    import PIL.Image
    import PIL.ImageOps
    from pi_heif import register_heif_opener

    register_heif_opener()
    PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns past this, and refuses past twice this.
    try:
        with warnings.catch_warnings(action="ignore"):
            photo: PIL.Image.Image = PIL.Image.open(file, formats=_FORMATS)
            side = max(photo.size)
            factor = 1 << max(0, (side // ENOUGH_SIDE).bit_length() - 1)
            photo.draft(None, (max(1, photo.width // factor), max(1, photo.height // factor)))
            photo.load()
            PIL.ImageOps.exif_transpose(photo, in_place=True)
            if photo.mode.startswith(("I", "F")):
                # Pillow clips deep grey to 255, where it should scale.
                deep = np.asarray(photo, np.float32)
                photo = PIL.Image.fromarray((deep.clip(0) * (255 / max(deep.max(), 1e-6))).round().astype(np.uint8))
            if photo.mode not in ("RGB", "L"):
                photo = photo.convert("RGB")
            if (rest := max(photo.size) * factor // side) > 1:
                photo = photo.reduce(rest)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels; save it smaller") from error
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{path} is empty, damaged or not a picture; save it again as JPEG or PNG") from error
    except Exception as error:  # Decoders raise many types on damaged files.
        raise InputError(f"{path} is damaged ({error}); copy it again from its source") from error
    image = cv2.cvtColor(np.asarray(photo), cv2.COLOR_GRAY2BGR if photo.mode == "L" else cv2.COLOR_RGB2BGR)
    return image, side / max(photo.size)


def as_image(picture: Image | str | os.PathLike[str]) -> tuple[Image, float]:
    """What `read_photo` gives, from a path or from a grey, BGR or BGRA array."""
    if isinstance(picture, str | os.PathLike):
        return read_photo(Path(picture))
    if isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.size:
        if picture.shape[2:] == (3,):
            return np.ascontiguousarray(picture), 1.0
        if picture.ndim > 1 and picture.shape[2:] in ((), (1,), (4,)):
            return cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR if picture.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR), 1.0
    raise InputError("the picture is neither a path nor a uint8 array of (rows, columns, 3); pass one of those")
