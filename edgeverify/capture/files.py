"""Which files are photos and videos, and finding them in folders."""

import os
from collections.abc import Iterable
from pathlib import Path

from edgeverify.base.errors import InputError

_PHOTOS = ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .hif .avif .tif .tiff .bmp .pgm .ppm .pnm .gif"
_VIDEOS = ".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .mts .ts .3gp .wmv .flv .mjpg .mjpeg .h264"
PHOTO_SUFFIXES, VIDEO_SUFFIXES = frozenset(_PHOTOS.split()), frozenset(_VIDEOS.split())


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_media(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() in PHOTO_SUFFIXES


def is_stray(name: str) -> bool:
    """Whether a system, not a person, put this file or folder there."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def media_in(folder: Path) -> list[Path]:
    """The photos and videos at any depth, in name order."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} can't be read: {error.strerror}; check its permissions")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not is_stray(name)]
        found += [Path(parent, name) for name in names if not is_stray(name) and is_media(Path(name))]
    return sorted(found)


def expand(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by what it holds."""
    files = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path's own raises in a closed folder.
            files.append(path)
        elif found := media_in(path):
            files += found
        else:
            raise InputError(f"{path} holds no photo or video; name a folder that does")
    return files
