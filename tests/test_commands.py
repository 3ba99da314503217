"""The main job through the command line and the Python API, and their contract."""

import itertools
import json
import re
import unicodedata

import cv2
import numpy as np
import pytest
from typer.main import get_command

from edgeverify import Match, Verifier
from edgeverify.base.errors import InputError, UsageError
from edgeverify.base.settings import PARSERS, Settings
from edgeverify.bundle.engine import as_probes
from edgeverify.cli import app
from scenes import (
    ANA,
    BEN,
    INTACT,
    ROOT,
    STRANGER,
    face,
    head_turn,
    orl,
    people_folder,
    photos,
    save,
    scene,
    video,
    wall,
)


def test_first_run_with_no_hub_installs_classic_and_says_how_to_upgrade(cli):
    ran = cli("enroll", "ana", *photos(ANA))
    assert ran.code == 0 and "classic" in ran.err and "bundle install neural" in ran.err
    assert cli("bundle", "show", "--json").json["name"] == "classic"
    assert cli("bundle", "install", "neural").refused(6, "--models")


def test_each_outcome_has_its_exit_code(cli, home, tmp_path):
    cases = {
        ("ana", orl(ANA, 6)): (0, "accept"),
        ("ana", orl(BEN, 6)): (1, "reject"),
        ("ana", save(tmp_path / "wall.png", wall())): (3, "no_face"),
        ("zoe", orl(ANA, 6)): (5, "unknown_person"),
        ("ana", tmp_path / "absent.png"): (6, "error"),
    }
    for arguments, expected in cases.items():
        ran = cli("check", *arguments, "--json")
        assert (ran.code, ran.json["outcome"]) == expected
    assert [entry["outcome"] for entry in cli("log", "--json").lines] == [outcome for _, outcome in cases.values()]


def test_the_json_of_a_check(cli, home):
    answer = cli("check", "ana", orl(ANA, 6), "--json").json
    assert answer.keys() >= {"outcome", "name", "source", "score", "threshold", "reason", "frames", "bundle"}
    assert answer["liveness"] == "not_checked" and answer["score"] >= answer["threshold"]
    assert list(answer["latency_ms"]) == ["capture", "detect", "register", "score", "total"]
    assert min(answer["latency_ms"].values()) > 0


def test_with_several_files_the_first_that_fails_sets_the_code(cli, home):
    ran = cli("check", "ana", orl(ANA, 6), orl(BEN, 6), "absent.png", orl(ANA, 1), "--json")
    assert (ran.code, [line["outcome"] for line in ran.lines]) == (1, ["accept", "reject", "error", "accept"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["", "a.png"],
        [orl(ANA)],
        ["ana", orl(ANA), "--camera"],
        ["ana", orl(ANA), "--liveness", "maybe"],
        ["ana", orl(ANA), "--threshold", "0"],
        *(["ana", orl(ANA), "--fmr", rate] for rate in ("0", "0.5", "nan", "1e-9", "high")),
    ],
)
def test_wrong_usage_never_exits_0(cli, home, arguments):
    assert cli("check", *arguments).code == 2


def test_a_check_that_made_no_attempt_is_an_error(cli, home, tmp_path):
    (tmp_path / "none").mkdir()
    assert cli("check", "ana", "none").refused(6, "no photo")


def test_a_lower_rate_or_more_people_raise_the_threshold(cli, verifier):
    found = [cli("check", "ana", orl(ANA), "--json", "--fmr", f).json["threshold"] for f in ("1e-2", "1e-4", "5e-5")]
    assert found[0] < found[1] < found[2] == verifier.check(None, orl(ANA)).threshold


def test_a_photo_cannot_turn_its_head(cli, home):
    ran = cli("check", "ana", orl(ANA, 6), "--liveness", "turn", "--json")
    assert (ran.code, ran.json["liveness"]) == (1, "failed")


def test_an_existing_name_needs_add_or_replace(cli, home):
    assert cli("enroll", "ANA", orl(ANA, 6)).refused(6, "--add", "--replace")
    assert "6 samples" in cli("enroll", "ana", orl(ANA, 6), orl(ANA, 1), "--add").out
    assert cli("enroll", "ana", orl(STRANGER), "--add").refused(6, "not the face")
    assert cli("enroll", "ana", *photos(STRANGER), "--replace").code == 0
    assert [cli("check", "ana", orl(person, 7)).code for person in (ANA, STRANGER)] == [1, 0]


