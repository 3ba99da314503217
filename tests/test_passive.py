"""The passive check, with a network that takes a warm picture for a live face and a cold one for a screen."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from attempts import attempted
from edgeverify.base.decision import LivenessMode, Stopwatch
from edgeverify.base.errors import BundleError, InputError
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.bundle.manifest import PassiveNetwork
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.looks import LOOKS, POOLED
from edgeverify.enrolling.install import install
from edgeverify.face.register import MEAN_FACE, Face
from edgeverify.face.surroundings import surroundings
from edgeverify.liveness.colour import has_colour
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify_export.graphs.tensor import Graph, mean
from filming import frames_of
from scenes import ANA, STRANGER, face, head_turn, scene, video, wall

TURN, PASSIVE = (Policy(fmr=1e-4, liveness=mode) for mode in (LivenessMode.TURN, LivenessMode.PASSIVE))
ENTRY = PassiveNetwork(name="warmth", views={"near": 2.7}, threshold=0.5, reference=[60])
OWNER, OTHER = scene(face(ANA)), scene(face(STRANGER))


def with_network(entry=ENTRY, gain=1.0):
    graph = Graph()
    colours = mean(graph.input("near", (None, 80, 80, 3), np.uint8).float(), 1, 2)
    warmth = colours.take(2) - colours.take(0)
    network = graph.model(live=((warmth - 2) * gain).op("Sigmoid"), logits=warmth)
    return classic_bundle().with_passive(entry, network, "MIT")


def live(picture):
    return cv2.add(picture, (0, 0, 12, 0))


def screen(picture):
    return cv2.add(picture, (12, 0, 0, 0))


@pytest.fixture
def decide(verifier):
    install(verifier.store, with_network())
    return lambda frames, policy: attempted(verifier.galleries.claimed("ana"), frames, 15, policy).decision()


def test_passive_asks_nothing_and_takes_one_look(decide):
    decision = decide([live(OWNER)] * 30, PASSIVE)
    assert (decision.outcome, decision.liveness, decision.frames) == ("accept", "passed", POOLED)
    assert decision.checks == ("passive",)


def test_it_can_only_refuse(decide):
    refused = decide([screen(OWNER)] * 30, PASSIVE)
    assert (refused.outcome, refused.liveness) == ("reject", "failed") and "print or a screen" in refused.reason
    assert decide([live(OTHER)] * 40, PASSIVE).reason == "the face does not match"


def test_only_frames_that_match_are_judged(decide):
    assert not decide([live(OTHER), screen(OWNER), screen(OWNER)] + [live(OTHER)] * 40, PASSIVE).accepted
    assert not decide([live(OWNER), screen(OWNER), live(OTHER)], PASSIVE).accepted


def test_a_poor_start_can_be_outweighed_but_a_lucky_frame_is_not_enough(decide):
    assert decide([screen(OWNER)] * 3 + [live(OWNER)] * 30, PASSIVE).accepted
    assert not decide([screen(OWNER)] * 15 + [live(OWNER)] * 10, PASSIVE).accepted


def test_hiding_a_fake_between_tries_uses_up_the_chances(decide):
    def tries(count):
        return decide(([screen(OWNER)] * 6 + [wall()] * 12) * count + [live(OWNER)] * 9, PASSIVE)

    assert tries(LOOKS - 1).accepted
    assert tries(LOOKS).liveness == "failed" and "print or a screen" in tries(LOOKS).reason


def test_a_turn_needs_the_passive_check_too(decide):
    turn = head_turn(face(ANA))
    accepted = decide(map(live, turn), TURN)
    assert accepted.accepted and accepted.checks == ("turn", "motion", "relief", "passive")
    assert "print or a screen" in decide(map(screen, turn), TURN).reason
    assert "print or a screen" in decide([live(OWNER)] * 3 + [screen(f) for f in [OWNER] * 15 + turn], TURN).reason


def test_without_colour_it_abstains_under_turn_and_is_an_error_alone(decide):
    decision = decide(head_turn(face(ANA)), TURN)
    assert decision.accepted and decision.checks == ("turn", "motion", "relief")
    with pytest.raises(InputError, match="needs colour"):
        decide([OWNER] * 9, PASSIVE)
    assert decide([wall(level=0)] * 3 + [live(OWNER)] * 9, PASSIVE).accepted


def test_a_grey_picture_before_a_colour_camera_earns_nothing(decide):
    turn = head_turn(face(ANA))
    with_a_corner_of_the_room = [cv2.rectangle(frame.copy(), (0, 0), (8, 8), (90, 110, 130), -1) for frame in turn]
    for frames in (with_a_corner_of_the_room, [live(wall()), *turn]):
        assert "print or a screen" in decide(frames, TURN).reason


def test_a_decoders_rounding_is_no_colour_but_a_sensors_noise_is(tmp_path):
    assert not has_colour(frames_of(video(tmp_path / "grey.mp4", [OWNER] * 2))[1])
    assert has_colour(cv2.add(OWNER, np.random.default_rng(0).normal(0, 1, OWNER.shape), dtype=cv2.CV_8U))


def test_a_face_that_fills_the_picture_is_told_to_step_back(decide, verifier):
    close, hints = live(OWNER)[170:340, 235:405], []
    decision = verifier.checker.on_camera("ana", ScriptedCamera([close] * 9), PASSIVE, 0, hint=hints.append)
    assert (decision.outcome, decision.reason, hints) == ("no_face", "too near: step back", ["step back"])
    assert verifier.check("ana", close).accepted and not verifier.check("ana", close, liveness="passive").accepted


def test_a_photo_is_judged_on_its_one_frame(decide, verifier):
    decisions = [verifier.check("ana", tint(OWNER), liveness="passive") for tint in (live, screen)]
    assert [decision.liveness for decision in decisions] == ["passed", "failed"]


def test_a_view_is_moved_and_shrunk_to_stay_in_the_picture():
    rows, columns = np.mgrid[:200, :250].astype(np.uint8)
    picture, in_the_corner = np.dstack([columns, rows, rows]), Face(MEAN_FACE * 30 / 78 / 7 * 6)
    corners = [surroundings(picture, in_the_corner, scale)[[0, -1], [0, -1], :2] for scale in (4, 9)]
    assert np.ravel(corners).tolist() == pytest.approx([0, 0, 119, 119, 0, 0, 199, 199], abs=1)


def test_a_network_that_gives_no_number_refuses():
    judge = Engine(with_network(gain=np.nan)).passive
    assert judge.reading(live(OWNER), Face(MEAN_FACE)) == 0


def test_passive_is_an_error_without_a_network_even_in_mid_attempt(cli, decide, verifier, tiny):
    gallery = verifier.galleries.claimed("ana")
    attempt, plain = Attempt(gallery, PASSIVE, Stopwatch()), replace(gallery, engine=Engine(classic_bundle()))
    galleries = iter([gallery] * POOLED + [plain])
    with pytest.raises(BundleError, match="no passive check"):
        attempt.on_frames(ScriptedCamera([live(OWNER)] * 9).frames(), lambda: next(galleries))
    assert (attempt.decision().outcome, attempt.decision().liveness) == ("reject", "failed")
    cli("bundle", "install", tiny)
    clip = video(tiny.with_name("clip.mp4"), [live(OWNER)] * 5)
    assert cli("check", "ana", clip, "--liveness", "passive").refused(6, "bundle install neural")


def test_the_network_changes_no_template_or_score(verifier):
    before = verifier.check("ana", face(ANA, 6))
    assert install(verifier.store, with_network()).rebuilt == []
    after = verifier.check("ana", face(ANA, 6))
    assert (after.score, after.threshold, after.checks) == (before.score, before.threshold, ())


@pytest.mark.parametrize(
    ("change", "word"), [({"reference": [-60]}, "passive step"), ({"threshold": 0}, "faulty manifest (passive)")]
)
def test_a_faulty_network_is_not_installed(cli, home, tmp_path, change, word):
    (tmp_path / "bad.evb").write_bytes(with_network(replace(ENTRY, **change)).pack())
    assert cli("bundle", "install", "bad.evb").refused(6, word)


def test_doctor_shows_each_reading(cli, home, verifier, tmp_path):
    def lines(frames, *more):
        ran = cli("doctor", "--device", video(tmp_path / "clip.mp4", frames, 30), *more)
        return {line[7:18].strip(): " ".join(line.split()) for line in ran.out.splitlines()}

    assert "bundle install neural" in lines([OWNER] * 5)["passive"]
    install(verifier.store, with_network())
    found = lines([live(frame) for frame in head_turn(face(ANA), 40)] * 3, "--turn")
    assert all(found[check].startswith("ok") and "need" in found[check] for check in ("turn", "motion", "relief"))
    assert lines([live(OWNER)] * 5)["passive"].startswith("ok passive 1.00 by warmth")
    assert lines([screen(OWNER)] * 5)["passive"].startswith("warn passive 0.00")
    assert lines([OWNER] * 5)["passive"].startswith("warn passive abstains")
    (home / "config.toml").write_text('liveness = "passive"')
    assert lines([OWNER] * 5)["passive"].startswith("fault passive the passive check needs colour")
