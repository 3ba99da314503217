"""A removal or a withdrawal always works, and counts at once."""

import itertools
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from scenes import ANA, BEN, STRANGER, orl, photos


@pytest.mark.parametrize("how", ["rename", "copy", "folder"])
def test_a_removal_counts_after_the_store_was_put_back_from_a_backup(cli, verifier, home, tmp_path, how):
    backup = shutil.copytree(home, tmp_path / "backup")
    cli("remove", "ben")
    assert verifier.check("ana", orl(ANA, 6)).accepted
    if how == "rename":
        (backup / "store.sqlite").replace(home / "store.sqlite")
    elif how == "copy":
        shutil.copyfile(backup / "store.sqlite", home / "store.sqlite")
    else:
        home.rename(tmp_path / "broken")
        backup.rename(home)
    assert cli("remove", "ana").code == 0
    assert verifier.check("ana", orl(ANA, 6)).outcome == "unknown_person"


def test_a_verifier_that_is_used_again_after_closing_knows_of_a_removal(cli, verifier):
    assert verifier.check("ana", orl(ANA, 6)).accepted
    verifier.close()
    cli("remove", "ana")
    assert verifier.check("ana", orl(ANA, 6)).outcome == "unknown_person"


def test_another_store_with_another_key_can_take_its_place(cli, verifier, home, tmp_path):
    assert verifier.check("ana", orl(ANA, 6)).accepted
    cli("enroll", "cy", *photos(STRANGER), "--home", tmp_path / "other")
    shutil.rmtree(home)
    (tmp_path / "other").rename(home)
    assert list(verifier.compare(orl(ANA))) == ["cy"]


def test_a_person_can_be_removed_while_the_key_is_away(cli, home):
    cli("card", "add", "ana", "0042")
    (home / "key").rename("key")
    assert cli("remove", "ana").code == 0


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    """Takes every byte, as root's logs do: also whatever has been freed since the last time."""
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        for _ in itertools.count():
            file.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


def test_on_a_full_disk_people_are_removed_and_cards_withdrawn(cli, home, small_disk, monkeypatch):
    for number in range(40):
        cli("card", "add", "ben", number)
    monkeypatch.setenv("EDGEVERIFY_HOME", str(shutil.copytree(home, small_disk / "store")))
    for command in [*(["card", "remove", number] for number in range(40)), ["remove", "ana"]]:
        fill(small_disk)
        assert cli(*command).code == 0
    assert [(person["name"], person["cards"]) for person in cli("list", "--json").lines] == [("ben", 0)]
    assert cli("enroll", "cy", *photos(STRANGER)).refused(6, "disk")


def test_on_a_full_disk_an_import_still_revokes(cli, home, small_disk, monkeypatch):
    monkeypatch.setenv("EDGEVERIFY_PASSPHRASE", "correct horse")
    cli("card", "add", "ben", "0042")
    door = shutil.copytree(home, small_disk / "store")
    for command in (["enroll", "al", *photos(STRANGER)], ["remove", "ana"], ["card", "remove", "0042"]):
        cli(*command)
    cli("people", "export", "people.evp")
    fill(small_disk)
    assert cli("people", "import", "people.evp", "--home", door).refused(6, "only the file's removals")
    assert [(person["name"], person["cards"]) for person in cli("list", "--json", "--home", door).lines] == [("ben", 0)]


DYING_IN_THE_COMMIT = """
import resource, sys
from edgeverify.cli import run
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(run(["remove", "ana"]))
"""


def test_a_removal_that_fails_half_written_is_rolled_back_from_the_reserve(cli, home):
    # The journal and the file's first pages lie below this limit, and ana's samples beyond it.
    ran = subprocess.run([sys.executable, "-c", DYING_IN_THE_COMMIT, "1000000"], capture_output=True)
    assert ran.returncode == 6 and (home / "store.sqlite-journal").samefile(home / "reserve")
    assert cli("remove", "ben").code == 0
    assert [cli("check", name, orl(person)).code for name, person in (("ana", ANA), ("ben", BEN))] == [0, 5]
    assert not any((home / "reserve").read_bytes())


def test_the_service_makes_a_reserve_that_a_backup_lacked(serve, home):
    size = (home / "reserve").stat().st_size
    (home / "reserve").unlink()
    with serve():
        assert (home / "reserve").stat().st_size == size
