"""A method's networks, and the loop that trains them and resumes after an interruption."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from firstsight.errors import InvalidError
from firstsight.terminal import say, track
from firstsight_models.cache import cache_folder
from firstsight_models.curves import Curve

# Part of a checkpoint's key: raise it when the same data and settings would train other networks.
RECIPE = 2
# Steps between reseedings, which are the only places where training can resume.
ROUND = 25
SAVE_SECONDS = 20.0


@dataclass(frozen=True)
class Course:
    """The settings of a learner that has none of its own."""

    steps: int
    batch: int = 32
    rate: float = 0.001


class Learner(nn.Module, ABC):
    """All that training starts from, but for the settings, is among its parameters and buffers.

    A checkpoint leaves out the buffers that are not persistent, so those are the place for data.
    """

    def __init__(self, settings: Any) -> None:
        """`settings` has at least `steps` and `rate`."""
        super().__init__()
        self.settings = settings

    @abstractmethod
    def optimisers(self) -> list[Optimizer]: ...

    @abstractmethod
    def step(self, optimisers: Sequence[Optimizer], progress: float) -> Tensor:
        """Update the networks once, and return the loss to chart. `progress` runs from 0 to 1."""


L = TypeVar("L", bound=Learner)


def descend(optimiser: Optimizer, loss: Tensor) -> Tensor:
    optimiser.zero_grad()
    torch.autograd.backward(loss, inputs=[each for group in optimiser.param_groups for each in group["params"]])
    optimiser.step()
    return loss.detach()


def teach(make: Callable[[], L], seed: int, label: str = "Training") -> tuple[L, Curve]:
    """The trained networks, on the CPU, and their loss. It trains on CUDA where PyTorch finds that."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        learner = make()
        settings, rounds = learner.settings, -(-learner.settings.steps // ROUND)
        checkpoint = Checkpoint(learner)
        optimisers = learner.to("cuda" if torch.cuda.is_available() else "cpu").optimisers()
        losses = checkpoint.restore(optimisers)
        if losses:
            say(f"Resuming after step {min(len(losses) * ROUND, settings.steps):,} of {settings.steps:,}.")
        for number in track(range(len(losses), rounds), label, rounds - len(losses)):
            torch.manual_seed(int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
            losses.append(_round(learner, optimisers, range(settings.steps)[number * ROUND :][:ROUND]))
            if len(losses) == rounds:
                checkpoint.save([], losses)
            elif checkpoint.is_due():
                checkpoint.save(optimisers, losses)
    steps: list[float | str] = [float(min(number * ROUND, settings.steps)) for number in range(1, rounds + 1)]
    return learner.cpu().eval().requires_grad_(False), Curve("step", "training loss", steps, losses)


def _round(learner: Learner, optimisers: Sequence[Optimizer], steps: range) -> float:
    losses = []
    for step in steps:
        progress = step / learner.settings.steps
        for optimiser in optimisers:
            # Falling to zero over the second half lets a generator and its critic settle.
            optimiser.param_groups[0]["lr"] = learner.settings.rate * min(1, 2 - 2 * progress)
        losses.append(learner.step(optimisers, progress))
    if not np.isfinite(loss := float(torch.stack(losses).mean())):
        raise InvalidError(f"Training diverged by step {steps.stop:,}. Lower the learning rate with --set rate=...")
    return loss


class Checkpoint:
    """A file in the cache, named by the data, the settings and the starting weights."""

    def __init__(self, learner: Learner) -> None:
        key = hashlib.sha256(f"{RECIPE} {type(learner).__name__} {learner.settings}".encode())
        for value in (*learner.parameters(), *learner.buffers()):
            key.update(value.detach().contiguous().numpy().data)
        self._path = cache_folder() / "checkpoints" / f"{key.hexdigest()[:32]}.pt"
        self._learner, self._saved = learner, time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= SAVE_SECONDS

    def save(self, optimisers: Sequence[Optimizer], losses: list[float]) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
            torch.save([self._learner.state_dict(), [each.state_dict() for each in optimisers], losses], file)
        Path(file.name).replace(self._path)
        self._saved = time.monotonic()

    def restore(self, optimisers: Sequence[Optimizer]) -> list[float]:
        """The loss of each round that is already done."""
        if not self._path.exists():
            return []
        weights, states, losses = torch.load(self._path, map_location="cpu", weights_only=True)
        self._learner.load_state_dict(weights)
        for optimiser, state in zip(optimisers, states, strict=False):
            optimiser.load_state_dict(state)
        return list(losses)
