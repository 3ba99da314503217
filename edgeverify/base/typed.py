"""Reading parsed JSON into dataclasses, by their type hints."""

import dataclasses
import sys
from collections.abc import Callable, Hashable
from enum import Enum
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

Value = TypeVar("Value")

Reader = Callable[[Any], Any]


def from_json(kind: type[Value], value: Any) -> Value:
    """Raises ValueError, naming the field, if the value is not of this kind.

    A field that is absent takes its default, and one that is unknown is passed over, so adding a field to a class
    leaves what was written before it readable. Numbers stay exactly as they are, as digests depend on that.
    """
    return _reader(cast(Hashable, kind))(value)


@cache
def _reader(kind: Any) -> Reader:
    """Made once for each type: a log has tens of thousands of lines."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is UnionType:
        (other,) = map(_reader, set(inner) - {NoneType})
        return lambda value: None if value is None else other(value)
    if origin in (list, tuple):
        item = _reader(inner[0])
        return lambda value: origin(map(item, _of_type(list, value)))
    if origin is dict:
        item = _reader(inner[1])
        return lambda value: {key: item(each) for key, each in _of_type(dict, value).items()}
    if dataclasses.is_dataclass(kind):
        return partial(_read_fields, kind, {name: _reader(hint) for name, hint in get_type_hints(kind).items()})
    if issubclass(kind, Enum):
        return kind
    return _number if kind is float else partial(_of_type, kind)


def _of_type(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"not a {kind.__name__}")
    return value


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise ValueError("not a finite number")
    return value


def _read_fields(kind: Any, readers: dict[str, Reader], entries: Any) -> Any:
    fields = {}
    for name in readers.keys() & _of_type(dict, entries).keys():
        try:
            fields[name] = readers[name](entries[name])
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    try:
        return kind(**fields)
    except TypeError as error:
        raise ValueError("a field is missing") from error
