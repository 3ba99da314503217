"""Each kind of camera, and each way in which it fails."""

import errno
import os
import re
import sys
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from edgeverify.base.errors import CameraError
from edgeverify.base.names import without_secrets
from edgeverify.capture import usb
from edgeverify.capture.camera import Camera
from edgeverify.capture.photos import read_photo
from edgeverify.testing.stream import MjpegCamera
from scenes import ANA, STRANGER, face, head_turn, save, scene, video, wall

OWNER, OTHER = scene(face(ANA)), scene(face(STRANGER))


@pytest.fixture
def check(cli, home):
    return lambda device, *more: cli("check", "ana", "--device", device, "--liveness", "off", "--json", *more)


@pytest.fixture
def ribbon(tmp_path, monkeypatch):
    """Puts a stand-in for rpicam-vid on the path, which shows a picture this many times and then hangs."""

    def install(picture, frames=10_000):
        luma, red, blue = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
        planes = luma.tobytes() + blue[::2, ::2].tobytes() + red[::2, ::2].tobytes()
        (tmp_path / "frame.yuv").write_bytes(planes)
        (tmp_path / "rpicam-vid").write_text(
            f"#!{sys.executable}\nimport os, sys, time\nassert 'yuv420' in sys.argv\n"
            f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\n"
            f"frame = open({str(tmp_path / 'frame.yuv')!r}, 'rb').read()\n"
            f"for _ in range({frames}):\n sys.stdout.buffer.write(frame); sys.stdout.flush(); time.sleep(0.03)\n"
            "time.sleep(60)\n"
        )
        (tmp_path / "rpicam-vid").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return install


def first_frame(spec):
    with Camera(spec) as camera, closing(camera.frames(time.monotonic() + 20)) as frames:
        return next(frames).image


def test_one_picture_is_the_same_through_every_source(tmp_path, ribbon):
    picture = (OWNER * (0.4, 0.8, 1.0)).astype(np.uint8)
    picture[:40], picture[-40:] = 4, 250
    ribbon(picture)
    with MjpegCamera(picture) as stream:
        sources = [stream.url, "pi", str(video(tmp_path / "a.mp4", [picture] * 9))]
        seen = [*map(first_frame, sources), read_photo(save(tmp_path / "a.jpg", picture))[0]]
    assert [cv2.absdiff(image, picture).mean() for image in seen] == pytest.approx([0] * 4, abs=3)


def test_enrol_and_check_through_a_stream(cli, home):
    with MjpegCamera(*head_turn(face(STRANGER), 90)) as stream:
        enrolled = cli("enroll", "cy", "--camera", "--device", stream.url)
        assert enrolled.code == 0 and "turn your head" in enrolled.err
        stream.show(*head_turn(face(STRANGER), 90))
        assert cli("check", "--device", stream.url, "--json").json["liveness"] == "passed"
        stream.show(OTHER)
        still = cli("check", "cy", "--device", stream.url, "--timeout", 3, "--json")
    assert still.code == 1 and "turn your head" in still.json["reason"]


def test_a_video_plays_as_a_camera_and_can_be_rotated(check, tmp_path):
    clip = video(tmp_path / "sideways.mp4", [np.rot90(OWNER).copy()] * 30)
    assert check(clip, "--rotation", 90).code == 0
    assert check(video(tmp_path / "empty.mp4", [wall()] * 9)).code == 3


@pytest.mark.parametrize("fault", ["never yields", "stalls", "is unplugged"])
def test_a_failing_camera_is_an_error_and_no_failure_and_the_next_attempt_works(check, home, fault):
    before = (home / "lockouts").read_bytes()
    with MjpegCamera(*[wall()] * (fault != "never yields")) as stream:
        timer = threading.Timer(1, stream.unplug if fault == "is unplugged" else stream.show)
        timer.start()
        ran = check(stream.url, "--timeout", 3)
        timer.join()
        assert (
            ran.code == 6
            and without_secrets(stream.url) in ran.json["reason"]
            and ran.json["latency_ms"]["total"] < 6000
        )
        assert (home / "lockouts").read_bytes() == before
        stream.show(OWNER)
        assert check(stream.url).code == 0


@pytest.mark.parametrize(("account", "secret"), [("admin:hunter2@", "?token=hunter2"), ("", "/hunter2/live")])
def test_a_streams_password_or_token_reaches_no_message_or_log(cli, check, home, account, secret):
    with MjpegCamera(OWNER) as stream:
        url = stream.url.replace("//", f"//{account}") + secret
        runs = [check(url), cli("doctor", "--device", url)]
        stream.show()
        runs += [check(url, "--timeout", 0.5), cli("enroll", "cy", "--device", url, "--timeout", 0.5)]
    assert [ran.code for ran in runs] == [0, 0, 6, 6]
    said = str(runs) + "".join(path.read_text() for path in home.glob("*.log"))
    assert re.findall(".{0,80}hunter2", said) == []


@pytest.mark.parametrize("url", ["rtsp://u:se/cr@t@cam/live", "rtsp://u:se cr#t@cam", "http://cam/a?u=x&pw=secr@t"])
def test_awkward_passwords_are_hidden(url):
    assert "cr" not in without_secrets(f"{url} gives no video")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsps://10.0.0.2:7441/Token?enableSrtp lags", "rtsps://10.0.0.2:7441 lags"),
        ("see rtsp://[fe80::1]:554/token; or not", "see rtsp://[fe80::1]:554; or not"),
        ("rtsp://cam.local, twice: rtsp://cam.local", "rtsp://cam.local, twice: rtsp://cam.local"),
        ("rtsp://admin:hunter2", "rtsp://..."),
        ("http://cam;token=hunter2", "http://..."),
        ("the relay file:/sys/class/leds/relay", "the relay file:/sys/class/leds/relay"),
    ],
)
def test_only_the_scheme_host_and_port_are_shown(text, shown):
    assert without_secrets(text) == without_secrets(shown) == shown


def test_the_pi_camera_is_found_and_its_child_is_ended(cli, check, ribbon, tmp_path, monkeypatch):
    monkeypatch.setattr("edgeverify.capture.camera.find_usb_camera", lambda: None)
    ribbon(OWNER)
    assert cli("check", "ana", "--liveness", "off").code == 0
    ribbon(wall(), frames=3)
    assert check("pi", "--timeout", 2).code == 6
    time.sleep(0.5)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_missing_busy_and_forbidden_are_three_messages(tmp_path, monkeypatch):
    (tmp_path / "video0").touch()
    monkeypatch.setattr(usb, "_gives_video", lambda _: True)
    for number, word in ((errno.ENODEV, "missing"), (errno.EBUSY, "busy"), (errno.EACCES, "forbidden")):

        def fail(*_, number=number):
            raise OSError(number, "")

        monkeypatch.setattr(usb.fcntl, "ioctl", fail)
        with pytest.raises(CameraError, match=word):
            usb.Usb(tmp_path / "video0")


def test_doctor_shows_settings_faults_and_a_snapshot(cli, home, tmp_path):
    (home / "config.toml").write_text("pulse = 2")
    clip = video(tmp_path / "turn.mp4", head_turn(face(ANA), 30) * 3)
    healthy = cli("doctor", "--device", clip, "--turn")
    assert healthy.code == 0 and "config.toml" in healthy.out and "seen, to both sides" in healthy.out
    assert cv2.imread(str(tmp_path / "doctor.jpg")).shape[1] == 640
    (home / "key").chmod(0o644)
    faulty = cli("doctor", "--device", "absent.mp4")
    assert faulty.code == 6 and "chmod go=" in faulty.out and "absent.mp4 is not a file" in faulty.out
