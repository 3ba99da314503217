"""The resident service, as a child process with a stream for a camera and a file for a relay."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgeverify.checking.lockout import WALK_UP
from edgeverify.door.control.protocol import MAX_REQUEST_BYTES
from edgeverify.store.lockouts import Lockouts
from edgeverify.testing.door import COMMAND
from scenes import ANA, BEN, STRANGER, face, head_turn, orl, scene, wall
from waiting import wait_until

OWNER, OTHER = scene(face(ANA)), scene(face(STRANGER))


def show(camera, *pictures):
    camera.show(*pictures)
    time.sleep(0.4)


@pytest.mark.parametrize(("active_low", "levels"), [(False, "0100"), (True, "1011")])
def test_only_an_accept_pulses_the_relay(serve, pin, active_low, levels):
    with serve(relay_active_low=active_low) as door:
        assert door.present("9999")["outcome"] == "unknown_person"
        assert door.ask("open", name="ben")["outcome"] == "reject"
        assert pin() == levels[0]
        assert door.present("0042")["outcome"] == "accept"
    assert pin() == levels


def test_after_a_crash_in_mid_pulse_relay_off_switches_it_off(cli, serve, pin):
    with serve(pulse=30) as door:
        door.present("0042")
        door.process.kill()
    assert pin() == "01" and cli("relay-off").code == 0 and pin().endswith("0")
    with serve() as door:
        assert door.ask("status")["faults"] == {}


def test_a_check_drives_nothing_and_a_door_request_sets_nothing(cli, serve, pin, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEVERIFY_LIVENESS", "off")
    with serve(liveness="turn", timeout=1.5, on_accept=["touch", str(tmp_path / "ran")]) as door:
        assert cli("check", "ana", "--camera", "--liveness", "off", "--timeout", 5).code == 0
        assert cli("check", "ana", orl(ANA)).code == 0
        for setting in ({"liveness": "off"}, {"fmr": 0.01}, {"device": "a.mp4"}):
            assert door.ask("open", name="ana", **setting)["outcome"] == "error"
        assert door.ask("open", name="ana")["liveness"] == "failed"
    assert "1" not in pin() and not (tmp_path / "ran").exists()


def test_serve_says_how_to_get_the_passive_check_and_will_not_run_on_it_alone_without_it(serve, home, capfd):
    with serve(liveness="turn"):
        pass
    assert "no passive check" in (warning := capfd.readouterr().err) and "bundle install neural" in warning
    (home / "config.toml").write_text("liveness = 'passive'")
    ran = subprocess.run([*COMMAND, "serve", "--device", "absent.mp4"], capture_output=True, text=True, timeout=60)
    assert ran.returncode == 6 and "can't run" in ran.stderr and "ready" not in ran.stdout


def test_a_card_and_a_turn_open_the_door_with_hints(serve, camera, pin):
    with serve(liveness="turn", timeout=15) as door:
        camera.show(*head_turn(face(ANA), 90))
        *events, result = door.send(b'{"request": "open", "card": "0042"}\n')
    assert (result["outcome"], result["liveness"]) == ("accept", "passed") and "1" in pin()
    assert any("turn your head" in event.get("hint", "") for event in events)


def is_running(pid):
    return Path("/proc", pid).exists()


def test_a_hook_gets_text_and_a_time_limit(cli, serve, camera, tmp_path):
    name, note = "$(touch x); {reason}", tmp_path / "note"
    cli("enroll", name, orl(STRANGER))
    code = f"import os, sys, time; open({str(note)!r}, 'w').write(f'{{os.getpid()}} {{sys.argv[1]}}'); time.sleep(60)"
    with serve(on_accept=[sys.executable, "-c", code, "{name}"], hook_timeout=2) as door:
        show(camera, OTHER)
        assert door.ask("open", name=name)["outcome"] == "accept"
        wait_until(lambda: note.exists() and note.read_text())
        pid, given = note.read_text().split(" ", 1)
        wait_until(lambda: not is_running(pid))
    assert given == name and not (tmp_path / "x").exists()


def test_the_door_opens_again_while_the_last_hook_still_runs(serve, tmp_path):
    note = tmp_path / "note"
    with serve(on_accept=["sh", "-c", f"echo $$ >> {note}; exec sleep 300"], hook_timeout=300) as door:
        assert door.ask("open", name="ana")["outcome"] == "accept"
        wait_until(lambda: note.exists() and note.read_text())
        assert door.ask("open", name="ana")["outcome"] == "accept" and is_running(note.read_text().split()[0])


def test_on_reject_runs_for_each_refusal_but_not_for_an_empty_doorway(serve, camera, tmp_path):
    note = tmp_path / "note"
    with serve(on_reject=["sh", "-c", f'echo "$0 $1" >> {note}', "{outcome}", "{name}"], timeout=2.5) as door:
        assert door.ask("open", name="ana")["outcome"] == "accept"
        assert door.ask("check", name="ben")["outcome"] == door.ask("open", name="ben")["outcome"] == "reject"
        show(camera, wall())
        assert [door.present(card)["outcome"] for card in ("0042", "9999")] == ["no_face", "unknown_person"]
        wait_until(lambda: "unknown" in note.read_text())
    assert note.read_text().splitlines() == ["reject ben", "unknown_person "]


def test_commands_borrow_the_camera_and_changes_count_at_once(cli, serve, camera):
    with serve() as door:
        show(camera, *head_turn(face(STRANGER), 90))
        assert cli("enroll", "cy", "--rotation", 90).refused(2, "rotation")
        assert cli("enroll", "cy").code == 0
        assert door.ask("open", name="cy")["outcome"] == "accept"
        assert "the service is running" in cli("doctor").out
        cli("remove", "cy")
        assert door.ask("open", name="cy")["outcome"] == "unknown_person"
        show(camera, OWNER)
        cli("card", "remove", "0042")
        assert door.present("0042")["outcome"] == "unknown_person"
        assert cli("serve").refused(6, "already runs")


def test_a_client_imports_neither_numpy_nor_opencv(serve):
    code = "import sys; from edgeverify.cli import run; print(run(['check']), {'numpy', 'cv2'} & set(sys.modules))"
    with serve():
        assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("0 set()\n")


def test_a_lost_camera_is_reported_and_reopened(serve, camera):
    with serve() as door:
        door.ask("check", name="ana")
        camera.unplug()
        assert door.wait_for("fault")["part"] == "camera"
        door.wait_for("recovered")
        assert door.present("0042")["outcome"] == "accept"


def test_walk_up_starts_once_for_each_face_and_its_lock_spares_cards(serve, camera, home):
    camera.show(wall())
    with serve("--walk-up") as door:
        camera.show(scene(face(BEN)))
        result = door.wait_for("result")
        assert (result["outcome"], result["name"], result["trigger"]) == ("accept", "ben", "walk_up")
        time.sleep(2.5)
        assert door.events.empty()
        with Lockouts(home).counters() as counters:
            counters.add(WALK_UP, 5)
        camera.show(wall())
        time.sleep(1.5)
        camera.show(OWNER)
        assert door.wait_for("result")["outcome"] == "locked"
        assert door.present("0042")["outcome"] == "accept"


def test_idle_it_writes_nothing_and_feeds_the_watchdog(serve, home, tmp_path, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in home.iterdir()}

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        systemd.settimeout(20)
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        monkeypatch.setenv("WATCHDOG_USEC", "1000000")
        with serve():
            before = files()
            assert [systemd.recv(99) for _ in range(5)] == [b"READY=1", *[b"WATCHDOG=1"] * 4]
            assert files() == before and (home / "door.sock").stat().st_mode & 0o777 == 0o600


def test_faulty_requests_get_an_error_and_the_service_goes_on(serve, pin):
    lines = [b"\n", b"\xff\n", b"[]\n", b"[" * 8000 + b"\n", b"x" * (MAX_REQUEST_BYTES + 9), b'{"request": []}\n']
    lines += [b'{"request": "open", "name": null}\n', b'{"request": "open", "name": "\\ud800"}\n']
    with serve() as door:
        assert {door.send(line)[-1]["outcome"] for line in lines} == {"error"}
        assert door.ask("open", card="\ud800")["outcome"] == "unknown_person" and pin() == "0"
        assert door.present("0042")["outcome"] == "accept"
