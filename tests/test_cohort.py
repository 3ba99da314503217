"""The door's own people as a cohort: on scores that can be checked by hand, and in a store."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeverify import Verifier
from edgeverify.bundle.engine import stack_templates
from edgeverify.checking.cohort import COHORT, Cohort, window
from edgeverify.checking.gallery import Gallery
from edgeverify.diagnostics.audit import upper_bound
from edgeverify.enrolling.templates import template_of
from edgeverify.face.observe import observe_nearest
from edgeverify.face.sample import Sample
from edgeverify_export.rates import binomial_bound
from scenes import ANA, INTACT, face, orl, people_folder, photos, save

THRESHOLD = 4.8


def store(at_door, from_photos, look, seed=0, probes=400):
    """The first people share a look with the probes, who are strangers. Gives the first person's cohort, and scores."""
    random, shares = np.random.default_rng(seed), np.arange(at_door + from_photos) < at_door
    noise = np.triu(random.normal(size=(len(shares), len(shares))), 1)
    likeness = noise + noise.T + look * np.outer(shares, shares) + 12 * np.eye(len(shares))
    scores = random.normal(size=(probes, len(shares))) + look * shares
    return Cohort.of(likeness, range(1)), scores.astype(np.float32)


@pytest.mark.parametrize(("at_door", "from_photos"), [(5, 0), (40, 0), (5, 20), (5, 95)])
def test_a_shared_look_is_taken_off_however_many_others_came_from_photos(at_door, from_photos):
    stores = [store(at_door, from_photos, 3, seed) for seed in range(50)]
    before = np.mean([scores[:, 0] >= THRESHOLD for _, scores in stores])
    after = np.mean([cohort.tightened(scores) >= THRESHOLD for cohort, scores in stores])
    assert before > 0.03 and after < before / (5 if from_photos else 30)


@pytest.mark.parametrize("people", [3, 5, 20, 101])
def test_where_nothing_is_shared_an_owner_loses_next_to_nothing(people):
    losses = []
    for seed in range(50):
        cohort, scores = store(people, 0, 0, seed, probes=20)
        scores = 0.7 * cohort.likeness[0] + 0.7 * scores  # An owner resembles whomever their template does.
        losses.append(scores[:, :1] - cohort.tightened(scores))
    assert np.mean(losses) < 0.3


@pytest.mark.parametrize(("names", "people"), [(2, 2), (2, 3), (2, 6), (3, 3), (3, 30), (6, 6)])
def test_twins_and_one_person_under_several_names_still_get_in(names, people):
    cohort, scores = store(names, people - names, 10)
    assert np.mean(cohort.tightened(scores) >= THRESHOLD) > 0.9


