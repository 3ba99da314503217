"""Reading parsed JSON into dataclasses, by their type hints."""

import dataclasses
import sys
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

Value = TypeVar("Value")

_hints = cache(get_type_hints)


def from_json(kind: type[Value], value: Any) -> Value:
    """Raises ValueError, naming the field, if the value is not of this kind.

    A field that is absent takes its default, and one that is unknown is passed over, so adding a field to a class
    leaves what was written before it readable. Numbers stay exactly as they are, as digests depend on that.
    """
    return _read(kind, value, kind.__name__.lower().lstrip("_"))


def _read(kind: Any, value: Any, where: str) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin is UnionType:
        (other,) = set(inner) - {NoneType}
        return None if value is None else _read(other, value, where)
    if origin in (list, tuple) and isinstance(value, list):
        return origin(_read(inner[0], item, where) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _read(inner[1], item, where) for key, item in value.items()}
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _read_fields(kind, value, where)
    if origin is None and issubclass(kind, Enum):
        return kind(value)
    if kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return value
    if kind is not float and type(value) is kind:
        return value
    raise ValueError(f"{where} is of the wrong kind")


def _read_fields(kind: Any, entries: dict[str, Any], where: str) -> Any:
    fields = {name: _read(hint, entries[name], name) for name, hint in _hints(kind).items() if name in entries}
    try:
        return kind(**fields)
    except TypeError as error:
        raise ValueError(f"{where} lacks a field") from error
