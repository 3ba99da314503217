"""The checks of a turn that need no model: what each refuses, and how people may move."""

import shutil

import cv2
import numpy as np
import pytest

from attempts import attempted
from edgeverify import Verifier
from edgeverify.base.decision import LivenessMode
from edgeverify.checking.attempt import Policy
from edgeverify.diagnostics.liveness import anyone
from edgeverify.liveness.relief import relief
from fakes import BENDS, Sheet, slideshow
from filming import Portrait, filmed
from heads import Head
from scenes import ANA, FIXTURES, STRANGER, face, head_turn, scene, turned, wall

TURN = Policy(fmr=1e-4, liveness=LivenessMode.TURN)
SWING = np.r_[np.zeros(4), np.sin(np.linspace(0, 2 * np.pi, 30))]


@pytest.fixture
def failed(verifier):
    """The checks that these frames do not pass. Unless a name is claimed, every face matches."""

    def run(frames, rate=10, name=None):
        gallery = verifier.galleries.claimed(name) if name else anyone(verifier.galleries.engine())
        attempt = attempted(gallery, frames, rate, TURN)
        names = [reading.check for reading in attempt.readings() if not reading.passed]
        assert attempt.readings() and attempt.decision().accepted == (not names)
        return names

    return run


@pytest.fixture
def portrait(verifier):
    picture = scene(face(ANA))
    return Portrait.of(picture, verifier.locate(picture), 130)


def stills(count):
    return [scene(turned(face(ANA), amount)) for amount in np.linspace(-1, 1, count)]


@pytest.mark.parametrize("rate", [5, 30])
def test_a_head_passes_through_a_poor_camera(failed, portrait, rate):
    random = np.random.default_rng(rate)
    poses = np.interp(np.arange(0, 4, 1 / rate), (0, 0.6, 1.2, 1.8, 2.8, 4), (0, 0, 0.5, 0.5, -0.5, -0.5))
    assert failed(filmed(map(Head(portrait, random).turned, poses), rate, random), rate) == []


@pytest.mark.parametrize(("bend", "axis"), [("curved", 0), ("folded", 0), ("pleated", 0), ("folded", np.pi / 2)])
def test_the_relief_tells_bent_paper_from_a_head(failed, portrait, bend, axis):
    sheets = [Sheet(portrait, BENDS[bend], axis, np.random.default_rng(seed)) for seed in range(4)]
    ends = [failed([sheet.shown(0.85 * amount) for amount in SWING]) for sheet in sheets]
    assert all("relief" in names for names in ends)
    assert ["relief"] in ends or bend == "pleated"  # Pleats seldom even look like a turn.


def test_relief_is_the_flattest_line_over_the_steepest():
    ball, ridge, noise = np.array([0.8, 0.8]), np.array([0.0, 0.8]), np.array([0.01, 0.01])
    assert [relief([[each], [each]]) for each in (ball, ridge, noise)] == pytest.approx([1, 0, 0.02])
    assert relief([[ridge, ridge, ball], [ridge]]) == 0


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize(("count", "hold", "fade"), [(6, 0.4, 0), (12, 0.4, 0), (3, 0.2, 0.8), (7, 0, 0.6)])
def test_the_motion_tells_stills_from_a_head(failed, rate, count, hold, fade):
    seconds = 1 + 1.5 * count * (hold + fade)
    assert failed(slideshow(stills(count), hold, fade, rate, seconds), rate)[0] == "motion"


def test_stills_gain_nothing_from_a_shaking_hand(failed):
    def shaken(index, frame):
        return cv2.warpAffine(frame, cv2.getRotationMatrix2D((320, 400), 3 * np.sin(index), 1), (640, 480))

    frames = slideshow(stills(7), 0.3, 0.2, 10, 6)
    assert failed([shaken(*each) for each in enumerate(frames)]) == ["motion"]


def test_someone_else_cannot_make_the_movement_between_the_owners_stills(failed):
    frames = [scene(turned(face(ANA if abs(amount) > 0.9 or amount == 0 else STRANGER), amount)) for amount in SWING]
    assert failed(frames) == [] and "motion" in failed(frames, name="ana")


def test_a_quick_turn_may_pause_at_every_stop(failed):
    amounts = [0] * 4 + [0.5] + [1] * 3 + [0.5] + [0] * 3 + [-0.5] + [-1] * 3
    assert failed([scene(turned(face(ANA), amount)) for amount in amounts], 5) == []


def test_a_camera_may_repeat_frames_and_a_person_may_be_slow(failed):
    assert failed([frame for frame in head_turn(face(ANA), 30) for _ in range(3)], 30) == []
    assert failed(head_turn(face(ANA), 100), 10) == []


@pytest.mark.parametrize(("reach", "seconds", "passes"), [(0.75, 1.5, True), (0.75, 3, False), (0.3, 1.5, False)])
def test_the_face_may_be_lost_for_a_moment_but_only_in_profile(verifier, portrait, reach, seconds, passes):
    head, away = Head(portrait, np.random.default_rng(0)), [wall((320, 320))] * round(10 * seconds)
    out, back = np.r_[np.zeros(4), np.linspace(0, reach, 8)], np.linspace(reach, -0.5, 14)
    frames = [*map(head.turned, out), *away, *map(head.turned, back)]
    walk_up = Policy(fmr=1e-4, liveness=LivenessMode.TURN, walk_up=True)
    decision = attempted(anyone(verifier.galleries.engine()), frames, 10, walk_up).decision()
    assert decision.liveness == ("passed" if passes else "failed")


def test_a_store_of_format_1_gains_the_checks_that_need_no_model(empty_home):
    with Verifier(shutil.copytree(FIXTURES / "format-1-store", empty_home)) as verifier:
        decision = verifier.check("drawn", FIXTURES / "drawn.png", liveness="turn")
    assert (decision.liveness, decision.checks) == ("failed", ("turn", "motion", "relief"))
