"""Exposing for the face."""

import struct
import sys

import cv2
import pytest

from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture import usb
from edgeverify.capture.exposure import STEPS, Exposure, Metering
from scenes import ANA, backlit, face, scene


def metered(exposure, metering, start, seconds):
    for tick in range(round(10 * seconds)):
        exposure.meter(start + tick / 10, metering)
    return exposure.step(start + seconds)


def test_exposure_goes_a_step_at_a_time_and_stays_while_it_is_right():
    exposure = Exposure()
    assert metered(exposure, Metering.TOO_DARK, 0, 1.5) == 1
    assert metered(exposure, Metering.TOO_DARK, 1.5, 10) == metered(exposure, Metering.RIGHT, 11.5, 60) == STEPS
    assert metered(exposure, Metering.TOO_BRIGHT, 71.5, 10) == 0


def test_a_dark_frame_now_and_then_changes_nothing():
    exposure = Exposure()
    for tick in range(100):
        exposure.meter(tick / 10, Metering.RIGHT if tick % 2 else Metering.TOO_DARK)
    exposure.meter(20, Metering.TOO_DARK)
    assert exposure.step(20) == 0


def test_the_next_visitor_does_not_inherit_it():
    exposure = Exposure()
    assert metered(exposure, Metering.TOO_DARK, 0, 1) == 1 and exposure.step(60) == 0
    assert metered(exposure, Metering.RIGHT, 60, 1) == 0


@pytest.fixture
def doorway(tmp_path, monkeypatch):
    """A stand-in for rpicam-vid, which shows ana as a silhouette unless its exposure is raised."""
    picture = scene(face(ANA))
    where = Engine(classic_bundle()).locator.main_face(picture)
    for name, gain in (("dark", 1 / 30), ("raised", 0.7)):
        luma = cv2.cvtColor(backlit(picture, where, gain), cv2.COLOR_BGR2GRAY).tobytes()
        (tmp_path / f"{name}.yuv").write_bytes(luma + b"\x80" * (len(luma) // 2))
    (tmp_path / "rpicam-vid").write_text(
        f"#!{sys.executable}\nimport sys, time\n"
        "name = 'raised' if float(sys.argv[sys.argv.index('--ev') + 1]) > 0 else 'dark'\n"
        f"frame = open({str(tmp_path)!r} + f'/{{name}}.yuv', 'rb').read()\n"
        "for _ in range(2000):\n sys.stdout.buffer.write(frame); sys.stdout.flush(); time.sleep(0.03)\n"
    )
    (tmp_path / "rpicam-vid").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_a_pi_camera_is_raised_within_one_attempt(cli, home, doorway):
    ran = cli("check", "ana", "--device", "pi", "--liveness", "off")
    assert ran.code == 0 and "light from behind" in ran.err


def test_and_for_an_enrolment_through_the_service(cli, doorway, serve):
    with serve(device="pi"):
        assert cli("enroll", "ana", "--replace", "--camera", "--timeout", 5).code == 0


@pytest.mark.parametrize(("most", "expected"), [(None, []), (1, [1, 1, 0]), (10, [5, 10, 0])])
def test_a_usb_camera_gets_backlight_compensation_and_is_left_as_it_was(monkeypatch, tmp_path, most, expected):
    values = []

    class Capture:
        def __init__(self, *_): ...
        def isOpened(self):
            return True

        def get(self, _):
            return 0.0

        def set(self, key, value):
            values.extend([value] * (key == cv2.CAP_PROP_BACKLIGHT))

        def release(self): ...

    def ioctl(_, request, query):
        assert (request, query[:4], len(query)) == (0xC0445624, struct.pack("I", 0x98091C), 68)
        if most is None:
            raise OSError(22, "no such control")
        return struct.pack("II32s4iI8x", 0x98091C, 1, b"Backlight Compensation", 0, most, 1, 0, 0)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(usb, "_diagnose", lambda _: None)
    monkeypatch.setattr(usb.fcntl, "ioctl", ioctl)
    (tmp_path / "video0").touch()
    camera = usb.Usb(tmp_path / "video0")
    for step in (0, 1, 1, 2):
        camera.expose(step)
    camera.close()
    assert values == expected
