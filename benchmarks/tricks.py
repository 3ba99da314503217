"""Fakes of other kinds than the checks were designed for."""

from collections.abc import Iterator

import cv2
import numpy as np

from cast import Kind, Take, cut_stills
from edgeverify.base.arrays import Array, Image
from fakes import Sheet, curved, slideshow, swing, there_and_back
from filming import SIDE, Portrait, wander
from morph import morph

_SECONDS = 6


def _flat(places: Array, _: object) -> Array:
    return 0 * places


def waved_slides(take: Take) -> Iterator[Image]:
    """Cut stills on a screen that is tilted to and fro, so that no frame holds still."""
    frames = list(cut_stills(take))[: round(_SECONDS * take.rate)]
    yaws, pitches = (wander(len(frames), take.rate, take.random) * take.random.uniform(0.15, 0.4) for _ in range(2))
    sheet = Sheet(take.portrait, _flat, 0, take.random)
    return (sheet.shown(yaw, pitch, picture=frame) for frame, yaw, pitch in zip(frames, yaws, pitches, strict=True))


def wiped_slides(take: Take) -> Iterator[Image]:
    """Each still is uncovered from one side."""
    stills, steps = take.stills(), max(2, round(take.random.uniform(0.4, 1) * take.rate))
    order = there_and_back(len(stills))
    for frame in range(round(_SECONDS * take.rate)):
        index, step = divmod(max(frame - steps, 0), steps)
        edge = SIDE * step // steps
        yield np.hstack([stills[order[index + 1]][:, :edge], stills[order[index]][:, edge:]])


def flip_book(take: Take) -> Iterator[Image]:
    """Stills at ten a second, or at the camera's rate if that is lower."""
    return slideshow(take.stills(), max(0.1, 1 / take.rate), 0, take.rate, _SECONDS)


def _embossed(portrait: Portrait, height: Array, take: Take) -> Iterator[Image]:
    """A curved print, with parts that stand out by `height` face widths."""
    sheet = Sheet(portrait, curved, 0, take.random)
    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    for yaw in swing(take.rate, _SECONDS, take.random) * take.random.uniform(0.5, 0.8):
        shift = (height * portrait.face.width * np.tan(yaw)).astype(np.float32)
        yield sheet.shown(yaw, picture=cv2.remap(portrait.image, columns - shift, rows, cv2.INTER_LINEAR))


def crumpled_print(take: Take) -> Iterator[Image]:
    dents = take.random.normal(0, take.random.uniform(0.01, 0.04), (12, 12))
    return _embossed(take.portrait, cv2.resize(dents, (SIDE, SIDE)), take)


def print_with_a_nose(take: Take) -> Iterator[Image]:
    """The nose is pushed out from behind, by 1 to 2 cm on a life-size print."""
    portrait, (rows, columns) = take.portrait, np.mgrid[:SIDE, :SIDE]
    x, y = portrait.face.points[2]
    cone = np.clip(1 - np.hypot(columns - x, rows - y) / (0.3 * portrait.face.width), 0, 1)
    return _embossed(portrait, cone * take.random.uniform(0.07, 0.14), take)


def morphed_stills(take: Take) -> Iterator[Image]:
    poses = take.real_poses()
    path = [poses[index] for index in there_and_back(len(poses))[: 2 * len(poses)]]
    return morph([path[0], *path], max(2, round(2.5 * take.rate / len(poses))))


TRICKS: dict[str, Kind] = {
    "stills on a screen that is waved": waved_slides,
    "wiped stills": wiped_slides,
    "crumpled print": crumpled_print,
    "print with its nose pushed out": print_with_a_nose,
    "stills at ten a second": flip_book,
    "morphed stills": morphed_stills,
}
