"""A store of an older format is migrated whole or not at all, and only where that harms nothing."""

import fcntl
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from edgeverify.store import database, migrations
from edgeverify.store.people import Store
from edgeverify.store.tenancy import serving
from scenes import FIXTURES


def one_more_table(connection, _):
    connection.execute("CREATE TABLE later (value)")


def failing(connection, _):
    connection.execute("DELETE FROM samples")
    raise sqlite3.DatabaseError("a step failed")


@pytest.fixture
def old(empty_home, monkeypatch):
    """The store of format 1, seen by a release that has one more format than this one."""
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, one_more_table])
    return shutil.copytree(FIXTURES / "format-1-store", empty_home)


def format_on_disk(home):
    with closing(sqlite3.connect(home / "store.sqlite")) as connection:
        return migrations.format_of(connection)


def untouched(home):
    return (home / "store.sqlite").read_bytes() == (FIXTURES / "format-1-store/store.sqlite").read_bytes()


@contextmanager
def service_of_format_1(home):
    with (home / "door.lock").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def test_opening_migrates_and_loses_nothing(cli, old):
    assert cli("check", "drawn", FIXTURES / "drawn.png").code == 0
    assert format_on_disk(old) == migrations.latest_format() and cli("list", "--json").json["cards"] == 1


def test_a_migrated_store_has_the_tables_of_a_new_one(old, tmp_path):
    with Store(old) as migrated, Store(tmp_path / "new") as new:
        new.database.create()
        tables = [store.database.run("SELECT sql FROM sqlite_master ORDER BY name") for store in (migrated, new)]
    assert tables[0] == tables[1] and ("CREATE TABLE later (value)",) in tables[0]


def test_a_step_that_fails_undoes_the_steps_before_it(cli, old):
    migrations.STEPS.append(failing)
    assert cli("list").refused(6, "a step failed") and untouched(old)


def test_a_store_on_a_read_only_disk_is_read_and_left_alone(cli, old, monkeypatch):
    real = database._open
    monkeypatch.setattr(database, "_open", lambda address: real(address.replace("mode=rw", "mode=ro")))
    assert cli("check", "drawn", FIXTURES / "drawn.png").code == 0
    assert cli("remove", "drawn").refused(6, "read-only") and untouched(old)


def test_a_store_that_an_older_service_has_open_waits_for_its_restart(cli, old):
    with Store(old) as store:
        with service_of_format_1(old):
            assert cli("check", "drawn", FIXTURES / "drawn.png").code == 0 and store.find("drawn")
            assert cli("remove", "drawn").refused(6, "older", "restart") and untouched(old)
        store.remove("drawn")
    assert format_on_disk(old) == migrations.latest_format() and cli("list", "--json").lines == []


def test_what_the_older_service_removes_meanwhile_counts_at_once(old):
    with service_of_format_1(old), Store(old) as store:
        assert store.find("drawn")
        with closing(sqlite3.connect(old / "store.sqlite")) as connection, connection:
            connection.execute("DELETE FROM people")
        assert store.find("drawn") is None


def test_a_service_of_this_release_is_no_obstacle(cli, old):
    with serving(old):
        assert cli("remove", "drawn").code == 0


def test_a_log_line_that_lacks_a_field_or_has_one_more_is_kept(cli, home):
    lines = ['{"time":"2027-01-01T10:00:00+00:00","outcome":"accept","name":"ana"}']
    lines += ['{"time":"2027-01-01T11:00:00+00:00","outcome":"accept","name":"ben","mood":"fine"}']
    (home / "accepts.log").write_text("\n".join(lines))
    assert [entry["name"] for entry in cli("log", "--json").lines] == ["ana", "ben"]


@pytest.mark.parametrize("source", ["store", "people file"])
def test_format_2_opens_whole(cli, empty_home, monkeypatch, source):
    monkeypatch.setenv("EDGEVERIFY_PASSPHRASE", "correct horse")
    if source == "store":
        shutil.copytree(FIXTURES / "format-2-store", empty_home)
        assert [entry["kind"] for entry in cli("log", "--json", "--all").lines] == ["change"] * 12 + ["check"]
    else:
        assert cli("people", "import", FIXTURES / "format-2.evp").code == 0
    listed = cli("list", "--json")
    assert [(each["name"], each["samples"]) for each in listed.lines] == [("again", 2), ("drawn", 1)]
    assert "held is held" in listed.err and cli("check", "drawn", FIXTURES / "drawn.png").code == 0
    assert "can't enter: held" in cli("doctor", "--device", "absent.mp4").out
    with Store(empty_home) as store:
        assert [store.cards.holder(card) for card in ("0042", "0043", "0044")] == ["drawn", None, "again"]
        assert store.removed("gone") and len(store.ledger.withdrawals()) == 2