def test_no_stranger_is_added_to_a_member(verifier):
    strangers = [orl(person, number) for person in INTACT if person not in (ANA, BEN) for number in (1, 4, 7)]
    for name, stranger in itertools.product(("ana", "ben"), strangers):
        with pytest.raises(InputError, match="not the face"):
            verifier.enroll(name, stranger, add=True)


def test_a_change_of_looks_is_added_only_on_purpose(cli, home, tmp_path):
    changed = face(ANA, 7).copy()
    changed[70:] //= 3
    beard = save(tmp_path / "beard.png", cv2.GaussianBlur(changed, (0, 0), 2))
    assert cli("check", "ana", beard).code == 1 and cli("enroll", "ana", beard, "--add").refused(6, "--force")
    assert "6 samples" in cli("enroll", "ana", beard, "--add", "--force").out
    assert cli("enroll", "ana", orl(STRANGER), "--add", "--force").refused(6, "not the face")
    assert cli("enroll", "ana", beard, "--replace", "--force").refused(2, "--add")


def test_a_strangers_video_has_one_vote(cli, home, tmp_path):
    clip = video(tmp_path / "stranger.mp4", head_turn(face("s10")))
    ran = cli("enroll", "cy", *photos(STRANGER, 3), clip)
    assert "3 samples" in ran.out and f"left out {clip}" in ran.err
    assert cli("enroll", "di", orl(STRANGER), clip).refused(6, "different people")


def test_a_setting_that_is_given_holds_or_is_refused(home):
    still, usual = orl(ANA, 6), Settings(home=home)
    given = (
        Verifier(home, liveness="turn"),
        Verifier(usual, liveness="turn"),
        Verifier(Settings(home=home, liveness="turn")),
    )
    assert [verifier.check("ana", still).liveness for verifier in given] == ["failed"] * 3
    assert given[0].check("ana", still, liveness="off").accepted
    strict, plain = (Verifier(usual, **options).check("ana", still) for options in ({"fmr": 1e-5}, {}))
    assert strict.threshold > plain.threshold and plain.accepted
    for wrong in ({"liveness": "on"}, {"liveness": True}, {"liveness": None}, {"fmr": 0.5}, {"pulse": 600}):
        with pytest.raises(UsageError):
            Settings(home=home, **wrong)
    with pytest.raises(UsageError, match="did you mean 'liveness'"):
        Verifier(usual, livenes="turn")


def test_a_stranger_among_the_photos_is_left_out_and_named(cli, home):
    ran = cli("enroll", "cy", *photos(STRANGER, 4), orl("s10"))
    assert "4 samples" in ran.out and f"left out {orl('s10')}" in ran.err


def test_one_person_under_two_names_is_a_warning_with_both(cli, home):
    ran = cli("enroll", "anna", orl(ANA, 6), orl(ANA, 7))
    assert ran.code == 0 and "anna looks like ana" in ran.err


