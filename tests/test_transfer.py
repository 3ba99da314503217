"""One office, two doors."""

import pytest

from scenes import ANA, BEN, FIXTURES, STRANGER, orl, photos


@pytest.fixture
def door(cli, home, tmp_path, monkeypatch):
    """Runs a command on the door of this name. The office is `home`."""
    monkeypatch.setenv("EDGEVERIFY_PASSPHRASE", "correct horse")
    cli("card", "add", "ana", "0042")
    assert cli("people", "export", "old.evp").code == 0
    return lambda name, *arguments: cli(*arguments, "--home", tmp_path / name)


def test_a_member_who_left_stays_out_of_both_doors_after_a_stale_file(cli, door, tiny):
    door("back", "bundle", "install", tiny)
    for name in ("front", "back"):
        assert "added: ana, ben" in door(name, "people", "import", "old.evp").out
        assert door(name, "check", "ana", orl(ANA, 2)).code == 0
    cli("remove", "ana")
    cli("people", "export", "new.evp")
    for name in ("front", "back"):
        assert "removed: ana" in door(name, "people", "import", "new.evp").out
        assert "removed earlier" in door(name, "people", "import", "old.evp").out
        assert [door(name, "check", who, orl(face, 2)).code for who, face in (("ana", ANA), ("ben", BEN))] == [5, 0]
    assert "added: ana" in door("front", "people", "import", "old.evp", "--restore", "ana").out


def test_a_removal_that_arrives_first_still_counts(cli, door):
    cli("remove", "ana")
    cli("people", "export", "new.evp")
    for file in ("new.evp", "old.evp"):
        door("front", "people", "import", file)
    assert door("front", "list", "--json").json["name"] == "ben"


def test_changes_travel_and_a_stale_file_does_not_undo_them(cli, door):
    door("front", "people", "import", "old.evp")
    cli("card", "remove", "0042")
    cli("enroll", "ben", *photos(STRANGER, 2), "--replace")
    cli("people", "export", "new.evp")
    assert "changed: ana, ben" in door("front", "people", "import", "new.evp").out
    assert "0 added, 0 changed, 0 removed" in door("front", "people", "import", "old.evp").out
    assert [(p["samples"], p["cards"]) for p in door("front", "list", "--json").lines] == [(5, 0), (2, 0)]


def test_a_dry_run_changes_nothing(cli, door, tmp_path):
    assert "added: ana, ben" in door("front", "people", "import", "old.evp", "--dry-run").out
    assert not (tmp_path / "front").exists()
    door("front", "people", "import", "old.evp")
    cli("remove", "ana")
    cli("people", "export", "new.evp")
    assert "removed: ana" in door("front", "people", "import", "new.evp", "--dry-run").out
    assert len(door("front", "list", "--json").lines) == 2


def test_a_wrong_passphrase_or_a_cut_file_imports_nobody(door, tmp_path, monkeypatch):
    data = (tmp_path / "old.evp").read_bytes()
    assert b"JFIF" not in data and b'"ana"' not in data
    (tmp_path / "cut.evp").write_bytes(data[:-20])
    assert door("front", "people", "import", "cut.evp").refused(6, "cut short")
    monkeypatch.setenv("EDGEVERIFY_PASSPHRASE", "wrong horse")
    assert door("front", "people", "import", "old.evp").refused(6, "passphrase")
    assert door("front", "list", "--json").lines == []


def test_export_overwrites_nothing_else(cli, door, tmp_path):
    (tmp_path / "notes.txt").write_text("keep")
    assert cli("people", "export", "notes.txt").refused(6, "exists")


def test_a_people_file_of_format_1_opens_whole(door):
    assert "added: drawn" in door("front", "people", "import", FIXTURES / "format-1.evp").out
    assert door("front", "list", "--json").json["cards"] == 1
