"""Failures are counted however an attempt ends, and lock out only whom they should."""

import errno
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeverify import Verifier
from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import CameraError
from edgeverify.checking.attempt import Policy
from edgeverify.checking.lockout import DOOR
from edgeverify.store.lockouts import Lockouts
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify.testing.stream import MjpegCamera
from scenes import ANA, BEN, STRANGER, face, orl, scene, video, wall


class Clock:
    boot, uptime = "first", 1000.0

    def __call__(self):
        return self.boot, self.uptime


@pytest.fixture
def clock():
    return Clock()


def fail(lockouts, *names):
    with lockouts.counters() as counters:
        for name in names:
            counters.add(name)


@pytest.fixture
def lockouts(tmp_path, clock):
    lockouts = Lockouts(tmp_path, clock)
    lockouts.prepare()
    for _ in range(4):
        fail(lockouts, DOOR)
    return lockouts


def test_the_wait_doubles_to_a_quarter_of_an_hour_and_is_forgotten_after_one(lockouts, clock):
    waits = [lockouts.wait([DOOR])]
    for _ in range(7):
        clock.uptime += waits[-1]
        assert lockouts.wait([DOOR]) == 0
        fail(lockouts, DOOR)
        waits.append(lockouts.wait([DOOR]))
    assert waits == [0, 30, 60, 120, 240, 480, 900, 900]
    clock.uptime += 3600
    fail(lockouts, DOOR)
    assert lockouts.wait([DOOR]) == 0


def test_a_wait_survives_a_reboot(lockouts, clock, tmp_path):
    fail(lockouts, DOOR)
    clock.boot, clock.uptime = "second", 10
    assert Lockouts(tmp_path, clock).wait([DOOR]) == 20


def test_a_wait_that_has_run_out_does_not_come_back_with_a_reboot(lockouts, clock, tmp_path):
    fail(lockouts, DOOR)
    clock.uptime += 31
    assert lockouts.wait([DOOR]) == 0
    clock.boot, clock.uptime = "second", 10
    assert Lockouts(tmp_path, clock).wait([DOOR]) == 0
    fail(lockouts, DOOR)
    assert lockouts.wait([DOOR]) == 60


@pytest.mark.parametrize("jump", [-1e9, 1e9])
def test_setting_the_wall_clock_changes_no_wait(tmp_path, monkeypatch, jump):
    lockouts, time_of_day, any_clock = Lockouts(tmp_path), time.time, time.clock_gettime
    fail(lockouts, *[DOOR] * 5)
    monkeypatch.setattr(time, "time", lambda: time_of_day() + jump)
    monkeypatch.setattr(time, "clock_gettime", lambda which: any_clock(which) + (which == time.CLOCK_REALTIME) * jump)
    assert 20 < lockouts.wait([DOOR]) <= 31


