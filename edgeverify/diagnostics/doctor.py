"""Checking everything that a door depends on."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import EdgeVerifyError, explain
from edgeverify.base.settings import Settings
from edgeverify.bundle.archive import SHIPPED
from edgeverify.bundle.engine import Engine
from edgeverify.checking.lockout import DOOR
from edgeverify.diagnostics.audit import audit
from edgeverify.diagnostics.camera import examine_camera
from edgeverify.diagnostics.finding import Finding
from edgeverify.door.control.client import ServiceClient
from edgeverify.door.outputs.lines import gpio_chips
from edgeverify.face.advice import Hint
from edgeverify.verifier import Verifier


def examine(settings: Settings, snapshot: Path, turn: bool, hint: Hint) -> Iterator[Finding]:
    with Verifier(settings) as verifier:
        checks = {
            "store": _store(verifier),
            "bundle": _bundle(verifier),
            "strangers": audit(verifier),
            "permissions": _permissions(verifier),
            "door": _door(settings),
            "camera": examine_camera(verifier, snapshot, turn, hint),
        }
        for part, findings in checks.items():
            try:
                yield from findings
            except (EdgeVerifyError, OSError) as error:
                yield Finding("fault", part, explain(error))


def _store(verifier: Verifier) -> Iterator[Finding]:
    store = verifier.store
    if store.database.exists() and store.database.one("PRAGMA quick_check") != "ok":
        yield Finding("fault", "store", f"{store.database.path} is damaged; restore it from a backup")
    elif people := store.people():
        for person in people:
            store.templates(person.name)
            store.samples(person.name)
        yield Finding("ok", "store", f"{len(people)} enrolled, and the key opens every template and sample")
    else:
        yield Finding("warn", "store", "nobody is enrolled; run: edgeverify enroll")
    if store.database.exists():
        if (free := shutil.disk_usage(store.home).free >> 20) < 50:
            yield Finding("warn", "store", f"only {free} MB are free on its disk; free some space")
        if held := [person.name for person in store.people(held=True)]:
            yield Finding("warn", "store", f"held, and can't enter: {', '.join(held)}; see: edgeverify list")
        if wait := verifier.lockouts.wait([DOOR]):
            yield Finding("warn", "store", f"the door is locked out for {wait} s; run: edgeverify unlock")


def _bundle(verifier: Verifier) -> Iterator[Finding]:
    if (bundle := verifier.store.bundle()) is None:
        yield Finding("warn", "bundle", "none is installed; run: edgeverify bundle install neural")
        return
    Engine(bundle).self_test()
    advice = "; for fewer false rejections, install neural" if bundle.name == "classic" else ""
    yield Finding("ok", "bundle", f"{bundle.name} reproduces its reference outputs{advice}")
    if "doors" not in bundle.manifest.recipe:
        fix = f"run: edgeverify bundle install {bundle.name}" if bundle.name in SHIPPED else "export it again"
        yield Finding("warn", "bundle", f"it was not calibrated for children, or for a lens that all share; {fix}")


def _permissions(verifier: Verifier) -> Iterator[Finding]:
    home, key = verifier.store.home, verifier.store.key_file
    if not verifier.store.database.exists():
        return
    paths = {home, key, *home.iterdir()} - {home / "config.toml"}
    if loose := sorted(str(path) for path in paths if path.exists() and path.stat().st_mode & 0o077):
        yield Finding("fault", "permissions", f"others can read the store; run: chmod go= {' '.join(loose)}")
    elif foreign := [path for path in paths if path.exists() and path.stat().st_uid != home.stat().st_uid]:
        yield Finding("fault", "permissions", f"{foreign[0]} has another owner than the store; chown it")
    elif not os.access(home, os.W_OK):
        yield Finding("fault", "permissions", f"{home} can't be written; check that its disk is not read-only")
    else:
        yield Finding("ok", "permissions", "only the store's owner can read it")


def _door(settings: Settings) -> Iterator[Finding]:
    if settings.liveness is LivenessMode.OFF:
        yield Finding("warn", "door", 'liveness is off, so a printed photo is accepted; set liveness = "turn"')
    for command in filter(None, (settings.on_accept, settings.on_reject)):
        if not shutil.which(command[0]):
            yield Finding("fault", "door", f"{command[0]} is not a program; give its full path in config.toml")
    reader = (settings.reader or "").partition("@")[0]
    if "/" in reader and not os.access(reader, os.R_OK):
        yield Finding("fault", "door", f"the reader {reader} is missing or forbidden; check its cable and its group")
    if (
        settings.relay
        and not settings.relay.startswith("file:")
        and not any(os.access(c, os.W_OK) for c in gpio_chips())
    ):
        yield Finding("fault", "door", "no GPIO chip can be used for the relay; add the user to the group gpio")
    if service := ServiceClient.running(replace(settings, sources={})):
        yield Finding("ok", "door", "the service is running")
        yield from (Finding("fault", "door", fault) for fault in service.status["faults"].values())
    elif settings.relay or settings.reader:
        yield Finding("warn", "door", "the service is not running; run: sudo systemctl start edgeverify")
