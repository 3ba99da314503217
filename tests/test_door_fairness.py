"""Nobody tries for ever, and nothing and nobody else keeps a member waiting at the door."""

import json
import os
import resource
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from edgeverify.checking.lockout import WALK_UP
from edgeverify.store.lockouts import Lockouts
from edgeverify.testing.door import COMMAND
from scenes import ANA, BEN, STRANGER, face, head_turn, scene, wall
from waiting import wait_until

OWNER, OTHER = scene(face(ANA)), scene(face(STRANGER))


def tap(door, card):
    door.process.stdin.write(card.encode() + b"\n")
    door.process.stdin.flush()


@contextmanager
def connected(home, **request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(os.path.relpath(home / "door.sock"))
        connection.sendall(json.dumps(request).encode() + b"\n")
        yield connection


def walk_up_failures(home):
    with Lockouts(home).counters() as counters:
        return counters.failures(WALK_UP)


@pytest.mark.parametrize(("shown", "name"), [(OTHER, None), (OWNER, "ana")], ids=["a stranger", "a print"])
def test_walking_away_after_one_look_is_a_refusal(cli, serve, camera, home, tmp_path, shown, name):
    camera.show(wall())
    with serve("--walk-up", liveness="turn", on_reject=["touch", str(tmp_path / "refused")]) as door:
        camera.show(shown)
        door.wait_for("attempt")
        time.sleep(0.6)
        camera.show(wall())
        result = door.wait_for("result")
        assert (result["outcome"], result["name"], result["score"] is None) == ("reject", name, False)
        wait_until((tmp_path / "refused").exists)
    assert walk_up_failures(home) == 1 and cli("log", "--json").json["score"] == result["score"]


def test_walk_up_opens_for_a_turn_with_the_default_liveness(serve, camera, home, pin):
    camera.show(wall())
    with serve("--walk-up", liveness="turn", timeout=15) as door:
        camera.show(OWNER)
        door.wait_for("attempt")
        assert "1" not in pin()
        camera.show(*head_turn(face(ANA), 90))
        result = door.wait_for("result")
    assert (result["outcome"], result["liveness"], walk_up_failures(home)) == ("accept", "passed", 0) and "1" in pin()


def test_a_card_that_cuts_a_walk_up_short_spares_nobody_but_its_own_live_holder(serve, camera, home):
    def walk_up_and_tap(card):
        camera.show(wall())
        time.sleep(1.5)
        camera.show(OWNER)
        while not door.wait_for("hint")["hint"].startswith("turn"):
            pass
        tap(door, card)
        cut_short = door.wait_for("result")
        camera.show(*head_turn(face(ANA), 90))
        return cut_short["name"], door.wait_for("result")["outcome"]

    camera.show(wall())
    with serve("--walk-up", liveness="turn", timeout=15) as door:
        assert walk_up_and_tap("0042") == ("ana", "accept")
        wait_until(lambda: walk_up_failures(home) == 0)
        assert walk_up_and_tap("9999") == ("ana", "unknown_person") and walk_up_failures(home) == 1


def test_a_found_card_locks_out_only_its_holder(cli, serve, camera):
    cli("card", "add", "ben", "0043")
    camera.show(OTHER)
    with serve() as door:
        assert [door.ask("open", card="0042")["outcome"] for _ in range(6)] == ["reject"] * 5 + ["locked"]
        camera.show(scene(face(BEN)))
        time.sleep(0.3)
        assert door.present("0043")["outcome"] == "accept"


def test_impatient_taps_are_one_visit(cli, serve, camera, home):
    with serve(liveness="turn", timeout=7) as door, ExitStack() as others:
        for _ in range(5):
            tap(door, "0042")
            joined = others.enter_context(connected(home, request="open", card="0042"))
            time.sleep(1.1)
        assert door.wait_for("result")["liveness"] == "failed"
        assert json.loads(joined.makefile().readlines()[-1])["liveness"] == "failed"
        time.sleep(1)
        assert door.events.empty()
        camera.show(*head_turn(face(ANA), 90))
        assert door.present("0042")["outcome"] == "accept"
    assert [entry["outcome"] for entry in cli("log", "--json").lines] == ["reject", "accept"]


@pytest.mark.parametrize("busy_with", [{"request": "frames"}, {"request": "check", "name": "ana", "liveness": "turn"}])
def test_a_card_goes_before_an_enrolment_or_a_check(serve, home, busy_with):
    with serve() as door, connected(home, **busy_with, timeout=100) as other:
        other.recv(1)
        tap(door, "0042")
        patience = time.monotonic() + 20
        while other.recv(1 << 20):
            assert time.monotonic() < patience
        while (result := door.wait_for("result"))["trigger"] != "card":
            assert result["outcome"] == "error"
        assert result["outcome"] == "accept"


def test_a_card_that_had_to_wait_gets_all_its_time(cli, serve, camera):
    cli("card", "add", "ben", "0043")
    camera.show(wall())
    with serve(timeout=2) as door:
        tap(door, "0043")
        tap(door, "0042")
        assert door.wait_for("result")["outcome"] == "no_face"
        time.sleep(0.5)
        camera.show(OWNER)
        assert door.wait_for("result")["outcome"] == "accept"


def test_a_check_whose_caller_has_gone_ends(serve, home):
    with serve() as door:
        with connected(home, request="check", name="ana", liveness="turn", timeout=100):
            door.wait_for("hint")
        assert "has gone" in door.wait_for("result", seconds=10)["reason"]


def test_events_and_warnings_that_nobody_reads_neither_stop_the_door_nor_its_exit(cli, home, camera):
    (home / "others.log").mkdir()  # So that each attempt also gives a warning.
    (home / "config.toml").write_text("liveness = 'off'")

    def outcome(**request):
        with connected(home, request="open", **request) as connection:
            return json.loads(connection.makefile().readlines()[-1])["outcome"]

    with subprocess.Popen(
        [*COMMAND, "serve", "--device", camera.url], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            assert {outcome(card="9999") for _ in range(900)} == {"unknown_person"}
            assert outcome(name="ana") == "accept"
            child.terminate()
            assert child.wait(10) == 0
        finally:
            child.kill()


def test_the_socket_outlives_running_out_of_descriptors(serve, home):
    with serve() as door:
        pid = door.process.pid
        limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limit[1]))
        with connected(home, request="status"), connected(home, request="status"):
            time.sleep(0.5)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limit)
        assert door.ask("open", name="ana")["outcome"] == "accept"


def test_the_service_writes_down_that_a_wait_has_run_out(serve, home):
    boot, now = Lockouts(home)._clock()
    with Lockouts(home, lambda: (boot, now - 29)).counters() as counters:
        counters.add(WALK_UP, 5)
    with serve():
        time.sleep(1)
    assert Lockouts(home, lambda: ("the next boot", 1)).wait([WALK_UP]) == 0
