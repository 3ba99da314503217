"""`export`, `evaluate` and `study`, on the ORL faces."""

import csv
import shlex
import shutil

import numpy as np
import pytest

from edgeverify.bundle.archive import classic_bundle, read_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling.roster import Row
from edgeverify_export.fitting import recalibrate
from edgeverify_export.fitting.fit import split_sets
from edgeverify_export.measuring.evaluate import Evaluation
from edgeverify_export.model.matcher import CONDITIONS
from edgeverify_export.rates import Trials
from edgeverify_export.study.protocols import BANCA, parts_of
from scenes import ANA, INTACT, face, orl, people_folder, photos, save, wall

NARROW = shlex.split("--channel texture --measure euclidean --measure gradient_direction --fusion sum --fusion lda")


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return people_folder(tmp_path_factory.mktemp("data") / "people", INTACT, 10)


def results(folder):
    with (folder / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def recipe(path, measure, *settings):
    expert = f"[[experts]]\nchannel = 'texture'\nspace = 'pca'\nmeasure = {measure!r}"
    path.write_text("\n".join([*settings, expert]))
    return path


def test_a_plain_folder_is_studied_and_its_best_recipe_runs_a_door(cli, people, tmp_path):
    ran = cli("study", people, "--report", "report", *NARROW)
    assert ran.code == 0 and "skipped Mc" in ran.err
    rows = results(tmp_path / "report")
    assert ",".join(rows[0]) == "protocol,registration,channel,space,measure,fusion,cohort,threshold,far,frr,ter"
    assert {row["threshold"] for row in rows} == {"global", "client"}
    assert all(float(row["far"]) + float(row["frr"]) == pytest.approx(float(row["ter"]), abs=0.002) for row in rows)
    page = (tmp_path / "report/index.html").read_text()
    assert "data:image/png" in page and "http" not in page.replace("data:", " ").split("base64")[0]
    assert cli("study", "report/split.csv", "--report", "again", *NARROW).code == 0
    assert results(tmp_path / "again") == rows
    assert cli(*shlex.split(ran.out.split("export it with: edgeverify ")[1])).code == 0
    assert cli("bundle", "install", "best.evb").code == cli("enroll", "ana", orl(ANA)).code == 0
    assert [cli("check", "ana", orl(person), "--fmr", 1e-2).code for person in (ANA, "s40")] == [0, 1]


def test_training_and_test_data_must_not_overlap(cli, people, tmp_path):
    assert cli("study", people, "--train", people, "--report", "r", *NARROW).refused(6, "both the training")
    others = tmp_path / "others"
    save(others / "renamed" / "copy.bmp", face(ANA, 3))
    assert cli("study", people, "--train", others, "--report", "r", *NARROW).refused(6, "copy.bmp", "same picture")


def test_a_report_overwrites_nothing_else(cli, people, tmp_path):
    (tmp_path / "index.html").write_text("my site")
    assert cli("evaluate", people, "--bundle", "classic", "--report", ".").refused(6, "index.html")


def test_bancas_protocols_with_its_impostor_recordings(tmp_path):
    rows = [
        Row(tmp_path, f"{group}-{person}", "", {"group": group, "session": str(session), "claimed": claimed})
        for group in ("g1", "g2")
        for person in range(3)
        for session in range(1, 13)
        for claimed in ("", f"{group}-{(person + 1) % 3}")
    ]

    def sessions(chosen, attacks=False):
        return sorted({int(row.get("session")) for row in chosen if bool(row.get("claimed")) == attacks})

    parts = {name: parts_of(name, rows)[0] for name in BANCA}
    assert [sessions(part.enrolment["g1-0"]) for part in parts.values()] == [[1], [5], [9], [1], [1], [1], [1, 5, 9]]
    assert (sessions(parts["Ud"].probes), sessions(parts["Ud"].probes, True)) == ([6, 7, 8], [5, 6, 7, 8])
    assert "session 9" in parts_of("G", [row for row in rows if int(row.get("session")) < 9])


def test_eval_rows_are_never_fitted_or_tuned_on(tmp_path):
    rows = [Row(tmp_path, split + str(n), "", {"split": split}) for split in ("world", "dev", "eval") for n in range(3)]
    assert split_sets([rows]) == (rows[:3], [rows[3:6]])


@pytest.mark.parametrize(
    "settings", [("euclidean", "criterion = 'eer'", "threshold = 'client'"), ("gradient_direction",)]
)
def test_a_research_bundle_runs_only_in_evaluate(cli, people, tmp_path, settings):
    assert cli("export", "-o", "r.evb", "--recipe", recipe(tmp_path / "r.toml", *settings), "--train", people).code == 0
    assert cli("evaluate", people, "--bundle", "r.evb", "--json").json["eer"] < 0.3
    assert cli("bundle", "install", "r.evb").refused(6, "research")


def test_a_client_specific_recipe_works_for_someone_enrolled_on_the_board(cli, people, tmp_path):
    path = recipe(tmp_path / "c.toml", "normalised_correlation", "threshold = 'client'", "perturb = true")
    assert cli("export", "-o", "c.evb", "--recipe", path, "--train", people).code == 0
    cli("bundle", "install", "c.evb")
    for name, count in (("many", 5), ("few", 1)):
        assert f"with {count} sample" in cli("enroll", name, *photos("s27", count)).out
        assert [cli("check", name, orl(person), "--fmr", 1e-2).code for person in ("s27", "s40")] == [0, 1]


@pytest.mark.parametrize("fusion", ["max", "sum"])
def test_the_gradient_direction_cannot_accept_alone(cli, people, tmp_path, fusion):
    path = recipe(tmp_path / "g.toml", ["normalised_correlation", "gradient_direction"], f"fusion = '{fusion}'")
    assert cli("export", "-o", "g.evb", "--recipe", path, "--train", people).code == 0
    engine = Engine(read_bundle(tmp_path / "g.evb"))
    picture = face(ANA)
    features = engine.embed(engine.register(picture, [engine.locator.main_face(picture).points]))
    quality = np.zeros((200_000, 4), np.float32)
    template = engine.enrol(features[:, None], quality[:1])[None]
    # Among so many far probes, some lie on the plane where the gradient direction sees no distance at all.
    size = template.shape[1] - CONDITIONS - 1
    probes = np.random.default_rng(0).standard_normal((len(quality), size), np.float32) * features.std() * 9
    unlike = probes[(probes @ features[0]) < 0]
    assert engine.score(unlike, quality[: len(unlike)], template).max() < engine.bundle.threshold(1e-2)


def test_evaluate_counts_bounds_and_leaves_the_store_alone(cli, home, people, tmp_path):
    data = shutil.copytree(people, tmp_path / "site")
    (data / ANA).rename(data / "<script>")
    save(data / "s6" / "99.png", wall())
    before = {path: path.read_bytes() for path in home.iterdir()}
    summary = cli("evaluate", data, "--json", "--by", "person", "--report", "report").json
    assert (summary["fnmr"]["trials"], summary["fmr"]["trials"]) == (13 * 7 + 1, (13 * 7 + 1) * 12)
    assert summary["fmr"]["high"] > 1e-3 and summary["by"]["person"]["s6"]["fnmr"]["errors"] >= 1
    assert summary["no_face"] == [str(data / "s6" / "99.png")] and len(summary["closest_impostors"]) == 5
    assert "<script>" not in (tmp_path / "report/index.html").read_text()
    text = cli("evaluate", data, "--enroll", 2).out
    assert "enrolled s6: s6/01.png, s6/02.png\n" in text and "too small to support" in text
    assert {path: path.read_bytes() for path in home.iterdir()} == before


def test_evaluate_leaves_out_the_picture_that_a_board_would(cli, home, tmp_path):
    data = people_folder(tmp_path / "site", ["s12", "s16"], 6)
    stranger = save(data / "s12" / "00.png", face("s10"))
    assert f"left out {stranger}" in cli("enroll", "cy", *sorted((data / "s12").iterdir())[:5]).err
    enrolled = cli("evaluate", data, "--enroll", 5, "--json").json["enrolled"]["s12"]
    assert len(enrolled) == 4 and str(stranger) not in enrolled


def test_calibrating_tightens_for_look_alikes_and_never_loosens_on_little_data(cli, people, tmp_path):
    data, shipped = shutil.copytree(people, tmp_path / "site"), classic_bundle()
    cli("export", "-o", "plain.evb", "--recipe", "classic", "--calibrate", data)
    (data / "twin").mkdir()
    for path in sorted((data / ANA).iterdir())[5:]:
        path.rename(data / "twin" / path.name)
    cli("export", "-o", "twins.evb", "--recipe", "classic", "--calibrate", data)
    plain, twins = (read_bundle(tmp_path / name) for name in ("plain.evb", "twins.evb"))
    assert shipped.threshold(1e-4) <= plain.threshold(1e-4) < twins.threshold(1e-4)
    assert twins.members == shipped.members
    assert cli("evaluate", data, "--bundle", "twins.evb", "--json").json["fmr"]["errors"] == 0


def test_calibrating_on_an_easy_site_never_lets_the_gradient_direction_accept_alone(people, monkeypatch):
    def easy_site(bundle, _):
        everyone = np.arange(400)
        scores = np.random.default_rng(0).normal(-3, 0.5, (400, 400)) + 20 * np.eye(400)
        probes = [Row(people, str(person), "") for person in everyone]
        return Evaluation(
            bundle=bundle, enrolled={}, not_enrolled=[], probes=probes, scores=scores, trials=Trials(everyone, everyone)
        )

    monkeypatch.setattr(recalibrate, "run_trials", easy_site)
    shipped = classic_bundle()
    calibrated = recalibrate.calibrated_for_site(shipped, people)
    assert calibrated.threshold(1e-4) < shipped.threshold(1e-4)
    # A score that the other experts object to is held just under the shipped threshold for 1e-2.
    assert min(calibrated.threshold(rate) for rate in np.geomspace(1e-8, 1e-2, 40)) >= shipped.threshold(1e-2)
