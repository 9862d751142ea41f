"""A class as the scorer sees it: its description, and the vectors that one bundle made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from firstsight.classes import Description
from firstsight.runtime import Floats


@dataclass(frozen=True)
class ClassVectors:
    """`phrases` is (phrases, text width). The rest are the outputs of describe.onnx, and empty without one.

    The class scores `row @ query + bias`. Its photos are expected around `prototype`, which is as reliable as the
    mean of `worth` photos. `allowance` is the part of the bias that makes up for that; it fades as examples arrive.
    """

    phrases: Floats
    row: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    prototype: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    bias: float = 0.0
    worth: float = 0.0
    allowance: float = 0.0

    def to_bytes(self) -> bytes:
        head = [self.phrases.shape[1], len(self.row), len(self.prototype), self.bias, self.worth, self.allowance]
        return np.concatenate([head, self.row, self.prototype, self.phrases.ravel()]).astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "ClassVectors":
        values = np.frombuffer(data, "<f4")
        text_width, row_width, width, bias, worth, allowance = values[:6].tolist()
        row, prototype, phrases = np.split(values[6:], [int(row_width), int(row_width + width)])
        return cls(phrases.reshape(-1, int(text_width)), row, prototype, bias, worth, allowance)


@dataclass(frozen=True, eq=False)
class Entry:
    description: Description
    vectors: ClassVectors
    seen: bool
    examples: Mapping[str, Floats] = field(default_factory=dict)
    """The features of each example photo, by the example's id."""

    @cached_property
    def example_mean(self) -> Floats:
        return np.asarray(np.mean(list(self.examples.values()), axis=0))

    @cached_property
    def photos(self) -> float:
        """How many real photos are known, in training and as examples."""
        return self.seen * self.vectors.worth + len(self.examples)

    @cached_property
    def photo_mean(self) -> Floats:
        """The mean of those photos, of which there must be one."""
        trained = self.vectors.prototype * self.vectors.worth if self.seen else 0
        return np.asarray(sum(self.examples.values(), trained) / self.photos, np.float32)

    @cached_property
    def phrase_fit(self) -> float:
        """The mean cosine of those photos with the class's best phrase."""
        return float(np.max(self.vectors.phrases @ self.photo_mean)) if len(self.vectors.phrases) else 0.0
