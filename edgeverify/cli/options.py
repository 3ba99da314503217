"""Options that several commands take."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgeverify.base.errors import UsageError
from edgeverify.base.names import clean_name
from edgeverify.base.settings import FROM_ENVIRONMENT, Settings, find_home, load_settings, parse_setting
from edgeverify.capture.files import is_media, is_video
from edgeverify.cli import root
from edgeverify.store.people import Store


def setting(name: str) -> Callable[[str], Any]:
    """Reads an option as config.toml's setting of that name is read, with the same message for a wrong value."""
    return lambda text: parse_setting(name, text, f"--{name}")


def path_option(*names: str, metavar: str = "FILE", help: str) -> Any:
    # Not checked by typer: a file's fault is reported where it is read, as an error and not as wrong usage.
    return Option(*names, metavar=metavar, help=help, readable=False)


def path_argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help, readable=False)


Home = Annotated[Path | None, Option(metavar="DIR", parser=setting("home"), help="The store's folder.")]
Models = Annotated[
    Path | None, Option(metavar="DIR", parser=setting("models"), help="A folder with the models, instead of their hub.")
]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Camera = Annotated[bool, Option("--camera", help="Use the camera, as when no PATH is given.")]
Device = Annotated[str | None, Option(metavar="SPEC", help="An index, a /dev path, pi, a stream URL or a video file.")]
Rotation = Annotated[
    int | None,
    Option(metavar="DEGREES", parser=setting("rotation"), help="Turn the camera's frames clockwise: 90, 180 or 270."),
]
Fmr = Annotated[
    float | None,
    Option(metavar="RATE", parser=setting("fmr"), help="The false match rate, from 1e-5 to 1e-2; by default 1e-4."),
]
Timeout = Annotated[
    float | None, Option(metavar="S", parser=setting("timeout"), help="Seconds allowed, opening the camera included.")
]
Name = Annotated[str, Argument(metavar="NAME", help="The person.")]
OptionalName = Annotated[str | None, Argument(metavar="NAME", help="The person.")]
Paths = Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Photos, videos or folders of them.")]

shared_home: ContextVar[Path | None] = ContextVar("home", default=None)
"""A --home given before the command's name."""


def find_store(home: Path | None, reads: Iterable[Path] = (), writes: Path | None = None) -> Path:
    """The store's folder. Root becomes its owner, and can then reach only the files that it `reads` and `writes`."""
    folder = find_home(home or shared_home.get())
    if root.is_someone_elses(folder):
        root.become_owner(folder, reads, writes)
    return folder


def settings_from(
    home: Path | None,
    environment: Collection[str] = FROM_ENVIRONMENT,
    *,
    reads: Iterable[Path] = (),
    writes: Path | None = None,
    **options: Any,
) -> Settings:
    """For a command that uses the store."""
    find_store(home, itertools.chain(reads, _files_in(options.get("models")), _file(options.get("device"))), writes)
    return load_settings(home=home or shared_home.get(), environment=environment, **options)


def settings_without_store(home: Path | None, **options: Any) -> Settings:
    """For a command that doesn't. Root stays root, and so doesn't read a config.toml that is someone else's."""
    home = home or shared_home.get()
    return load_settings(home=home, store_config=not root.is_someone_elses(find_home(home)), **options)


def _files_in(folder: Path | None) -> Iterator[Path]:
    if folder and folder.is_dir():
        yield from folder.iterdir()


def _file(device: str | None) -> list[Path]:
    return [Path(device)] if device and is_video(Path(device)) else []


def store_from(home: Path | None) -> Store:
    settings = settings_from(home)
    return Store(settings.home, settings.key_file)


def person_name(name: str) -> str:
    if len(name) < 250 and is_media(Path(name)) and Path(name).is_file():
        raise UsageError(f"{name} is a file, where a name belongs; put the person's name before it")
    return clean_name(name)


def one_source(paths: Sequence[str] | None, camera: bool, device: str | None) -> list[Path]:
    """The files; none means the camera."""
    if paths and (camera or device is not None):
        raise UsageError("both files and the camera were given; use one or the other")
    if paths and "" in paths:
        raise UsageError("a PATH is empty; give a photo, a video or a folder")
    return [Path(path) for path in paths or ()]
