"""The student and SFace's adapter, against PyTorch as the oracle."""

import io

import numpy as np
import onnx
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from edgeverify.base.errors import BundleError  # noqa: E402
from edgeverify.bundle.networks import LiteNetwork, OnnxNetwork  # noqa: E402
from edgeverify.face.register import MEAN_FACE, Face  # noqa: E402
from edgeverify_export.data.conditions.perturbations import perturbed  # noqa: E402
from edgeverify_export.data.conditions.shot import Shot  # noqa: E402
from edgeverify_export.graphs.channels import LEARNED_CROP, SFACE_CROP  # noqa: E402
from edgeverify_export.networks import hub  # noqa: E402
from edgeverify_export.networks.sface import convert_sface, sface_layers  # noqa: E402
from edgeverify_export.training import lessons as lessons_module  # noqa: E402
from edgeverify_export.training import student, views  # noqa: E402
from edgeverify_export.training.adapter import QuickPrelu, adapted_sface, adapter_file  # noqa: E402
from edgeverify_export.training.exporting import embedder_to_onnx  # noqa: E402
from edgeverify_export.training.layers import descend  # noqa: E402
from edgeverify_export.training.lessons import prepare_lessons  # noqa: E402
from edgeverify_export.training.losses import embedding_loss  # noqa: E402
from edgeverify_export.training.portraits import neural_locator, npz  # noqa: E402
from edgeverify_export.training.quantising import quantised  # noqa: E402
from edgeverify_export.training.student import Student, StudentCourse  # noqa: E402
from edgeverify_export.training.targets import unit  # noqa: E402
from edgeverify_export.training.teacher import Frozen, SFace, as_array  # noqa: E402
from scenes import ANA, BEN, INTACT, MODELS, ROOT, face, needs_shared, orl  # noqa: E402

WORLD, OTHERS = INTACT[:4], INTACT[4:6]


@pytest.fixture(autouse=True)
def _seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def original():
    return hub.fetch(hub.SFACE, MODELS)


def crops(crop):
    tinted = ((face(person) * (0.6, 0.8, 1.0)).astype(np.uint8) for person in (ANA, BEN, WORLD[0]))
    return np.stack([crop.cut(image, MEAN_FACE - (10, 0)) for image in tinted])


def cosines(first, second):
    return (unit(first) * unit(second)).sum(1)


def test_the_exported_student_agrees_with_pytorch_and_fits_its_budget():
    network, images = Student(), crops(LEARNED_CROP)
    torch.optim.swa_utils.update_bn([torch.from_numpy(images)], network)
    model = embedder_to_onnx(network, LEARNED_CROP)
    expected = as_array(network(torch.from_numpy(images)))
    for count in (1, 3):
        (found,) = OnnxNetwork(model)(image=images[:count])
        assert found.shape == (count, 128)
        assert np.abs(found - expected[:count]).max() < 0.02 * np.abs(expected).max()
    onnx.checker.check_model(model, full_check=True)
    assert len(model) < 3_500_000
    assert str(ROOT).encode() not in model and b"site-packages" not in model

    small = quantised(model, [images])
    assert cosines(OnnxNetwork(small)(image=images)[0], expected).min() > 0.98
    assert len(small) < 0.6 * len(model)


def test_the_loss_counts_faces_that_are_made_alike():
    targets, alike = torch.eye(2), torch.tensor([[5.0, 0], [3, 4]])
    assert embedding_loss(alike, targets, 0).item() == pytest.approx(0.1)
    assert embedding_loss(alike, targets, 10).item() == pytest.approx(0.1 + 10 * 0.6**2 / 2)


def test_a_perturbed_face_is_changed_and_still_there():
    shot, random = Shot(crops(SFACE_CROP)[0], Face(MEAN_FACE)), np.random.default_rng(0)
    copies = [perturbed(shot, random) for _ in range(40)]
    likeness = [np.corrcoef(copy.image.ravel(), shot.image.ravel())[0, 1] for copy in copies]
    assert all(copy.face is shot.face and copy.image.dtype == np.uint8 for copy in copies)
    assert max(likeness) < 0.9999 and 0.6 < np.median(likeness) < 0.95


def test_the_quick_prelu_has_the_right_gradients():
    x, slope = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 3, 4, 4), 3))
    assert torch.autograd.gradcheck(QuickPrelu.apply, (x, slope))


