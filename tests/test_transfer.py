"""One office, two doors."""

import shutil
import time

import cv2
import pytest

from edgeverify import Verifier
from edgeverify.store import format1
from edgeverify.store.dossier import Dossier
from edgeverify.store.people import Store
from scenes import ANA, BEN, FIXTURES, STRANGER, face, orl, photos, save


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


@pytest.fixture
def carry(door):
    """Exports one store's people, and imports them at another. The office is `store`."""

    def call(source, target, *more):
        assert door(source, "people", "export", "carried.evp").code == 0
        return door(target, "people", "import", "carried.evp", *more)

    return call


def holders(home, *numbers):
    with Store(home) as store:
        return [store.cards.holder(number) for number in numbers]


def cards(door, name):
    return {person["name"]: person["cards"] for person in door(name, "list", "--json").lines}


def test_a_lost_card_stays_withdrawn_when_its_holder_gets_another_elsewhere(door, carry, tmp_path):
    door("front", "people", "import", "old.evp")
    door("store", "card", "remove", "0042")
    door("front", "card", "add", "ana", "0043")
    at_the_office, at_the_door = carry("front", "store"), carry("store", "front")
    for name in ("store", "front"):
        assert holders(tmp_path / name, "0042", "0043") == [None, "ana"]
    assert "a card given: ana" in at_the_office.out and "a card withdrawn: ana" in at_the_door.out


def test_a_withdrawal_also_takes_the_same_card_given_separately_and_only_giving_it_again_undoes_that(door, carry):
    door("front", "people", "import", "old.evp")
    for name in ("store", "front"):
        door(name, "card", "add", "ben", "0050")
    door("store", "card", "remove", "0050")
    carry("store", "front")
    assert cards(door, "front")["ben"] == 0
    door("front", "card", "add", "ben", "0050")
    carry("front", "store")
    assert cards(door, "store")["ben"] == 1


def test_one_card_given_to_two_people_opens_for_neither(door, carry):
    door("front", "people", "import", "old.evp")
    door("store", "card", "add", "ana", "0050")
    door("front", "card", "add", "ben", "0050")
    assert "ana and ben were given the same card" in carry("front", "store").err
    assert cards(door, "store") == {"ana": 1, "ben": 0} and "same card" in door("store", "list").err
    assert door("store", "card", "remove", "0050").code == door("store", "card", "add", "ben", "0050").code == 0
    assert carry("store", "front").err == "" and cards(door, "front") == {"ana": 1, "ben": 1}


@pytest.mark.parametrize("change", ["--replace", "--add"])
def test_a_removal_beats_new_samples_made_elsewhere(door, carry, change):
    door("front", "people", "import", "old.evp")
    door("store", "remove", "ana")
    assert door("front", "enroll", "ana", orl(ANA, 6), change).code == 0
    carry("front", "store")
    carry("store", "front")
    assert cards(door, "store") == cards(door, "front") == {"ben": 0}


@pytest.mark.parametrize("wrong", [86_400.0, time.time() + 366 * 86_400], ids=["1970", "a year ahead"])
def test_no_clock_decides_whether_a_removal_stands(door, carry, monkeypatch, wrong):
    door("front", "people", "import", "old.evp")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: wrong)
        door("front", "enroll", "ana", orl(ANA, 6), "--replace")
        door("front", "remove", "ben")
    door("store", "remove", "ana")
    door("store", "enroll", "ben", orl(BEN, 6), "--replace")
    carry("front", "store")
    carry("store", "front")
    assert cards(door, "store") == cards(door, "front") == {}
    door("store", "enroll", "ben", *photos(BEN))
    assert "added: ben" in carry("store", "front").out


