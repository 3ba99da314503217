"""Long runs: stopping, resuming and the curve, on a toy network."""

import csv
import io
from dataclasses import dataclass

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from edgeverify.base.errors import UsageError  # noqa: E402
from edgeverify_export.training.layers import Conv, adamw, as_batch  # noqa: E402
from edgeverify_export.training.muon import Muon, orthogonalised  # noqa: E402
from edgeverify_export.training.runs import Run, rate_factor  # noqa: E402


@dataclass
class Toy:
    """Learns to swap its channels."""

    settings: str = "toy"
    steps_until_nan: float = np.inf
    file = "toy.npy"

    def network(self):
        return Conv(3, 3, size=1, relu=False)

    def optimisers(self, network):
        return [Muon([network.conv.weight], 0.2), adamw(list(network.norm.parameters()), 0.01)]

    def loss(self, network, random):
        self.steps_until_nan -= 1
        x = as_batch(random.normal(size=(8, 4, 4, 3)))
        return (network(x) - x.flip(1)).square().mean() * (1 if self.steps_until_nan >= 0 else np.nan)

    def export(self, network):
        np.save(file := io.BytesIO(), torch.cat([weight.detach().flatten() for weight in network.parameters()]).numpy())
        return file.getvalue()


def start(folder, **options):
    return Run(Toy(**options), folder, lambda exported: {"bytes": np.float64(len(exported))})


def curve(folder, column):
    return [float(row[column]) for row in csv.DictReader((folder / "curve.csv").read_text().splitlines())]


def test_a_run_learns_and_writes_its_curve(tmp_path):
    start(tmp_path).train(70, every=30)
    assert curve(tmp_path, "step") == [30, 60, 70]
    assert curve(tmp_path, "bytes")[-1] == (tmp_path / "toy.npy").stat().st_size
    assert curve(tmp_path, "loss")[-1] < curve(tmp_path, "loss")[0] / 10


def test_a_stopped_or_crashed_run_resumes_to_the_same_weights(tmp_path):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    start(whole).train(30, every=10)
    first = start(parts)
    first.train(30, every=10, stopping=lambda: first.step == 13)
    with pytest.raises(FloatingPointError, match="step 24"):
        start(parts, steps_until_nan=11).train(30, every=10)
    last = start(parts)
    assert last.step == 20
    last.train(30, every=10)
    assert (parts / "toy.npy").read_bytes() == (whole / "toy.npy").read_bytes()
    assert curve(parts, "step") == [10, 13, 20, 30]
    assert curve(parts, "cpu_minutes") == sorted(curve(parts, "cpu_minutes"))


def test_a_finished_run_stays_as_it_is_until_it_is_lengthened(tmp_path):
    for steps in (5, 5, 3, 8):
        start(tmp_path).train(steps, every=100)
    assert curve(tmp_path, "step") == [5, 8]


def test_a_run_is_not_resumed_with_other_settings(tmp_path):
    start(tmp_path).train(1, every=1)
    with pytest.raises(UsageError, match="is a run of toy, not of other"):
        start(tmp_path, settings="other")


def test_the_rate_rises_stays_level_and_falls():
    assert [rate_factor(step, 1000) for step in (29, 100, 700, 850, 1000)] == [0.5, 1, 1, 0.5, 0]


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_an_orthogonalised_matrix_is_near_its_polar_factor(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 20, shape[1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = orthogonalised(torch.from_numpy(matrix).float()).float().numpy()
    assert np.abs(left.T @ found @ right.T - np.eye(16)).max() < 0.35
