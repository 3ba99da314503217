"""Enrolment refuses what it can't make safe, and says what to do."""

import cv2
import numpy as np
import pytest

from edgeverify.base.errors import NoFaceError
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling import sampling
from edgeverify.enrolling.inspection import flaw_of
from edgeverify.face.advice import Advice
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify_export.data.conditions.doors import Door
from edgeverify_export.data.conditions.shot import Shot
from scenes import ANA, INTACT, SHARED, STRANGER, backlit, face, head_turn, needs_shared, save, scene, wall
from unforeseen import UNSAFE


@pytest.fixture(scope="module")
def shots():
    locator, pictures = Engine(classic_bundle()).locator, [scene(face(person), 1.5) for person in INTACT]
    return dict(zip(INTACT, (Shot(image, locator.main_face(image)) for image in pictures), strict=True))


def flaws(shots, look):
    return [flaw_of((shot := look(each)).image, shot.face) for each in shots.values()]


@pytest.mark.parametrize(
    ("look", "flaw"),
    [
        (UNSAFE["mask up to the eyes"], Advice.MOUTH_COVERED),
        (Door("sunglasses"), Advice.EYES_COVERED),
        (UNSAFE["long smear"], Advice.SMEARED),
        (UNSAFE["negative"], Advice.NEGATIVE),
        (UNSAFE["half width"], Advice.SQUEEZED),
        (lambda shot: shot.showing(backlit(shot.image, shot.face, 1 / 9)), Advice.SILHOUETTE),
        (lambda shot: shot.showing(shot.image / 20 + 100), Advice.FAINT),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_flaw_is_named(shots, look, flaw):
    assert flaws(shots, look).count(flaw) >= len(shots) - 1


@pytest.mark.parametrize("kind", ["wide_lens", "infrared", "thin_stream", "mjpeg", "hard_light"])
def test_a_poor_camera_is_no_flaw(shots, kind):
    assert set(flaws(shots, Door(kind, 5))) == {None}


def test_a_dark_face_before_a_white_wall_is_no_silhouette_while_its_features_show(shots):
    assert set(flaws(shots, lambda shot: shot.showing(backlit(shot.image, shot.face, 0.35)))) == {None}


def test_a_refusal_says_what_to_do_and_changes_nothing(cli, home, names, shots, tmp_path):
    smeared = save(tmp_path / "smeared.png", UNSAFE["long smear"](shots[STRANGER]).image)
    assert cli("enroll", "cy", smeared).refused(3, "smeared.png", "hold still")
    assert cli("enroll", "ana", "--replace", smeared).code == 3 and names() == ["ana", "ben"]
    ran = cli("enroll", "cy", smeared, save(tmp_path / "sharp.png", shots[STRANGER].image))
    assert ran.code == 0 and "1 sample" in ran.out and "left out" in ran.err and "smeared" in ran.err


def test_a_face_that_cannot_be_enrolled_is_still_scored(verifier, shots):
    shot = Door("sunglasses")(shots[ANA])
    assert flaw_of(shot.image, shot.face) and verifier.check("ana", shot.image).score > 2


def test_at_the_camera_a_hint_is_given_until_the_glasses_come_off(verifier, shots):
    hints, covered = [], [Door("sunglasses")(shots[STRANGER]).image] * 40
    with pytest.raises(NoFaceError, match="take off dark glasses"):
        verifier.enroll_camera("cy", ScriptedCamera(covered))
    camera = ScriptedCamera([*covered, *[shots[STRANGER].image] * 50])
    assert verifier.enroll_camera("cy", camera, hint=hints.append).samples
    assert Advice.EYES_COVERED.hint in hints[:-1] and hints[-1] != Advice.EYES_COVERED.hint


def test_a_flaw_that_is_missed_in_one_frame_of_a_video_enrols_nobody(verifier, monkeypatch):
    verdicts = iter([Advice.SQUEEZED, None, *[Advice.SQUEEZED] * 99])
    monkeypatch.setattr(sampling, "flaw_of", lambda *_: next(verdicts))
    with pytest.raises(NoFaceError, match="true proportions"):
        verifier.enroll_camera("cy", ScriptedCamera(head_turn(face(STRANGER))))


@pytest.mark.parametrize("gain", [0, 1 / 40])
def test_a_silhouette_is_no_face_with_a_hint(verifier, shots, gain):
    picture, hints = backlit(shots[ANA].image, shots[ANA].face, gain, size=1.5), []
    decisions = (
        verifier.check("ana", picture),
        verifier.check_camera("ana", ScriptedCamera([picture] * 9), hint=hints.append),
    )
    assert {(each.outcome, each.reason) for each in decisions} == {("no_face", "light from behind")}
    assert hints == ["light from behind: come closer"]


def test_an_empty_picture_is_not_blamed_on_the_light_behind(verifier):
    pictures = wall(level=255), wall(level=30), cv2.rectangle(wall(level=255), (0, 0), (150, 480), (0, 0, 0), -1)
    assert {verifier.check("ana", picture).reason for picture in pictures} == {"no face found"}
    assert verifier.check("ana", np.zeros((1, 1, 3), np.uint8)).reason == "too dark"


@needs_shared
@pytest.mark.parametrize("bundle", ["neural", "classic"])
def test_the_cases_from_the_field(cli, monkeypatch, bundle):
    monkeypatch.setenv("EDGEVERIFY_MODELS", str(SHARED / "models"))
    cli("bundle", "install", bundle)
    assert cli("enroll", "one", SHARED / "cases/owner-mask.jpg").refused(3, "take off the mask")
    assert cli("enroll", "one", SHARED / "cases/squeezed-owner.mp4").refused(3, "squeezed")
    assert cli("enroll", "one", SHARED / "cases/backlit-probe.png").refused(3, "light from behind")
    assert (ran := cli("enroll", "one", SHARED / "cases/backlit-owner.jpg")).code == 0 and "poor" not in ran.err
    result = cli("check", "one", SHARED / "cases/backlit-probe.png", "--json").json
    assert (result["outcome"], result["reason"]) == ("no_face", "light from behind") or result["outcome"] == "accept"
