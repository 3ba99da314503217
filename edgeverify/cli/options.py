"""Options that several commands take."""

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import click
from click import argument, option

from edgeverify.base.errors import UsageError
from edgeverify.base.names import clean_name
from edgeverify.base.settings import FROM_ENVIRONMENT, Settings, load_settings
from edgeverify.capture.files import is_media
from edgeverify.store.people import Store

PATH = click.Path(readable=False, path_type=Path)
"""Not checked by click: a file's fault is reported where it is read, as an error and not as wrong usage."""

home = option("--home", metavar="DIR", help="The store's folder.")
models = option("--models", metavar="DIR", help="A folder with YuNet and SFace, instead of their hub.")
as_json = option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
camera = option("--camera", is_flag=True, help="Use the camera, as when no PATH is given.")
device = option("--device", metavar="SPEC", help="An index, a /dev path, pi, a stream URL or a video file.")
rotation = option("--rotation", metavar="DEGREES", help="Turn the camera's frames clockwise: 90, 180 or 270.")
fmr = option("--fmr", metavar="RATE", help="The false match rate, from 1e-5 to 1e-2.  [default: 1e-4]")
timeout = option("--timeout", metavar="S", help="Seconds allowed, opening the camera included.")
name = argument("name", required=False)
paths = argument("paths", metavar="[PATH]...", nargs=-1)

shared_home: ContextVar[str | None] = ContextVar("home", default=None)
"""A --home given before the command's name."""


def settings_from(home: str | None, environment: Collection[str] = FROM_ENVIRONMENT, **options: Any) -> Settings:
    return load_settings(home=shared_home.get() if home is None else home, environment=environment, **options)


def store_from(home: str | None) -> Store:
    settings = settings_from(home)
    return Store(settings.home, settings.key_file)


def person_name(name: str) -> str:
    if len(name) < 250 and is_media(Path(name)) and Path(name).is_file():
        raise UsageError(f"{name} is a file, where a name belongs; put the person's name before it")
    return clean_name(name)


def one_source(paths: Sequence[str], camera: bool, device: str | None) -> list[Path]:
    """The files; none means the camera."""
    if paths and (camera or device is not None):
        raise UsageError("both files and the camera were given; use one or the other")
    if "" in paths:
        raise UsageError("a PATH is empty; give a photo, a video or a folder")
    return [Path(path) for path in paths]