@given(st.integers(1, 130), st.floats(-3, 8), st.integers(0, 1000))
def test_it_only_ever_tightens_and_what_is_no_number_stays_refused(people, look, seed):
    cohort, scores = store(people, 0, look, seed, probes=5)
    scores[0], scores[1, people // 2] = -np.inf, -np.inf
    tightened = cohort.tightened(scores)
    assert (tightened <= scores[:, :1]).all() and tightened[0, 0] == -np.inf and np.isfinite(tightened[2:]).all()


def test_leaving_someone_out_is_the_same_as_never_enrolling_them():
    cohort, scores = store(6, 9, 3)
    for absent in range(1, 15):
        rest = np.delete(np.arange(15), absent)
        never = Cohort.of(cohort.likeness[np.ix_(rest, rest)], range(1)).tightened(scores[:, rest])
        assert cohort.without(absent).tightened(scores) == pytest.approx(never, abs=1e-4)


@given(st.integers(1, 400), st.data())
def test_a_window_holds_its_person_and_a_whole_cohort(people, data):
    near = window(place := data.draw(st.integers(0, people - 1)), people)
    assert place in near and len(near) == min(people, COHORT + 1) and 0 <= near.start < near.stop <= people


def through_blinds(person, number=1):
    picture = face(person, number)
    return (picture * (0.9 + 0.1 * np.sin(np.arange(len(picture)) * 0.9))[:, None, None]).astype(np.uint8)


@pytest.fixture
def old(cli, tiny, empty_home):
    """A store with the bundle of format 1, which has no shipped cohort."""
    cli("bundle", "install", tiny)
    with Verifier(empty_home) as verifier:
        yield verifier


def test_an_old_bundle_is_guarded_as_people_come_and_go(old):
    def scores():
        return np.array([old.check(INTACT[0], through_blinds(person)).score for person in INTACT[7:]])

    old.enroll(INTACT[0], through_blinds(INTACT[0]))
    alone = scores()
    for person in INTACT[1:7]:
        old.enroll(person, through_blinds(person))
    assert alone.mean() > 2 and (scores() < alone - 1).all()
    assert old.compare(through_blinds(INTACT[7]))[INTACT[0]].score == pytest.approx(scores()[0], abs=1e-3)
    for person in INTACT[1:7]:
        old.store.remove(person)
    assert scores() == pytest.approx(alone, abs=1e-3)


def test_a_check_reads_no_more_templates_of_a_large_store_and_scores_as_comparing_does(old, monkeypatch):
    old.enroll("first", through_blinds(ANA))
    (template,), random = stack_templates(old.store.templates().values()), np.random.default_rng(0)
    with old.store.database.transaction():
        for number in range(450):
            another = template + np.r_[random.normal(0, 0.15, len(template) - 6), np.zeros(6)]
            old.store.enrol(f"person {number:03}", another.astype("<f4").tobytes(), [])
    everyone, opened = old.compare(through_blinds(ANA, 2)), []
    monkeypatch.setattr(vault := old.store.vault(), "open", lambda *a, real=vault.open: opened.append(1) or real(*a))
    for name in ("person 000", "person 101", "person 225", "person 449", "first"):
        opened.clear()
        assert old.check(name, through_blinds(ANA, 2)).score == pytest.approx(everyone[name].score, abs=1e-3)
        assert COHORT < len(opened) <= 2 * COHORT + 1


def test_someone_elses_damaged_template_keeps_nobody_out(verifier):
    verifier.store.database.run("UPDATE people SET template = x'00' WHERE key = 'ben'")
    assert verifier.check("ana", orl(ANA, 6)).accepted


def test_evaluate_scores_each_stranger_as_a_board_without_them_would(cli, tiny, old, tmp_path):
    for person in INTACT[:6]:
        for number in (1, 2):
            save(tmp_path / "site" / person / f"{number}.png", through_blinds(person, number))
    closest = cli("evaluate", "site", "--bundle", tiny, "--json").json["closest_impostors"][0]
    for person in set(INTACT[:6]) - {closest["person"]}:
        old.enroll(person, through_blinds(person))
    assert old.check(closest["claimed"], closest["path"]).score == pytest.approx(closest["score"], abs=1e-3)
    gallery = old.galleries.claimed(closest["claimed"])
    alone = Gallery(gallery.engine, gallery.names, gallery.templates[[gallery.first]])
    seen = observe_nearest(through_blinds(closest["person"], 2), gallery.engine.locator)
    features = gallery.engine.embed(gallery.engine.register(seen.image, [seen.face.points]))
    assert alone.scores(features, seen.quality.vector[None]).item() > closest["score"] + 0.5


def doctor(cli, part):
    return [line for line in cli("doctor", "--device", "absent.mp4").out.splitlines() if line[7:].startswith(part)]


def test_doctor_gives_the_rate_among_the_enrolled_with_its_bound(cli, home, tmp_path):
    cli("enroll", "--people", people_folder(tmp_path / "more", ["s10", "s12", "s16"]))
    (line,) = doctor(cli, "strangers")
    assert line.startswith("ok") and "0 of 10 pairs" in line and "at most 0.3 " in line and "too few" in line
    cli("enroll", "ana again", *photos(ANA, 8)[5:])
    (line,) = doctor(cli, "strangers")
    assert line.startswith("warn") and "1 of 15 pairs" in line and "(ana and ana again)" in line


def test_doctor_names_an_old_bundle_and_whoever_was_enrolled_in_a_mask(cli, old):
    engine, picture = old.galleries.engine(), face(ANA).copy()
    bare = engine.locator.main_face(picture)
    picture[round(bare.points[2, 1]) - 8 :] = 200
    samples = [Sample.cut(picture, bare).data]
    old.store.enrol("masked", template_of(engine, samples), samples)
    old.enroll("bare", photos("s6"))
    (line,) = doctor(cli, "samples")
    assert "masked would not be enrolled" in line and "take off the mask" in line and "bare" not in line
    assert "export it again" in doctor(cli, "bundle")[-1]


@pytest.mark.parametrize(("errors", "trials"), [(0, 1000), (1, 5000), (7, 40_000)])
def test_doctors_bound_is_the_binomial_one(errors, trials):
    assert upper_bound(errors, trials) == pytest.approx(binomial_bound(errors, trials), rel=0.015)
