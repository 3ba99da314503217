"""An old frame never counts, whatever held it up."""

import os
import signal
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from edgeverify.capture import camera as camera_module
from edgeverify.capture.age import Arrival, ByQueue, ByTimestamp
from edgeverify.capture.camera import Camera
from rtsp import needs_rtsp, rtsp_camera
from scenes import ANA, face, scene, wall

OWNER = scene(face(ANA))


def ages(dating, arrivals):
    return [arrival.arrived - dating.earliest(arrival) for arrival in arrivals]


def stamped(frames, connected=100):
    """The age given to each frame, from pairs of its timestamp and its arrival."""
    stamps = iter([stamp for stamp, _ in frames])
    return ages(ByTimestamp(stamps.__next__, connected), [Arrival(at, at, waited=True) for _, at in frames])


def test_a_timed_stream_is_doubted_until_what_piled_up_as_it_opened_has_been_read():
    piled_up, live = [(n / 10, 103 + n / 100) for n in range(33)], [(n / 10, 100 + n / 10) for n in range(34, 50)]
    found = stamped(piled_up + live)
    assert min(found[:33]) == np.inf and found[-1] == pytest.approx(0, abs=1e-3)


def test_a_timed_stream_that_is_read_too_slowly_from_the_start_is_never_trusted():
    assert min(stamped([(n / 10, 103 + n / 8) for n in range(100)])) == np.inf


def test_a_delay_that_only_passes_through_its_first_value_on_the_way_down_is_not_steady():
    """The reader is slow at first, and then catches up. It is as far behind as it began long before it is done."""
    delays = np.r_[np.linspace(3, 5, 10), np.linspace(5, 0.2, 241)]
    assert min(stamped([(n / 10, 100 + n / 10 + delay) for n, delay in enumerate(delays)])) == np.inf


def test_a_backlog_that_held_steady_for_a_while_is_doubted_again_once_it_shrinks():
    delays = [3] * 15 + [2.5] * 25 + [2.2, 1.9]
    found = stamped([(n, 100 + n + delay) for n, delay in zip(np.arange(42) / 3, delays, strict=True)])
    assert min(found[:6]) == np.inf and found[-3] < 0.1 and found[-2:] == [np.inf] * 2