def test_another_face_under_a_members_name_is_refused_and_named_and_the_rest_is_merged(door, carry):
    door("front", "people", "import", "old.evp")
    door("front", "enroll", "sam", *photos("s10"))
    door("store", "enroll", "Sam", *photos(STRANGER))
    door("store", "card", "add", "Sam", "0060")
    door("store", "remove", "ben")
    assert carry("store", "front").refused(6, "another face", "Sam")
    assert cards(door, "front") == {"ana": 1, "sam": 0}
    assert [door("front", "check", "sam", orl(person, 2)).code for person in ("s10", STRANGER)] == [0, 1]
    door("store", "remove", "Sam")
    door("store", "enroll", "sam b", *photos(STRANGER))
    assert "the one here stays" in carry("store", "front").err and list(cards(door, "front")) == ["ana", "sam", "sam b"]


def who_opens(door, name, *faces):
    return [person for person in faces if door(name, "check", "sam", orl(person, 2)).code == 0]


def test_a_namesake_who_was_removed_and_enrolled_again_does_not_take_a_members_place(door, carry):
    door("front", "enroll", "sam", *photos("s10"))
    for command in (["enroll", "sam", *photos(STRANGER)], ["remove", "sam"], ["enroll", "sam", *photos(STRANGER)]):
        door("store", *command)
    assert carry("store", "front").refused(6, "another face") and who_opens(door, "front", "s10", STRANGER) == []
    assert door("front", "enroll", "sam", *photos("s16")).refused(6, "held")
    carry("store", "front", "--restore", "sam")
    assert who_opens(door, "front", "s10", STRANGER) == ["s10"]


def test_importing_a_clash_twice_fuses_nobody(door, carry):
    door("front", "enroll", "sam", *photos("s10"))
    door("store", "enroll", "sam", *photos(STRANGER))
    carry("front", "store")
    door("store", "remove", "sam")
    door("store", "enroll", "sam", *photos("s16"))
    for _ in range(2):
        assert carry("store", "front").refused(6, "another face")
        assert who_opens(door, "front", "s10", STRANGER, "s16") == ["s10"]


def test_a_clash_that_may_be_one_person_in_two_lights_is_held_by_the_removal(door, carry, tmp_path):
    changed = face(ANA, 7).copy()
    changed[70:] //= 3
    door("front", "enroll", "ana", save(tmp_path / "dark.png", cv2.GaussianBlur(changed, (0, 0), 2)))
    assert carry("store", "front").refused(6, "another face")
    door("store", "remove", "ana")
    assert "ana is held" in carry("store", "front").err


def test_adding_samples_does_not_undo_a_removal(cli, home, names):
    cli("remove", "ana")
    assert cli("enroll", "ana", orl(ANA, 6), "--add").refused(5, "removed") and names() == ["ben"]


def test_samples_that_replaced_others_outrank_a_separate_enrolment(door, carry):
    for number in range(4):  # Identities are random, and so would the winner be.
        door(f"door{number}", "enroll", "ana", *photos(ANA, 3))
        door(f"door{number}", "enroll", "ana", *photos(ANA, 4), "--replace")
        assert carry("store", f"door{number}").code == 0
        assert door(f"door{number}", "list", "--json").lines[0]["samples"] == 4


def test_a_card_can_be_withdrawn_before_the_file_that_gives_it_arrives(door, tmp_path):
    door("front", "bundle", "install", "classic")
    assert door("front", "card", "remove", "0042").refused(5, "withdrawn all the same")
    ran = door("front", "people", "import", "old.evp", "--restore", "anna")
    assert cards(door, "front") == {"ana": 0, "ben": 0} and "anna was not restored" in ran.err


def test_one_face_enrolled_at_two_stores_is_one_member_whose_cards_outlast_new_samples(door, carry):
    door("front", "enroll", "ana", *photos(ANA, 4))
    door("front", "card", "add", "ana", "0043")
    assert carry("store", "front").code == 0
    door("front", "enroll", "ana", orl(ANA, 6), "--replace")
    assert carry("front", "store").code == 0 and cards(door, "store")["ana"] == 2
    door("store", "remove", "ana")
    assert "removed: ana" in (ran := carry("store", "front")).out and ran.err == ""


