"""What a run of frames may and may not prove."""

import cv2
import numpy as np
import pytest

from edgeverify.base.decision import LivenessMode
from edgeverify.checking.attempt import Policy
from edgeverify.checking.gallery import Gallery
from edgeverify.checking.looks import LOOKS, POOLED
from edgeverify.liveness.turn import Turn
from edgeverify.testing.scripted import ScriptedCamera
from scenes import ANA, BEN, STRANGER, face, head_turn, photos, scene, turned, video, wall

LIVE, PLAIN = (Policy(fmr=1e-4, liveness=mode) for mode in (LivenessMode.TURN, LivenessMode.OFF))
OWNER, OTHER = scene(face(ANA, 1)), scene(face(STRANGER, 1))


def attempt(verifier, pictures, rate=15, name="ana", policy=PLAIN, hint=None):
    return verifier.checker.on_camera(name, ScriptedCamera(pictures, rate), policy, deadline=0, hint=hint)


def test_frames_are_pooled_and_the_threshold_pays_for_each_look(verifier):
    decision = attempt(verifier, [OWNER] * 30)
    assert (decision.outcome, decision.frames, decision.liveness) == ("accept", POOLED, "not_checked")
    assert decision.threshold == verifier.galleries.engine().bundle.threshold(1e-4 / LOOKS)


def test_an_impostor_gets_a_fixed_number_of_chances(verifier, monkeypatch):
    real, scored = Gallery.score, []
    monkeypatch.setattr(Gallery, "score", lambda *arguments: scored.append(1) or real(*arguments))
    assert attempt(verifier, [OTHER] * 200 + [OWNER] * 30).outcome == "reject"
    assert len(scored) == LOOKS * POOLED


def test_one_lucky_frame_decides_nothing(verifier):
    assert attempt(verifier, [OTHER, OWNER] + [OTHER] * 40).outcome == "reject"


def test_only_a_file_can_be_judged_on_fewer_frames_than_a_look(verifier, tmp_path):
    assert [attempt(verifier, [OWNER] * count).outcome for count in (1, 2, 3)] == ["no_face", "no_face", "accept"]
    assert verifier.check("ana", video(tmp_path / "one.mp4", [OWNER])).accepted


def test_black_and_washed_out_first_frames_are_skipped(verifier):
    start = [wall(level=0)] * 4 + [cv2.add(OWNER, wall(level=200))] * 4
    assert attempt(verifier, start + [OWNER] * 9).accepted
    verifier.enroll_camera("cy", ScriptedCamera(start + [OTHER] * 30))
    assert verifier.check("cy", face(STRANGER, 2)).accepted


