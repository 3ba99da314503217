"""The store is private, loses nothing, and keeps nothing of someone who was removed."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeverify import Verifier
from edgeverify.base.errors import StoreError
from edgeverify.base.names import name_key
from edgeverify.store.people import Store
from edgeverify.testing.door import COMMAND
from scenes import ANA, BEN, FIXTURES, STRANGER, orl, photos

KILLED_AT_STATEMENT = """
import itertools, os, sys
from edgeverify.cli import run
from edgeverify.store.database import Database
real, count = Database.run, itertools.count()
def dying(self, statement, *values):
    rows = real(self, statement, *values)
    if not statement.startswith(("SELECT", "PRAGMA")) and next(count) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
    return rows
Database.run = dying
sys.exit(run(sys.argv[2:]))
"""
CHANGES = {
    "enroll": ["enroll", "ana", str(orl(STRANGER)), "--replace"],
    "remove": ["remove", "ana"],
    "install": ["bundle", "install", "tiny.evb"],
}


def contents(home):
    with Store(home) as store:
        assert store.database.one("PRAGMA integrity_check") == "ok"
        return store.bundle_digest(), store.templates(), [store.samples(each.name) for each in store.people()]


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_after_any_statement_leaves_the_old_state_or_the_new(home, tiny, tmp_path, change):
    old, states = contents(home), []
    for point in range(40):
        copy = shutil.copytree(home, tmp_path / str(point))
        command = [sys.executable, "-c", KILLED_AT_STATEMENT, str(point), *CHANGES[change], "--home", copy]
        code = subprocess.run(command, capture_output=True).returncode
        states.append(contents(copy))
        if code == 0:
            break
        assert code == -9
    assert len(states) > 3 and states[-1] != old
    assert states == [old] * (len(states) - 2) + [states[-1]] * 2


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("room", [0, 9_000, 200_000])
def test_a_full_disk_leaves_the_old_state(home, tiny, change, room):
    old = contents(home)
    ran = subprocess.run(
        [*COMMAND, *CHANGES[change]],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 6 and "disk" in ran.stderr and len(ran.stderr.splitlines()) == 1
    assert contents(home) == old


def test_a_read_only_store_still_checks_and_refuses_changes(verifier):
    verifier.store.database.run("PRAGMA query_only = ON")
    assert verifier.check("ana", orl(ANA, 6)).accepted
    with pytest.raises(StoreError, match="read-only"):
        verifier.store.remove("ana")


def test_several_processes_start_one_store_together(empty_home, names):
    people = ["s10", "s11", "s16", "s18"]
    children = [subprocess.Popen([*COMMAND, "enroll", person, *photos(person, 2)]) for person in people]
    assert [child.wait() for child in children] == [0] * 4
    assert names() == people


@pytest.mark.parametrize("umask", [0, 0o277])
def test_files_are_private_under_any_umask(cli, empty_home, umask):
    before = os.umask(umask)
    try:
        cli("enroll", "ana", *photos(ANA))
        cli("check", "ana", orl(ANA, 6))
    finally:
        os.umask(before)
    assert empty_home.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in empty_home.iterdir()} == {0o600}


def test_faces_are_encrypted_and_gone_after_remove(cli, home):
    def everything():
        return b"".join(path.read_bytes() for path in home.iterdir())

    with Store(home) as store:
        plain = [*store.samples("ana"), store.templates("ana")["ana"]]
        rows = store.database.run(
            "SELECT sealed FROM samples WHERE person = 'ana' UNION SELECT template FROM people WHERE key = 'ana'"
        )
    pieces = [sealed[start : start + 16] for (sealed,) in rows for start in range(0, len(sealed) - 16, 300)]
    assert not any(data[700:732] in everything() for data in plain)
    assert sum(piece in everything() for piece in pieces) > len(pieces) * 0.9
    assert cli("remove", "ana").code == 0
    left = everything()
    assert not any(piece in left for piece in pieces)
    assert [cli("check", "ana", orl(ANA)).code, cli("check", "ben", orl(BEN)).code] == [5, 0]


def test_a_cards_number_is_nowhere_in_the_clear(cli, home):
    for command in (["add", "ana", "0004518233"], ["add", "ben", "0004518234"], ["remove", "0004518234"]):
        assert cli("card", *command).code == 0
    assert not any(b"451823" in path.read_bytes() for path in home.iterdir())


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("store.sqlite", b""),
        ("store.sqlite", b"junk" * 2000),
        ("store.sqlite", None),
        ("key", None),
        ("key", bytes(32)),
    ],
    ids=["emptied", "overwritten", "deleted", "no key", "another key"],
)
def test_damage_is_named_and_never_papered_over(cli, home, file, data):
    (home / file).unlink() if data is None else (home / file).write_bytes(data)
    for command in (["check", "ana", orl(ANA)], ["enroll", "cy", orl(STRANGER)], ["list"]):
        assert cli(*command).refused(6, file)
    assert not (home / file).exists() if data is None else (home / file).read_bytes() == data


def test_a_template_moved_to_another_name_does_not_open(cli, home):
    with closing(sqlite3.connect(home / "store.sqlite")) as database, database:
        database.execute("UPDATE people SET template = (SELECT template FROM people WHERE key = 'ben')")
    assert cli("check", "ana", orl(BEN)).refused(6, "damaged", "--replace")
    assert cli("enroll", "ana", orl(ANA), "--replace").code == 0


def test_a_store_of_a_newer_format_is_left_alone(cli, home):
    with closing(sqlite3.connect(home / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    assert cli("list").refused(6, "newer format")


def test_the_key_can_live_elsewhere(cli, empty_home, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEVERIFY_KEY_FILE", str(tmp_path / "stick.key"))
    cli("enroll", "ana", *photos(ANA))
    assert cli("check", "ana", orl(ANA, 6)).code == 0
    assert (tmp_path / "stick.key").exists() and not (empty_home / "key").exists()


@given(st.lists(st.tuples(st.sampled_from(["a", "A", "é", "e\u0301", "b'"]), st.none() | st.binary(min_size=1))))
def test_the_store_behaves_like_a_dictionary(tmp_path_factory, steps):
    expected = {}
    with Store(tmp_path_factory.mktemp("store")) as store:
        for name, value in steps[:12]:
            if value:
                store.enrol(name, value, [value * 2])
                expected[name_key(name)] = value, [value * 2]
            elif expected.pop(name_key(name), None):
                store.remove(name)
        assert {name_key(n): (t, store.samples(n)) for n, t in store.templates().items()} == expected


def test_a_log_that_cannot_be_written_is_reported_and_keeps_nobody_out(cli, home):
    (home / "accepts.log").mkdir()
    ran = cli("check", "ana", orl(ANA, 6))
    assert ran.code == 0 and "not logged" in ran.err


def test_a_torn_line_spoils_no_other(cli, home):
    (home / "accepts.log").write_bytes(b'{"time":"20')
    cli("check", "ana", orl(ANA, 6))
    assert cli("log", "--json").json["name"] == "ana"


def test_a_store_of_format_1_opens_whole(cli, empty_home):
    shutil.copytree(FIXTURES / "format-1-store", empty_home)
    assert [(p["name"], p["samples"], p["cards"]) for p in cli("list", "--json").lines] == [("drawn", 1, 1)]
    assert cli("log", "--json").json["outcome"] == "accept"
    with Verifier(empty_home) as verifier:
        assert verifier.store.cards.holder("0042") == "drawn" and verifier.store.removed("gone")
        assert verifier.lockouts.wait(["door"]) == 0
        assert verifier.check("drawn", FIXTURES / "drawn.png").accepted
    assert "rebuilt 1 template" in cli("bundle", "install", "classic").out
    assert cli("check", "drawn", FIXTURES / "drawn.png").code == 0


def test_a_folder_that_has_other_uses_is_not_made_a_store(cli, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    shared.chmod(0o755)
    (shared / "config.toml").write_text("fmr = 1e-3")
    (shared / "minutes.txt").write_text("for everyone")
    assert cli("enroll", "ana", orl(ANA), "--home", shared).refused(6, "minutes.txt", "empty folder")
    assert shared.stat().st_mode & 0o777 == 0o755 and len(list(shared.iterdir())) == 2
    (shared / "minutes.txt").unlink()
    assert cli("enroll", "ana", orl(ANA), "--home", shared).code == 0
