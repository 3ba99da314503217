"""What simulated people and fakes share: a portrait, the pace of filmed turns, and a camera with faults."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.capture.video import Recording
from edgeverify.face.quality import yaw
from edgeverify.face.register import Face, Similarity, warp

Random = np.random.Generator
SIDE = 320
"""Of every picture before it is filmed, in pixels."""
MIDDLE = complex(SIDE, SIDE) / 2


@dataclass(frozen=True)
class Portrait:
    image: Image
    face: Face

    @classmethod
    def of(cls, image: Image, face: Face, width: float, anchor: Face | None = None) -> "Portrait":
        """Placed so that the anchor, by default the face itself, is central and this many pixels wide."""
        anchor = anchor or face
        gain = complex(anchor.width / width)
        placement = Similarity(gain, anchor.centre - gain * MIDDLE)
        return cls(warp(image, placement, SIDE, SIDE), Face(placement.inverse()(face.points)))

    def mirrored(self) -> "Portrait":
        return Portrait(cv2.flip(self.image, 1), Face(self.face.points[[1, 0, 2, 4, 3]] * (-1, 1) + (SIDE - 1, 0)))


@dataclass(frozen=True)
class Trace:
    """A head's movement, as arrays over time."""

    seconds: Array
    yaw: Array
    gain: Array
    """Complex: its size and roll, relative to the first frame."""
    lost: Array
    """1 where the face was not found."""

    def replayed(self, rate: float, random: Random) -> "Trace":
        """At this frame rate, to either side first, and at another pace and reach."""
        pace, reach = np.exp(random.uniform(-0.4, 0.4)), random.uniform(0.7, 1.1) * random.choice((-1, 1))
        seconds = np.arange(random.uniform(-0.8, -0.5), self.seconds[-1] / pace, 1 / rate)
        poses, gain, lost = (np.interp(seconds * pace, self.seconds, each) for each in (self.yaw, self.gain, self.lost))
        return Trace(seconds - seconds[0], poses * reach, gain, lost.round())


def filmed_traces(faces: Path) -> list[Trace]:
    table, traces = np.genfromtxt(faces / "filmed-turns.csv", delimiter=",", skip_header=1), []
    for clip in np.unique(table[:, 0]):
        rows = table[table[:, 0] == clip]
        seconds, found = rows[:, 1], np.isfinite(rows[:, 2])
        heads = [Face(row[2:].reshape(5, 2)) for row in rows[found]]
        poses = np.array([yaw(head) for head in heads])
        gains = np.array([head.pose.gain / heads[0].pose.gain for head in heads]) ** 0.5  # The rest is the turn's own.
        poses, gains = (np.interp(seconds, seconds[found], each) for each in (poses, gains))
        traces.append(Trace(seconds, poses, gains, 1.0 - found))
    return traces


def wander(count: int, rate: float, random: Random) -> Array:
    """Smooth noise of about unit size, as from a hand."""
    seconds = np.arange(count)[:, None] / rate
    cycles = np.array([0.3, 0.9, 2.5]) * random.uniform(0.7, 1.4, 3)
    return np.sin(2 * np.pi * (seconds * cycles + random.random(3))) @ (1, 0.5, 0.15)


def moved(image: Image, gain: complex, shift: complex) -> Image:
    """Scaled and rolled about the middle, then shifted."""
    return warp(image, Similarity(gain, MIDDLE * (1 - gain) + shift).inverse(), SIDE, SIDE)


def filmed(pictures: Iterable[Image], rate: float, random: Random) -> list[Image]:
    """Through a camera of some size that may shake, drift in exposure, blur, add noise, and compress."""
    frames = list(pictures)
    shake = random.uniform(0.5, 5) * (random.random() < 0.5)
    x, y, roll, zoom, light = (wander(len(frames), rate, random) for _ in range(5))
    softness, noise, drift = random.uniform(0.3, 1.3), random.uniform(0, 7), random.uniform(0, 0.06)
    side = 16 * int(random.integers(SIDE // 28, SIDE // 16 + 1))
    grain = (random.standard_normal((2 * side, side, 3), np.float32) * noise).astype(np.int16)
    for index, frame in enumerate(frames):
        if shake:
            gain = np.exp(complex(zoom[index], roll[index]) * shake / 400)
            frame = moved(frame, gain, complex(x[index], y[index]) * shake)
        frame = cv2.convertScaleAbs(cv2.GaussianBlur(frame, (0, 0), softness), alpha=1 + drift * light[index])
        start = random.integers(side)
        frames[index] = cv2.add(cv2.resize(frame, (side, side)), grain[start : start + side], dtype=cv2.CV_8U)
    return _as_mpeg(frames, rate) if random.random() < 0.5 else _as_jpeg(frames, int(random.integers(45, 95)))


def _as_jpeg(frames: list[Image], quality: int) -> list[Image]:
    packed = (cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for frame in frames)
    return [np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)) for data in packed]


def _as_mpeg(frames: list[Image], rate: float) -> list[Image]:
    with tempfile.TemporaryDirectory() as folder:
        writer = cv2.VideoWriter(f"{folder}/clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), rate, frames[0].shape[:2])
        for frame in frames:
            writer.write(frame)
        writer.release()
        return frames_of(Path(folder, "clip.mp4"))


def frames_of(path: Path) -> list[Image]:
    return [frame.image for frame in Recording(path).frames()]
