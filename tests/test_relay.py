"""The relay ends up off, whatever else has gone wrong."""

import errno
import os
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from edgeverify import Verifier
from edgeverify.base import settings
from edgeverify.base.errors import DoorError
from edgeverify.door import assembly
from edgeverify.door.access import Access
from edgeverify.testing.door import COMMAND


@pytest.fixture
def crashed(serve, pin):
    """A service that was killed in mid-pulse, on an active-low relay."""
    with serve(pulse=30, relay_active_low=True) as door:
        door.present("0042")
        door.process.kill()
    assert pin() == "10"


@pytest.mark.parametrize("config", ["plse = 3", "relay = ", "relay = 'file:another'", ""])
def test_relay_off_needs_only_the_line_that_was_claimed(cli, home, crashed, pin, monkeypatch, config):
    (home / "config.toml").write_text(config)
    (home / "store.sqlite").write_text("damaged")
    monkeypatch.setenv("EDGEVERIFY_FMR", "mistyped")
    assert cli("relay-off").code == 0 and pin().endswith("1")


def test_relay_off_finds_the_store_in_a_mistyped_system_config(cli, home, crashed, pin, tmp_path, monkeypatch):
    (tmp_path / "system.toml").write_text(f"pulse = 3 seconds\nhome = '{home}'  # The door's.\nrelay = GPIO5\n")
    monkeypatch.setattr(settings, "SYSTEM_CONFIG", tmp_path / "system.toml")
    monkeypatch.delenv("EDGEVERIFY_HOME")
    assert cli("relay-off").code == 0 and pin().endswith("1")


def test_relay_off_works_with_its_output_closed(crashed, pin):
    assert subprocess.run([*COMMAND, "relay-off"], preexec_fn=lambda: (os.close(1), os.close(2))).returncode == 0
    assert pin() == "101"


def run_one_card(home, camera, monkeypatch, set_level):
    """Runs the service in this process until it stops, which it is told to after a result that is no accept."""
    monkeypatch.setattr(assembly, "open_line", lambda *_: SimpleNamespace(set=set_level, close=lambda: None))

    def show(event):
        if event.kind == "result" and not event.decision.accepted:
            service.stop()

    options = {"device": camera.url, "relay": "GPIO5", "pulse": 0.1, "liveness": "off"}
    with Verifier(home, **options) as verifier, assembly.assembled(verifier, show) as service:
        service.on_card("0042")
        (watchdog := threading.Timer(30, service.stop)).daemon = True
        watchdog.start()
        service.run()


def test_a_relay_that_will_not_switch_off_stops_the_service_and_is_logged(cli, home, camera, monkeypatch):
    def stuck_on(on):
        if not on:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    cli("card", "add", "ana", "0042")
    with pytest.raises(DoorError, match="could not be switched off"):
        run_one_card(home, camera, monkeypatch, stuck_on)
    assert cli("log", "--json", "--kind", "fault").json["part"] == "lock"


def test_a_match_that_was_held_up_on_its_way_to_the_relay_opens_nothing(cli, home, camera, monkeypatch):
    levels = []
    cli("card", "add", "ana", "0042")
    monkeypatch.setattr(Access, "confirm", lambda _, __, decision: time.sleep(2.1) or decision)
    run_one_card(home, camera, monkeypatch, levels.append)
    assert True not in levels and "last seen" in cli("log", "--json").json["reason"]
