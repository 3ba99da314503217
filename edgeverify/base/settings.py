"""Settings: options beat the environment, which beats config.toml."""

import os
import shlex
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import InputError, StoreError, UsageError, suggestion

SYSTEM_CONFIG = Path("/etc/edgeverify/config.toml")
MAX_BYTES = 1 << 20
STRICTEST_FMR, DEFAULT_FMR, LOOSEST_FMR = 1e-5, 1e-4, 1e-2


_NOT_GIVEN: Any = object()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path
    key_file: Path | None = None
    models: Path | None = None
    threads: int = field(default_factory=usable_cores)
    fmr: float = DEFAULT_FMR
    timeout: float = 10.0
    liveness: LivenessMode = _NOT_GIVEN
    device: str | None = None
    rotation: int = 0
    reader: str | None = None
    walk_up: bool = False
    relay: str | None = None
    relay_active_low: bool = False
    pulse: float = 3.0
    on_accept: tuple[str, ...] = ()
    on_reject: tuple[str, ...] = ()
    hook_timeout: float = 10.0
    sources: dict[str, str] = field(default_factory=dict)
    """Where each setting that is not a default came from."""

    def __post_init__(self) -> None:
        """However they are made, settings are held to the rules of config.toml."""
        if self.liveness is _NOT_GIVEN:
            object.__setattr__(self, "liveness", LivenessMode.TURN)
        elif not self.sources:
            object.__setattr__(self, "sources", {"liveness": _option("liveness")})
        for name in PARSERS:
            if (value := getattr(self, name)) is not None or name not in _OPTIONAL:
                object.__setattr__(self, name, parse_setting(name, value, "Settings"))
        object.__setattr__(self, "home", self.home.absolute())

    @property
    def liveness_of_files(self) -> LivenessMode:
        """Only an option asks liveness of a file. That of config.toml and the environment is the camera's."""
        return self.liveness if self.sources.get("liveness") == _option("liveness") else LivenessMode.OFF

    def with_options(self, **options: Any) -> "Settings":
        """An option that is None was not given."""
        given = _options(options)
        sources = self.sources | {name: source for name, (_, source) in given.items()}
        sources.setdefault("liveness", "default")
        return replace(self, **{name: value for name, (value, _) in given.items()}, sources=sources)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _options(options: dict[str, Any]) -> "_Layer":
    for name in options.keys() - PARSERS:
        raise UsageError(f"there is no setting {name!r}; {suggestion(name, PARSERS)}")
    given = {name: value for name, value in options.items() if value is not None}
    return {name: (parse_setting(name, value, _option(name)), _option(name)) for name, value in given.items()}


def _number(low: float, high: float, kind: type = float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            number = float(str(value).replace(",", "."))
            if low <= number <= high and kind(number) == number:
                return kind(number)
        except ValueError:
            pass
        raise ValueError(f"{'a whole number' if kind is int else 'a number'} from {low:g} to {high:g}")

    return parse


def _one_of(*choices: Any) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        known = {str(choice).lower(): choice for choice in choices}
        if (word := str(value).strip().lower()) not in known:
            raise ValueError(" or ".join(known))
        return known[word]

    return parse


def _text(value: Any) -> str:
    if type(value) is bool or not isinstance(value, str | int | os.PathLike) or not str(value) or "\0" in str(value):
        raise ValueError("text that is not empty")
    return str(value)


def _path(value: Any) -> Path:
    return Path(os.path.expanduser(_text(value)))  # noqa: PTH111 - Path's own raises on an unknown user.


def _command(value: Any) -> tuple[str, ...]:
    try:
        return tuple(map(_text, value) if isinstance(value, list | tuple) else shlex.split(_text(value)))
    except ValueError:
        raise ValueError('a list such as ["/usr/bin/logger", "{name}"]') from None


PARSERS: dict[str, Callable[[Any], Any]] = {
    "home": _path,
    "key_file": _path,
    "models": _path,
    "threads": _number(1, 1024, int),
    "fmr": _number(STRICTEST_FMR, LOOSEST_FMR),
    "timeout": _number(0.1, 120),
    "liveness": _one_of(*LivenessMode),
    "device": _text,
    "rotation": _one_of(0, 90, 180, 270),
    "reader": _text,
    "walk_up": _one_of(True, False),
    "relay": _text,
    "relay_active_low": _one_of(True, False),
    "pulse": _number(0.05, 30),
    "on_accept": _command,
    "on_reject": _command,
    "hook_timeout": _number(0.1, 300),
}
_OPTIONAL = ("key_file", "models", "device", "reader", "relay")
FROM_ENVIRONMENT = ("home", "key_file", "models", "threads", "fmr", "timeout", "liveness", "device")
_Layer = dict[str, tuple[Any, str]]


def parse_setting(name: str, value: Any, source: str) -> Any:
    try:
        return PARSERS[name](value)
    except ValueError as error:
        raise UsageError(f"{source}: {name} can't be {value!r}; it must be {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB; check that it is the right file")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}; write name = value, with text in 'quotes' and a point in decimals"
        ) from error


def _read_config(path: Path) -> _Layer:
    try:
        entries = read_toml(path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise StoreError(f"{path} can't be read: {error.strerror}; run this as its owner, or with sudo") from error
    layer: _Layer = {}
    for key, value in entries.items():
        name = key.lower().replace("-", "_")
        if name not in PARSERS:
            raise InputError(f"{path} has an unknown setting {key!r}; {suggestion(name, PARSERS)}")
        if name in layer:
            raise InputError(f"{path} sets {name} twice; keep one")
        if name == "home" and path != SYSTEM_CONFIG:
            raise InputError(f"{path} sets home, which only {SYSTEM_CONFIG} can do; delete that line")
        try:
            parsed = parse_setting(name, value, str(path))
        except UsageError as error:
            raise InputError(str(error)) from None
        layer[name] = path.parent / parsed if isinstance(parsed, Path) else parsed, str(path)
    return layer


def _given(environment: Collection[str], options: dict[str, Any]) -> _Layer:
    given: _Layer = {}
    for name in environment:
        if value := os.environ.get(variable := f"EDGEVERIFY_{name.upper()}"):
            given[name] = parse_setting(name, value, variable), variable
    return given | _options(options)


def _default_home(system: _Layer) -> tuple[Path, str]:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return system.get("home", (data / "edgeverify", "default"))


def find_home(home: Path | None) -> Path:
    """The store that `load_settings` would choose, found even if other settings are mistyped."""
    system: _Layer = {}
    with suppress(OSError):
        for line in SYSTEM_CONFIG.read_text("utf-8-sig", errors="replace").splitlines():
            with suppress(ValueError):
                entries = {key.lower(): value for key, value in tomllib.loads(line).items()}
                system["home"] = SYSTEM_CONFIG.parent / _path(entries.get("home")), str(SYSTEM_CONFIG)
    return _given(["home"], {"home": home}).get("home", _default_home(system))[0].absolute()


def load_settings(
    *, environment: Collection[str] = FROM_ENVIRONMENT, store_config: bool = True, **options: Any
) -> Settings:
    """The settings in force. An option that is None was not given."""
    given, system = _given(environment, options), _read_config(SYSTEM_CONFIG)
    default = _default_home(system)
    home, source = given.get("home", default)
    if home.resolve() != default[0].resolve():
        system = {}  # The door's key and relay are not another store's.
    own = _read_config(home / "config.toml") if store_config else {}
    merged = system | own | given | {"home": (home, source)}
    return Settings(
        **{name: value for name, (value, _) in merged.items()},
        sources={name: source for name, (_, source) in merged.items()},
    )