def test_counting_needs_no_new_space_and_goes_on_without_a_disk(lockouts, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = lockouts.path.stat()
    fail(lockouts, *(f"recorded {number:016}" for number in range(500)), *[DOOR] * 5)
    assert (lockouts.path.stat().st_size, lockouts.path.stat().st_ino) == (before.st_size, before.st_ino)
    monkeypatch.setattr("edgeverify.store.lockouts.open_private", full)
    fail(lockouts, DOOR)
    assert lockouts.wait([DOOR]) == 60


def test_a_torn_write_loses_only_itself(lockouts):
    fail(lockouts, DOOR)
    fail(lockouts, DOOR)
    with lockouts.path.open("r+b") as file:
        file.write(b"torn")
    assert lockouts.wait([DOOR]) == 30


def show(verifier, name, person):
    return verifier.check_camera(name, ScriptedCamera([scene(face(person)) if person else wall()] * 30))


def test_cycling_through_names_locks_the_door_until_unlock(verifier, cli, home):
    assert {show(verifier, name, STRANGER).outcome for name in ("ana", "ben", None, "ana", "ben")} == {"reject"}
    with Verifier(home, liveness="off") as restarted:
        decision = show(restarted, "ana", ANA)
    assert decision.outcome == "locked" and 25 < decision.retry_after <= 30 and "try again in" in decision.reason
    assert cli("check", "ana", orl(ANA)).code == 0
    assert cli("unlock", "ana").code == 0 and show(verifier, "ana", ANA).accepted


@pytest.mark.parametrize("claim", ["ana", None])
def test_failures_under_one_name_never_lock_out_another(verifier, clock, monkeypatch, claim):
    monkeypatch.setattr(verifier.lockouts, "_clock", clock)
    for _ in range(8):
        clock.uptime += 901
        assert show(verifier, claim, STRANGER).outcome == "reject"
    assert show(verifier, claim, ANA).outcome == "locked" and show(verifier, "ben", BEN).accepted


def test_one_name_does_not_lock_the_door_by_entering_in_between(verifier):
    walk_up = Policy(fmr=1e-4, liveness=LivenessMode.OFF, walk_up=True)
    for _ in range(3):
        assert [show(verifier, "ana", STRANGER).outcome for _ in range(2)] == ["reject"] * 2
        assert verifier.checker.on_camera(None, ScriptedCamera([scene(face(ANA))] * 9), walk_up, 0).accepted
    assert show(verifier, "ben", BEN).accepted


def test_someone_elses_accept_does_not_clear_a_name(verifier):
    for _ in range(5):
        assert show(verifier, "ben", BEN).accepted and show(verifier, "ana", STRANGER).outcome == "reject"
    assert [show(verifier, name, ANA).outcome for name in ("ana", None)] == ["locked", "locked"]
    assert show(verifier, "ben", BEN).accepted


def test_an_empty_doorway_and_photos_are_no_failures_and_an_accept_clears(verifier):
    for _ in range(2):
        for _ in range(4):
            outcomes = show(verifier, "ana", None), verifier.check("ana", orl(BEN)), show(verifier, "ana", STRANGER)
            assert [each.outcome for each in outcomes] == ["no_face", "reject", "reject"]
        assert show(verifier, "ana", ANA).accepted


def unplugged():
    raise CameraError("the camera is gone")


@pytest.mark.parametrize(("person", "liveness"), [(STRANGER, "off"), (ANA, "turn")], ids=["a stranger", "a print"])
def test_what_was_seen_before_a_fault_is_counted_and_logged(cli, home, person, liveness):
    with Verifier(home, liveness=liveness) as verifier:
        for _ in range(5):
            with pytest.raises(CameraError):
                verifier.check_camera("ana", ScriptedCamera([scene(face(person))] * 4 + [unplugged]))
        assert show(verifier, "ana", ANA).outcome == "locked"
    first = cli("log", "--json").lines[0]
    assert (first["outcome"], first["score"] >= first["threshold"]) == ("error", person == ANA)


def test_a_fault_before_any_look_is_no_failure(verifier):
    for _ in range(6):
        with pytest.raises(CameraError):
            verifier.check_camera("ana", ScriptedCamera([scene(face(STRANGER))] * 2 + [unplugged]))
    assert show(verifier, "ana", ANA).accepted


def test_attempts_at_once_get_no_more_looks_than_attempts_in_turn(home):
    all_begun = threading.Barrier(9)

    def attempt(_):
        with Verifier(home, liveness="off") as verifier:
            return verifier.check_camera("ana", ScriptedCamera([all_begun.wait] + [scene(face(STRANGER))] * 30))

    with ThreadPoolExecutor(9) as threads:
        decisions = list(threads.map(attempt, range(9)))
    assert sorted(each.outcome for each in decisions) == ["locked"] * 4 + ["reject"] * 5
    assert all(each.score is None for each in decisions if each.outcome == "locked")


def test_a_video_file_neither_charges_nor_clears_the_doors_counters(cli, verifier, tmp_path):
    owner, other = (video(tmp_path / f"{each}.mp4", [scene(face(each))] * 8, 30) for each in (ANA, STRANGER))

    def check(device):
        return cli("check", "ana", "--device", device, "--liveness", "off").code

    assert [check(other) for _ in range(6)] == [1] * 5 + [4]
    with MjpegCamera(scene(face(ANA))) as camera:
        assert check(camera.url) == 0
    cli("unlock", "ana")
    for _ in range(4):
        show(verifier, "ana", STRANGER)
    assert check(owner) == 0
    assert [show(verifier, "ana", person).outcome for person in (STRANGER, ANA)] == ["reject", "locked"]
