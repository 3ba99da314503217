"""The default bundle, on real faces."""

import shutil

import cv2
import numpy as np
import pytest

from common import peer_models
from edgeverify import Verifier
from edgeverify.bundle.engine import Engine
from edgeverify.bundle.networks import LiteNetwork, OnnxNetwork
from edgeverify.bundle.passive import reference_pattern
from edgeverify.capture.video import Recording
from edgeverify.enrolling.roster import read_dataset
from edgeverify.face.register import MEAN_FACE, Crop
from edgeverify.testing.stream import MjpegCamera
from edgeverify_export.bundling.shipped import shipped_bundle
from edgeverify_export.networks import hub
from edgeverify_export.networks.minifasnet import MINIFASNET, convert_minifasnet
from edgeverify_export.networks.sface import convert_sface
from scenes import ANA, FACES, MODELS, SHARED, face, needs_shared, orl

pytestmark = needs_shared


@pytest.fixture(autouse=True)
def _models(monkeypatch):
    monkeypatch.setenv("EDGEVERIFY_MODELS", str(MODELS))


def gt(person, session):
    return [row.path for row in read_dataset(FACES / "gt.csv") if (row.person, row.get("session")) == (person, session)]


def test_first_run_builds_neural(cli):
    assert cli("enroll", "one", *gt("s01", "1")).code == 0
    probes = gt("s01", "3")[0], gt("s02", "3")[0], sorted((FACES / "no-face").iterdir())[0]
    lines = cli("check", "one", *probes, "--json").lines
    assert [(line["bundle"], line["outcome"]) for line in lines] == [
        ("neural", o) for o in ("accept", "reject", "no_face")
    ]


def test_a_talking_video_as_a_camera_and_as_a_stream(cli):
    own, other = sorted((FACES / "clips/talking").iterdir())[:2]
    assert cli("enroll", "one", "--camera", "--device", own).code == 0
    for clip, code in ((own, 0), (other, 1)):
        assert cli("check", "one", "--camera", "--device", clip, "--liveness", "off").code == code
        with MjpegCamera(*(frame.image for frame in Recording(clip).frames()), rate=25) as stream:
            assert cli("check", "one", "--camera", "--device", stream.url, "--liveness", "off").code == code
    assert cli("check", "one", "--camera", "--device", own, "--json").json["liveness"] == "failed"


def test_a_bundle_with_people_works_in_a_second_store(cli, tmp_path):
    (tmp_path / "members/one").mkdir(parents=True)
    for path in gt("s01", "1"):
        shutil.copy(path, tmp_path / "members/one")
    assert cli("export", "-o", "door.evb", "--people", "members").code == 0
    assert (tmp_path / "door.evb").stat().st_size <= 14_000_000
    assert "added: one" in cli("bundle", "install", "door.evb").out
    assert [cli("check", "one", gt(person, "3")[0]).code for person in ("s01", "s02")] == [0, 1]


def test_upgrading_keeps_everyone_enrolled(cli, home):
    assert "rebuilt 2 templates" in cli("bundle", "install", "neural").out
    assert [cli("check", name, orl(ANA, 6)).code for name in ("ana", "ben")] == [0, 1]


def test_twins_get_a_warning(empty_home):
    rows = [row for row in read_dataset(FACES / "muct.csv") if row.get("split") == "twins"]
    people = {row.person: [each.path for each in rows if each.person == row.person][:4] for row in rows}
    with Verifier(empty_home) as verifier:
        warnings = [warning for name, paths in people.items() for warning in verifier.enroll(name, paths).warnings]
    assert any("looks like" in warning for warning in warnings)


def test_the_converted_sface_agrees_with_opencv():
    crop = Crop(112, 112, MEAN_FACE).cut(cv2.multiply(face(ANA), (0.6, 0.8, 1.0, 0)), MEAN_FACE - (10, 0))
    theirs = cv2.FaceRecognizerSF.create(peer_models(MODELS)[1], "").feature(crop)[0]
    networks = convert_sface(hub.fetch(hub.SFACE, MODELS)), shipped_bundle("neural", MODELS).members["sface.tflite"]
    plain, adapted = (LiteNetwork(network)(image=crop[None])[0][0] for network in networks)
    cosines = [ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs) for ours in (plain, adapted)]
    assert cosines[0] > 0.998 > cosines[1] > 0.8


def test_the_converted_minifasnet_agrees_with_ncnn():
    ncnn = pytest.importorskip("ncnn", reason="needs ncnn, the oracle for this conversion")

    def oracle(number, picture, output):
        network = ncnn.Net()
        network.opt.use_fp16_storage = network.opt.use_fp16_packed = network.opt.use_fp16_arithmetic = False
        network.load_param(str(MODELS / f"model_{number}.param"))
        network.load_model(str(MODELS / f"model_{number}.bin"))
        planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
        with network.create_extractor() as extractor:
            extractor.input("data", ncnn.Mat(planes).clone())
            return np.array(extractor.extract(output)[1])

    near, wide = reference_pattern(), cv2.resize(cv2.imread(str(gt("s01", "1")[0])), (80, 80))
    live, logits = OnnxNetwork(convert_minifasnet(MODELS))(near=near[None], wide=wide[None])
    assert logits[0] == pytest.approx(np.r_[oracle(1, near, "fc_blob2"), oracle(2, wide, "fc_blob2")], abs=0.03)
    assert live[0] == pytest.approx((oracle(1, near, "softmax")[1] + oracle(2, wide, "softmax")[1]) / 2, abs=0.005)
    assert MINIFASNET.reference == pytest.approx([x for n in (1, 2) for x in oracle(n, near, "fc_blob2")], abs=1e-3)


def test_a_models_folder_without_minifasnet_gives_the_same_bundle_but_for_that_check(tmp_path, caplog):
    for model in (hub.YUNET, hub.SFACE):
        (tmp_path / model.file).symlink_to(MODELS / model.file)
    plain, whole = shipped_bundle("neural", tmp_path), shipped_bundle("neural", MODELS)
    assert "model_1.param" in caplog.text and "83329c97ba1153e2bbdd374dee1b5d33a7367dc7" in caplog.text
    assert (plain.manifest.passive, whole.manifest.passive) == (None, MINIFASNET) and Engine(plain).self_test()
    assert whole.without_passive() == plain and whole.template_kind == plain.template_kind


def test_passive_opens_for_a_live_clip_and_not_for_a_print(cli):
    assert cli("enroll", "one", FACES / "nuaa/0001").code == 0
    clips = FACES / "clips/live/0001_00_00_01.mp4", FACES / "clips/print/0001_00_01_03.mp4"
    assert [line["outcome"] for line in cli("check", "one", *clips, "--json").lines] == ["accept", "accept"]
    lines = cli("check", "one", *clips, "--liveness", "passive", "--json").lines
    assert [(line["liveness"], line["checks"]) for line in lines] == [("passed", ["passive"]), ("failed", ["passive"])]


@pytest.mark.parametrize("bundle", ["neural", "classic"])
def test_clips_of_bent_prints_and_faded_stills_fail_where_a_turn_passes(cli, bundle):
    cli("bundle", "install", bundle)
    expected = {"turn": "passed", "print-curved": "failed", "print-folded": "failed", "slides-faded": "failed"}
    for name, liveness in expected.items():
        clip = SHARED / "cases" / f"{name}.mp4"
        assert cli("enroll", "one", clip, "--replace").code == 0
        assert cli("check", "one", clip, "--liveness", "turn", "--json").json["liveness"] == liveness