def test_poor_samples_are_a_warning(cli, home, tmp_path):
    assert "poor (dim)" in cli("enroll", "cy", save(tmp_path / "dim.png", face(STRANGER) // 5)).err


def test_a_group_photo_is_refused(cli, home, tmp_path, names):
    group = scene(face(STRANGER), 2, (180, 240), scene(face("s10"), 1.6, (460, 240)))
    assert cli("enroll", "cy", save(tmp_path / "group.png", group)).refused(3, "second face")
    assert names() == ["ana", "ben"]


@pytest.mark.parametrize("picture", [wall(), wall(level=0), np.random.default_rng(0).integers(0, 256, (480, 640, 3))])
def test_what_is_no_face_is_never_enrolled_or_accepted(cli, home, tmp_path, picture):
    path = save(tmp_path / "nothing.png", picture.astype(np.uint8))
    assert (cli("enroll", "cy", path).code, cli("check", "ana", path).code) == (3, 3)


def test_enrol_from_a_video_and_check_from_one(cli, home, tmp_path):
    clip = video(tmp_path / "turn.mp4", head_turn(face(STRANGER)))
    assert cli("enroll", "cy", clip).code == 0
    assert cli("list", "--json").lines[2]["samples"] > 2
    assert [cli("check", name, clip).code for name in ("cy", "ana")] == [0, 1]


@pytest.mark.parametrize("name", ["Zoë Müller", "李雷", "../up", 'a "b"; $(c)', "<b>x</b>", "{name}"])
def test_a_name_is_only_ever_text(cli, home, names, name):
    before = {path.name for path in home.parent.rglob("*")}
    assert cli("enroll", name, *photos(STRANGER)).code == 0
    assert cli("check", unicodedata.normalize("NFD", name).upper(), orl(STRANGER, 6), "--json").json["name"] == name
    assert name in names() and name in cli("log").out
    assert {path.name for path in home.parent.rglob("*")} - before == {"accepts.log"}


@pytest.mark.parametrize("name", ["a\nb", "\x1b[2J", "=1+1", " ", "x" * 201, "\udcff"])
def test_a_name_that_cannot_stay_text_is_refused(cli, home, name):
    assert cli("enroll", name, orl(STRANGER)).refused(2, "name")


def test_a_whole_folder_is_enrolled_with_a_report_and_can_be_rerun(cli, home, tmp_path, names):
    members = people_folder(tmp_path / "members", ["s10", "s11"], 3)
    save(members / "blank" / "1.png", wall())
    first = cli("enroll", "--people", members)
    assert first.code == 6 and "failed blank" in first.out and "enrolled s11" in first.out
    cli("remove", "s10")
    (members / "blank" / "1.png").write_bytes(orl("s16").read_bytes())
    again = cli("enroll", "--people", members)
    assert again.code == 0 and "kept s11" in again.out and "left out s10" in again.out
    assert names() == ["ana", "ben", "blank", "s11"]


def test_the_log_gives_times_and_filters(cli, home):
    for name in ("ana", "ana", "ben"):
        cli("check", name, orl(ANA, 6))
    assert re.search(r"median( +\d+\.\d){5}\n95th percentile", cli("log").out)
    assert len(cli("log", "--json", "--name", "ANA", "--since", "2020-01-01").lines) == 2
    assert cli("log", "--json", "--until", "2020-01-01").lines == []
    assert cli("log", "--since", "01/02/2027").refused(2, "not a date")


def test_the_python_api(home):
    verifier = Verifier(home)
    assert verifier.enroll("cy", [face(STRANGER, 1), orl(STRANGER, 2), str(orl(STRANGER, 3))]).samples == 3
    decision, matches = verifier.check("ana", face(ANA, 6)), verifier.compare(face(ANA, 6))
    assert decision.accepted and decision.outcome == "accept" and not verifier.check("ben", face(ANA, 6))
    assert {name: match.accepted for name, match in matches.items()} == {"ana": True, "ben": False, "cy": False}
    assert matches["ana"].score == pytest.approx(decision.score, abs=1e-4)
    assert verifier.compare(wall()) == {} and verifier.locate(wall()) is None
    (x1, _), (x2, _) = (found := verifier.locate(scene(face(ANA)))).eyes
    assert found.box[0] < x1 < 320 < x2 < found.box[0] + found.box[2]
    with pytest.raises(InputError):
        verifier.check("ana", np.zeros((5, 5, 3), float))


def test_nan_never_passes(verifier):
    assert not Match(score=float("nan"), threshold=0).accepted
    gallery = verifier.galleries.claimed("ana")
    features, quality = as_probes(gallery.templates[[gallery.first]])
    assert gallery.scores(features, quality) > gallery.threshold(1e-4)
    features[0, 0] = np.nan
    assert gallery.scores(features, quality) == -np.inf


def test_the_demo(cli, tmp_path):
    ran = cli("demo")
    assert ran.code == 0 and re.search("Genuine attempts accepted: [45] of 5\nImpostor attempts accepted: 0", ran.out)
    assert (tmp_path / "demo.png").stat().st_size and not (tmp_path / "store").exists()


def test_bench_times_each_stage(cli, home):
    run = json.loads(cli("bench", "--json").out)["runs"][0]
    assert run["threads"] == 1 and min(run.values()) > 0 and {"detect_ms", "peak_MiB", "start_to_exit_ms"} <= run.keys()


def test_every_command_option_and_setting_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text()

    def words(command, path):
        yield from (o for p in command.params if not getattr(p, "hidden", False) for o in p.opts if o.startswith("--"))
        for name, child in getattr(command, "commands", {}).items():
            yield f"{path} {name}"
            yield from words(child, f"{path} {name}")

    wanted = [*words(get_command(app), "edgeverify"), *(f"`{name}`" for name in PARSERS)]
    assert [word for word in wanted if word not in page] == []
