"""Training data that is drawn by class."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from firstsight_models.data.seen import Indices


class Grouped(nn.Module):
    """`items` holds each class's own, one class after another. It is a module so that it moves with its networks."""

    def __init__(self, items: Tensor, counts: Sequence[int] | Indices) -> None:
        super().__init__()
        self.items, self.counts = nn.Buffer(items, persistent=False), nn.Buffer(torch.tensor(counts))
        self.starts = nn.Buffer(self.counts.cumsum(0) - self.counts)

    def labels(self, size: int) -> Tensor:
        """All classes are drawn equally often, so one with a few items counts in full."""
        return torch.randint(len(self.counts), [size], device=self.counts.device)

    def draw(self, labels: Tensor) -> Tensor:
        """One item of each of these classes."""
        return self.items[self.starts[labels] + torch.randint_like(labels, 2**40) % self.counts[labels]]

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        labels = self.labels(size)
        return self.draw(labels), labels