def test_infrared_with_every_other_frame_dark(verifier):
    lit = scene(face(ANA, 6), background=wall(level=0))
    assert attempt(verifier, [lit, lit // 30] * 9).accepted
    dark = attempt(verifier, [wall(level=0)] * 9)
    assert (dark.outcome, dark.reason) == ("no_face", "too dark")


def test_only_the_main_face_counts(verifier):
    def pair(front, behind):
        return [scene(face(front), 2.4, (240, 260), scene(face(behind), 1.1, (520, 150)))] * 30

    assert attempt(verifier, pair(STRANGER, ANA)).outcome == "reject"
    assert attempt(verifier, pair(ANA, STRANGER)).accepted
    assert not verifier.check("ana", pair(STRANGER, ANA)[0]).accepted


def tilted_head(degrees):
    picture = cv2.copyMakeBorder(face(STRANGER), 20, 20, 30, 30, cv2.BORDER_CONSTANT, value=(110,) * 3)
    turn = cv2.getRotationMatrix2D((76, 76), degrees, 1)
    return cv2.warpAffine(picture, turn, (152, 152), borderValue=(110,) * 3)


IN_FRONT = {
    "tilted": lambda: (tilted_head(60), (220, 260)),
    "on its side": lambda: (tilted_head(-90), (220, 260)),
    "in silhouette": lambda: (face(STRANGER) // 40, (220, 260)),
    "half out of the picture": lambda: (face(STRANGER), (0, 260)),
}


@pytest.mark.parametrize("how", IN_FRONT)
def test_someone_nearer_whose_face_cannot_be_used_does_not_hand_the_attempt_to_the_owner_behind(verifier, how):
    behind, (picture, at) = scene(face(ANA), 1.3, (520, 170)), IN_FRONT[how]()
    both = scene(picture, 2.6, at, behind)
    assert attempt(verifier, [behind] * 30).accepted
    assert not attempt(verifier, [both] * 60).accepted and not verifier.check("ana", both).accepted
    assert not any(verifier.compare(both).values())


def test_a_passer_by_is_no_failure(verifier):
    walking = [scene(face(STRANGER), 1.2, (x, 240)) for x in range(60, 600, 30)]
    assert attempt(verifier, walking).outcome == "no_face"


def test_a_removal_or_a_replacement_counts_in_mid_attempt(verifier):
    assert attempt(verifier, [OWNER, OWNER, lambda: verifier.store.remove("ana"), OWNER]).outcome == "unknown_person"
    ben = [scene(face(BEN))] * 2
    swap = [*ben, lambda: verifier.enroll("ben", photos(STRANGER), replace=True), *ben * 20]
    assert attempt(verifier, swap, name="ben").outcome == "reject"


def test_a_crash_in_any_step_is_no_accept(verifier, monkeypatch):
    monkeypatch.setattr(Turn, "passed", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        attempt(verifier, head_turn(face(ANA)), policy=LIVE)


@pytest.mark.parametrize("rate", [5, 30])
def test_a_turn_passes(verifier, rate):
    hints = []
    decision = attempt(verifier, head_turn(face(ANA), 4 * rate), rate, policy=LIVE, hint=hints.append)
    assert (decision.outcome, decision.liveness) == ("accept", "passed")
    assert hints[0] == "turn your head slowly to one side" and "other side" in hints[1]


def tilted(step):
    corners = np.float32([(0, 0), (640, 0), (640, 480), (0, 480)])
    lean = np.float32([(90, -70), (-90, 70), (-90, -70), (90, 70)]) * np.float32(np.sin(max(step - 4, 0) / 6))
    return cv2.warpPerspective(OWNER, cv2.getPerspectiveTransform(corners, corners + lean), (640, 480))


FAKES = {
    "still": lambda: [OWNER] * 60,
    "shaken": lambda: [scene(face(ANA), 2, (320 + 25 * np.sin(i / 3), 240 + 9 * np.cos(i))) for i in range(60)],
    "tilted": lambda: [tilted(step) for step in range(80)],
    "three stills": lambda: [scene(turned(face(ANA), side)) for side in (0, 1, 0, -1, 1, -1) for _ in range(10)],
    "one side only": lambda: [scene(turned(face(ANA), abs(np.sin(i / 9)))) for i in range(60)],
    "a print, then someone else turning": lambda: [OWNER] * 9 + head_turn(face(STRANGER)),
}


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize("fake", FAKES)
def test_what_is_not_a_turn_never_passes(verifier, fake, rate):
    decision = attempt(verifier, FAKES[fake](), rate, policy=LIVE)
    assert (decision.outcome, decision.liveness) == ("reject", "failed") and "turn" in decision.reason


def test_a_turn_cannot_let_a_stranger_in(verifier):
    assert attempt(verifier, head_turn(face(STRANGER)), policy=LIVE).outcome == "reject"


def test_camera_enrolment_guides_and_discards_an_earlier_face(verifier):
    hints = []
    verifier.enroll_camera(
        "cy", ScriptedCamera([scene(face("s10"))] * 20 + head_turn(face(STRANGER))), hint=hints.append
    )
    assert "turn your head a little to one side" in hints
    assert [verifier.check("cy", face(person, 1)).accepted for person in ("s10", STRANGER)] == [False, True]
