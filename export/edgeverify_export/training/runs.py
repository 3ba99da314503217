"""A long run: it keeps a checkpoint and a curve in its folder, and carries on from there when it is started again."""

import copy
import csv
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import UsageError
from edgeverify_export.training.layers import descend

_WARM_UP_STEPS = 60
_COOLING = 0.3
"""The last share of a run, in which the rate falls to 0."""
_AVERAGED = 0.05
"""About this last share of the steps so far goes into the averaged weights."""
_SAVING_SECONDS = 60


class Course(Protocol):
    """What one network is taught, and how it leaves PyTorch."""

    @property
    def file(self) -> str: ...

    @property
    def settings(self) -> str:
        """What must stay the same for a run to be resumed."""

    def network(self) -> nn.Module: ...

    def optimisers(self, network: nn.Module) -> list[torch.optim.Optimizer]: ...

    def loss(self, network: nn.Module, random: np.random.Generator) -> torch.Tensor: ...

    def export(self, network: nn.Module) -> bytes: ...


def rate_factor(step: int, steps: int) -> float:
    """Up, level, then down. Unlike a cosine, it lets a run be lengthened or cut short until it starts to cool."""
    return min(1, (step + 1) / _WARM_UP_STEPS, (steps - step) / (_COOLING * steps))


def write_table(path: Path, rows: list[dict]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue().encode())


class Run:
    """Each step's randomness comes from its number, so a run gives the same weights however often it is stopped."""

    def __init__(self, course: Course, folder: Path, measure: Callable[[bytes], dict[str, float]]) -> None:
        self._course, self._folder, self._measure = course, folder, measure
        torch.manual_seed(0)
        self._network = course.network().to(memory_format=torch.channels_last).train()
        self._averaged = copy.deepcopy(self._network)
        self._optimisers = course.optimisers(self._network)
        self.step, self._seconds = 0, 0.0
        self._losses: list[float] = []
        self._curve: list[dict[str, float]] = []
        self._checkpoint = folder / "checkpoint.pt"
        folder.mkdir(parents=True, exist_ok=True)
        if self._checkpoint.exists():
            self._load()

    def train(self, steps: int, every: int, stopping: Callable[[], bool] = lambda: False) -> None:
        """Up to step `steps`, or until `stopping`. The network is written and measured at `every` and at the end."""
        saved = time.monotonic()
        with tqdm(desc=self._folder.name, total=steps, initial=self.step, mininterval=_SAVING_SECONDS) as bar:
            while self.step < steps and not stopping():
                self._advance(rate_factor(self.step, steps))
                bar.update()
                if self.step % every == 0:
                    self._report()
                elif time.monotonic() - saved > _SAVING_SECONDS:
                    self._save()
                    saved = time.monotonic()
        if self._losses:
            self._save()  # Measuring is slow, and whoever asked for the stop may not wait for it.
            self._report()

    def _advance(self, factor: float) -> None:
        started, random = time.process_time(), np.random.default_rng(self.step)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * factor
        loss = descend(self._network, lambda: self._course.loss(self._network, random), self._optimisers)
        if not np.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {self.step}; {self._checkpoint} is from before it")
        for mean, weight in zip(self._averaged.parameters(), self._network.parameters(), strict=True):
            mean.detach().lerp_(weight.detach(), 1 / (1 + _AVERAGED * self.step))
        self._losses.append(loss)
        self.step += 1
        self._seconds += time.process_time() - started

    def _report(self) -> None:
        exported = self._course.export(copy.deepcopy(self._averaged))
        write_atomically(self._folder / self._course.file, exported)
        progress = {"step": self.step, "cpu_minutes": self._seconds / 60, "loss": float(np.mean(self._losses))}
        # As Python's own numbers: a checkpoint that held NumPy's could not be loaded safely.
        row = {name: np.asarray(value).item() for name, value in (progress | self._measure(exported)).items()}
        self._curve.append({name: round(value, 5) for name, value in row.items()})
        self._losses = []
        write_table(self._folder / "curve.csv", self._curve)
        self._save()

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self._network, self._averaged, *self._optimisers]

    def _save(self) -> None:
        state = {
            "settings": self._course.settings,
            "progress": (self.step, self._seconds, self._losses, self._curve),
            "parts": [part.state_dict() for part in self._parts()],
        }
        torch.save(state, file := io.BytesIO())
        write_atomically(self._checkpoint, file.getvalue())

    def _load(self) -> None:
        state = torch.load(self._checkpoint, weights_only=True)
        if state["settings"] != self._course.settings:
            raise UsageError(
                f"{self._checkpoint} is a run of {state['settings']}, not of {self._course.settings}; "
                "give the same options, or another --name"
            )
        self.step, self._seconds, self._losses, self._curve = state["progress"]
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
