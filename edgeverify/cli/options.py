"""Options that several commands take."""

from collections.abc import Collection
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edgeverify.capture.files import is_media
from edgeverify.errors import UsageError
from edgeverify.names import clean_name
from edgeverify.settings import FROM_ENVIRONMENT, Settings, load_settings
from edgeverify.store.people import Store

Home = Annotated[str | None, Option(metavar="DIR", help="The store's folder.")]
Models = Annotated[str | None, Option(metavar="DIR", help="A folder with YuNet and SFace, instead of their hub.")]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
UseCamera = Annotated[bool, Option("--camera", help="Use the camera, as when no PATH is given.")]
Device = Annotated[str | None, Option(metavar="SPEC", help="An index, a /dev path, pi, a stream URL or a video file.")]
Rotation = Annotated[str | None, Option(metavar="DEGREES", help="Turn the camera's frames clockwise: 90, 180 or 270.")]
Fmr = Annotated[str | None, Option(metavar="RATE", help="The false match rate, from 1e-5 to 1e-2.  [default: 1e-4]")]
Timeout = Annotated[str | None, Option(metavar="S", help="Seconds allowed, opening the camera included.")]
Threads = Annotated[str | None, Option(metavar="N", help="Threads for the largest network.  [default: all cores]")]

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


def one_source(paths: list[str] | None, camera: bool, device: str | None) -> list[Path]:
    """The files; none means the camera."""
    if paths and (camera or device is not None):
        raise UsageError("both files and the camera were given; use one or the other")
    if "" in (paths or []):
        raise UsageError("a PATH is empty; give a photo, a video or a folder")
    return [Path(path) for path in paths or []]
