"""Which pictures of large data sets a fit uses."""

import random
import zlib
from collections.abc import Sequence

import numpy as np

from edgeverify.enrolling.roster import Row
from edgeverify_export.data.conditions.doors import Door
from edgeverify_export.data.people import by_person

_MOST_LONE_PICTURES = 8000
_MOST_PICTURES, _MOST_OF_ONE = 1600, 20
_AT_A_DOOR, _OF_ONE_AT_A_DOOR = 160, 4


def for_fitting(rows: Sequence[Row]) -> list[Row]:
    """Of one set: everyone who has several pictures, and a limited number of those who have one."""
    lone = [photos[0] for photos in by_person(rows).values() if len(photos) == 1]
    dropped = set(lone[_MOST_LONE_PICTURES:])
    return [row for row in rows if row not in dropped]


def for_tuning(rows: Sequence[Row]) -> list[Row]:
    """At most a fixed number of pictures, of the people who have most: trials grow with its square."""
    chosen: list[Row] = []
    for photos in sorted(by_person(rows).values(), key=lambda photos: -min(len(photos), 4)):
        if len(chosen) < _MOST_PICTURES:
            chosen += photos[:_MOST_OF_ONE]
    return chosen


def for_door(rows: Sequence[Row], door: Door) -> list[Row]:
    """A few unlike pictures each, of other people for each door."""
    people = list(by_person(rows).values())
    random.Random(zlib.crc32(str(door).encode())).shuffle(people)
    chosen: list[Row] = []
    for photos in sorted(people, key=lambda photos: -min(len(photos), _OF_ONE_AT_A_DOOR)):
        if len(chosen) < _AT_A_DOOR:
            places = np.linspace(0, len(photos) - 1, min(len(photos), _OF_ONE_AT_A_DOOR))
            chosen += [photos[round(place)] for place in places]
    return chosen