def test_a_name_enrolled_separately_and_removed_elsewhere_is_held_until_someone_decides(door, carry, tmp_path):
    door("front", "enroll", "ana", *photos(ANA))
    door("store", "remove", "ana")
    assert "ana is held" in carry("store", "front").err and "ana is held" in door("front", "list").err
    with Verifier(tmp_path / "front") as verifier:
        assert [verifier.check(name, orl(ANA)).outcome for name in ("ana", None)] == ["unknown_person", "reject"]
    assert "added: ana" in carry("store", "front", "--restore", "ana").out
    assert door("front", "check", "ana", orl(ANA, 6)).code == 0


def test_samples_changed_on_both_sides_end_the_same_on_both(door, carry):
    door("front", "people", "import", "old.evp")
    for name, number, other in (("store", 6, STRANGER), ("front", 7, "s10")):
        assert door(name, "enroll", "ana", orl(ANA, number), "--add", "--force").code == 0
        door(name, "enroll", "ben", *photos(other), "--replace")
    assert "ben were replaced at two stores" in carry("front", "store").err
    carry("store", "front")
    probes = ("ana", orl(ANA, 8)), ("ben", orl(STRANGER)), ("ben", orl("s10"))
    here, there = ([door(name, "check", *probe, "--json").json for probe in probes] for name in ("store", "front"))
    assert [each["score"] for each in here] == [each["score"] for each in there]
    assert sorted(each["outcome"] for each in here[1:]) == ["accept", "reject"]
    assert door("front", "list", "--json").lines[0]["samples"] == 7


def test_restoring_brings_back_no_withdrawn_card_and_is_undone_by_the_next_removal(door, carry):
    door("store", "card", "remove", "0042")
    door("store", "remove", "ana")
    carry("store", "front")
    for name in ("store", "front"):
        assert "added: ana" in door(name, "people", "import", "old.evp", "--restore", "ana").out
    assert cards(door, "front") == {"ana": 0, "ben": 0}
    door("store", "remove", "ana")
    assert "removed: ana" in (ran := carry("store", "front")).out and ran.err == ""


@pytest.mark.parametrize("files", [("format-1", "format-1-new-card"), ("format-1-new-card", "format-1")])
def test_a_card_withdrawn_in_format_1_stays_withdrawn(door, tmp_path, files):
    shutil.copytree(FIXTURES / "format-1-store", tmp_path / "migrated")
    for name in ("migrated", "new"):
        for file in files:
            assert door(name, "people", "import", FIXTURES / f"{file}.evp").code == 0
        assert holders(tmp_path / name, "0042", "0043") == [None, "drawn"]


def test_a_removal_in_format_1_counts_and_a_new_enrolment_outlasts_it(door, tmp_path):
    shutil.copytree(FIXTURES / "format-1-store", tmp_path / "front")
    assert "removed: drawn" in door("front", "people", "import", FIXTURES / "format-1-removed.evp").out
    assert "removed earlier" in door("front", "people", "import", FIXTURES / "format-1.evp").out
    assert door("front", "list").err.startswith("nobody")
    door("front", "enroll", "drawn", FIXTURES / "drawn.png")
    door("front", "people", "import", FIXTURES / "format-1-removed.evp")
    assert cards(door, "front") == {"drawn": 0}


def test_removals_in_format_1_at_two_doors_do_not_hold_someone_who_was_enrolled_again():
    again = format1.person_records("ana", 300, ["sample"], [], 0, after_removal=True)
    removals = [format1.removal("ana", date) for date in (100, 200)]
    assert Dossier(again + removals).members and not Dossier([*again, format1.removal("ana", 400)]).people
    assert Dossier(format1.person_records("ana", 300, ["sample"], [], 0, after_removal=False) + removals).held