@needs_shared
def test_a_new_adapter_changes_nothing_and_holds_none_of_sface(original):
    network = adapted_sface(original)
    adapter = adapter_file(network)
    assert convert_sface(original, adapter) == convert_sface(original)
    with np.load(io.BytesIO(adapter)) as stored:
        assert all(name.endswith(".down") or not stored[name].any() for name in stored.files)
        assert set(network.state_dict()) == set(stored.files)
    assert len(adapter) < 600_000


@needs_shared
@pytest.mark.parametrize(("part", "spread"), [("up", 0.04), ("kernel", 0.1), ("bias", 0.1), ("slope", 0.1)])
def test_a_folded_adapter_agrees_with_pytorch(original, part, spread):
    network, images = adapted_sface(original), crops(SFACE_CROP)
    before = as_array(network(torch.from_numpy(images)))
    for name, change in network.named_parameters():
        if name.endswith(part):
            torch.nn.init.normal_(change, std=spread)
    expected = as_array(network(torch.from_numpy(images)))
    (found,) = LiteNetwork(convert_sface(original, adapter_file(network)))(image=images)
    assert cosines(found, expected).min() > 0.997
    assert cosines(before, expected).max() < 0.97


@needs_shared
@pytest.mark.parametrize(("name", "size"), [("0.bias", 1), ("99.bias", 32), ("0.gain", 32), ("2.up", 64)])
def test_an_adapter_for_another_network_is_refused(original, name, size):
    with pytest.raises(BundleError, match=f"{name} fits no layer"):
        convert_sface(original, npz({name: np.zeros(size, np.float16)}))


@pytest.fixture
def prepare(original, tmp_path, monkeypatch):
    """Prepares lessons from two photos each of four `world` people, in a set that has `dev` and `eval` too."""
    splits = dict.fromkeys(WORLD, "world") | dict(zip(OTHERS, ("dev", "eval"), strict=True))
    lines = [f"{orl(person, number)},{person},{split}" for person, split in splits.items() for number in (1, 2)]
    (tmp_path / "set.csv").write_text("\n".join(["path,person,split", *lines]))
    monkeypatch.setattr(lessons_module, "SETS", ("set",))
    monkeypatch.setattr(lessons_module, "CHUNK", 5)
    locator, teacher = neural_locator(MODELS), SFace(map(Frozen, sface_layers(original)))
    return lambda invented: prepare_lessons(tmp_path, tmp_path / "lessons", locator, teacher, invented)


@needs_shared
def test_lessons_are_world_faces_with_their_own_embeddings_and_are_kept(prepare, original, monkeypatch):
    lessons = prepare(invented=5)
    assert (lessons.people.tolist(), len(lessons)) == ([0, 0, 1, 1, 2, 2, 3, 3], 13)
    (embeddings,) = LiteNetwork(convert_sface(original))(image=np.stack([lessons.shot(i).image for i in range(13)]))
    assert cosines(embeddings, lessons.targets).min() > 0.85
    monkeypatch.delattr(lessons_module, "portrait")
    more = prepare(invented=10)
    assert len(more) == 18 and np.array_equal(more.targets[:13], lessons.targets)


@needs_shared
def test_a_view_is_in_place_only_if_it_is_not_mirrored(prepare):
    lessons = prepare(invented=0)
    drawn = views.draw_views(lessons, SFACE_CROP, views.Mix(size=20, real=1, poor=0), np.random.default_rng(0))
    for index, image, in_place in zip(drawn.indices, drawn.images.numpy(), drawn.in_place, strict=True):
        lesson = lessons.shot(index).image.astype(float)
        assert in_place == (np.abs(image - lesson).mean() < np.abs(image - lesson[:, ::-1]).mean())
    assert 0 < drawn.in_place.sum() < 20


@needs_shared
def test_the_student_learns_its_lessons(prepare, monkeypatch):
    monkeypatch.setattr(student, "_MIX", views.Mix(size=12, real=1, poor=0.2))
    course, random = StudentCourse(prepare(invented=0)), np.random.default_rng(0)
    network = course.network()
    optimisers = course.optimisers(network)
    losses = [descend(network, lambda: course.loss(network, random), optimisers) for _ in range(20)]
    assert np.mean(losses[-3:]) < losses[0] * 0.6
    assert all(weight.grad.any() for weight in network.parameters() if weight.ndim > 1)