def test_a_camera_whose_frames_come_in_jittery_bursts_is_trusted():
    chance, frames = np.random.default_rng(0), np.arange(120)
    arrivals = 100.2 + (frames // 4 * 4 + 3) / 30 + np.repeat(chance.exponential(0.03, 30).clip(0, 0.12), 4)
    dating = ByTimestamp(iter(frames / 30).__next__, connected=100)
    found = ages(dating, [Arrival(at, at, waited=n % 4 == 0) for n, at in enumerate(arrivals)])
    assert max(found[60:]) < 0.25


def test_growing_lag_is_measured_but_a_cameras_slow_clock_is_not_taken_for_it():
    live = [(n / 10, n / 10) for n in range(20)]
    assert stamped(live + [(2 + n / 10, 2 + n / 5) for n in range(21)], 0)[-1] == pytest.approx(2, abs=0.01)
    assert stamped(live + [(n * (1 - 1e-4), n) for n in range(2, 86_400, 10)], 0)[-1] < 0.01


def test_an_untimed_frame_is_as_old_as_the_last_wait_or_as_the_queue_is_deep():
    arrivals = [Arrival(n, n + 0.5, waited=n == 1) for n in range(6)]
    assert ages(ByQueue(), arrivals) == [np.inf, 0.5, 1.5, 2.5, 3.5, 4.5]
    assert ages(ByQueue(depth=2), arrivals) == [np.inf, 0.5, 1.5, 2.5, 2.5, 2.5]


def test_frames_that_a_camera_held_from_before_the_request_do_not_count(monkeypatch):
    """A driver is stuck when the request comes, and then gives what it had queued before it gives anything new."""
    unstuck, pictures = threading.Event(), iter([OWNER] * 3)

    def grab():
        unstuck.wait()
        driver.picture = next(pictures, None)
        if driver.picture is None:
            time.sleep(0.03)
            driver.picture = wall()
        return True

    def retrieve():
        time.sleep(0.05)  # Long enough for each frame to be taken, if it is offered.
        return driver.picture

    driver = SimpleNamespace(grab=grab, retrieve=retrieve, close=lambda: None, dating=ByQueue(depth=4))
    monkeypatch.setattr(camera_module, "open_driver", lambda _: driver)
    with Camera("stand-in") as camera, closing(camera.frames(time.monotonic() + 20)) as frames:
        time.sleep(0.1)
        threading.Timer(0.2, unstuck.set).start()
        assert next(frames).image is not OWNER


@pytest.fixture(params=["mjpeg", pytest.param("rtsp", marks=needs_rtsp)])
def stream(request, camera, tmp_path):
    """The URL at which `camera` can be seen."""
    if request.param == "mjpeg":
        yield camera.url
        return
    with rtsp_camera(camera, tmp_path) as url:
        yield url


@contextmanager
def throttled(pid, running, stopped):
    """Lets the process run for so many seconds in turn."""
    over = threading.Event()

    def throttle():
        while not over.wait(running):
            os.kill(pid, signal.SIGSTOP)
            over.wait(stopped)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def grainy(picture):
    """Frames that are much work to decode, as a camera's main stream is."""
    noise = np.random.default_rng(0).normal(0, 6, (4, 720, 960, 1))
    large = picture.repeat(3, axis=0).repeat(3, axis=1)[::2, ::2]
    return list((large + noise).clip(0, 255).astype(np.uint8))


@pytest.fixture
def camera(camera):
    camera.show(*grainy(OWNER))
    return camera


def test_a_service_that_cannot_keep_up_does_not_open_after_the_owner_has_left(serve, camera, stream, pin):
    with serve(device=stream, timeout=8) as door:
        assert door.ask("check", name="ana")["outcome"] == "accept"
        with throttled(door.process.pid, running=0.002, stopped=0.2):
            time.sleep(6)
        with throttled(door.process.pid, running=0.02, stopped=0.15):
            camera.show(*grainy(wall()))
            time.sleep(1.5)
            assert door.ask("open", name="ana")["outcome"] != "accept"
        camera.show(*grainy(OWNER))
        assert "1" not in pin()
        assert "accept" in (door.ask("open", name="ana")["outcome"] for _ in range(3))


@contextmanager
def slow_link(url):
    """A relay on loopback that passes data on as it comes, until its `delay` is raised."""
    host, _, path = url.partition("//")[2].partition("/")
    link = SimpleNamespace(delay=0.0)

    def carry(source, target, delayed):
        with suppress(OSError), source, target:
            while data := source.recv(4096):
                time.sleep(link.delay if delayed else 0)
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while client := server.accept()[0]:
                upstream = socket.create_connection(("127.0.0.1", int(host.partition(":")[2])))
                for ends in ((upstream, client, True), (client, upstream, False)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        link.url = f"rtsp://127.0.0.1:{server.getsockname()[1]}/{path}"
        threading.Thread(target=accept, daemon=True).start()
        yield link


@needs_rtsp
def test_a_stream_that_lags_is_a_fault_that_advises_the_sub_stream_and_is_reconnected(serve, camera, pin, tmp_path):
    with rtsp_camera(camera, tmp_path) as url, slow_link(url) as link, serve(device=link.url, timeout=8) as door:
        assert door.ask("check", name="ana")["outcome"] == "accept"
        link.delay = 0.012
        time.sleep(4)
        camera.show(*grainy(wall()))
        time.sleep(1)
        assert door.ask("open", name="ana")["outcome"] != "accept" and "1" not in pin()
        assert "sub-stream" in door.wait_for("fault")["reason"]
        link.delay = 0
        camera.show(*grainy(OWNER))
        door.wait_for("recovered")
        assert door.ask("open", name="ana")["outcome"] == "accept"
