import errno
import os

import pytest

from edgeverify import Verifier
from edgeverify.store.lockouts import DOOR, Lockouts
from edgeverify.testing.scripted import ScriptedCamera
from scenes import ANA, BEN, STRANGER, face, orl, scene, wall


class Clock:
    boot, uptime = "first", 1000.0

    def __call__(self):
        return self.boot, self.uptime


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def lockouts(tmp_path, clock):
    lockouts = Lockouts(tmp_path, clock)
    lockouts.prepare()
    for _ in range(4):
        lockouts.fail([DOOR])
    return lockouts


def test_the_wait_doubles_to_a_quarter_of_an_hour_and_is_forgotten_after_one(lockouts, clock):
    waits = [lockouts.wait([DOOR])]
    for _ in range(7):
        clock.uptime += waits[-1]
        assert lockouts.wait([DOOR]) == 0
        lockouts.fail([DOOR])
        waits.append(lockouts.wait([DOOR]))
    assert waits == [0, 30, 60, 120, 240, 480, 900, 900]
    clock.uptime += 3600
    lockouts.fail([DOOR])
    assert lockouts.wait([DOOR]) == 0


def test_it_survives_a_reboot_and_a_wall_clock_that_jumps(lockouts, clock, tmp_path, monkeypatch):
    lockouts.fail([DOOR])
    monkeypatch.setattr("time.time", lambda: 4e9)
    clock.boot, clock.uptime = "second", 10
    assert Lockouts(tmp_path, clock).wait([DOOR]) == 20


def test_counting_needs_no_new_space_and_goes_on_without_a_disk(lockouts, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = lockouts.path.stat()
    lockouts.fail([f"name {number}" for number in range(500)] + [DOOR])
    assert (lockouts.path.stat().st_size, lockouts.path.stat().st_ino) == (before.st_size, before.st_ino)
    monkeypatch.setattr("edgeverify.store.lockouts.open_private", full)
    lockouts.fail([DOOR])
    assert lockouts.wait([DOOR]) == 60


def test_a_torn_write_loses_only_itself(lockouts):
    lockouts.fail([DOOR])
    lockouts.fail([DOOR])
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
