"""What a method is to the trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from firstsight.manifest import Kind
from firstsight.runtime import Floats
from firstsight_models.curves import Curve
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph


@dataclass(frozen=True)
class Means:
    """The seen classes as Gaussians over queries."""

    observed: Floats
    expected: Floats
    """From descriptions. That of a scarce class owes nothing to its own photos."""
    precision: Floats


@dataclass(frozen=True)
class Model:
    """A fitted method, as the nodes that it adds to a bundle's graphs. Validation runs these very nodes."""

    describe: Callable[[Graph], tuple[str, str]]
    """From the inputs of one class to its row (query width) and its bias (a scalar)."""
    query: Callable[[Graph, str], str] | None = None
    """From features (batch, width) to queries (batch, query width). None leaves them as they are."""
    seen: Means | None = None
    """If the seen classes' rows come from their photos rather than from `describe`."""
    curves: Mapping[str, Curve] = field(default_factory=dict)
    """How the fit went, such as its loss."""
    embedding: "Model | None" = None
    """For a model that learns a metric, the one that it is learned on. The report maps its queries and rows."""
    samples: Callable[[Graph, int], str] | None = None
    """For a model that generates them, so many queries like those of one class's photos."""


def discriminant_nodes(graph: Graph, mean: str, precision: Floats) -> tuple[str, str]:
    """The row and the bias of a Gaussian class with this mean."""
    row = graph("MatMul", mean, precision)
    return row, graph("Mul", graph("MatMul", row, mean), -0.5)


@dataclass(frozen=True)
class Search:
    """How validation goes through a method's grid."""

    goal: Literal["harmonic", "zsl"] = "harmonic"
    folds: int | None = None
    """How many of the folds it is tried on, if not all."""
    passes: int = 1
    """Settings that interact need more than one sweep each."""
    branch: str | None = None
    """A setting for each of whose values the others are searched afresh."""


@dataclass(frozen=True)
class Needs:
    """What a method cannot do without."""

    parent: bool = False
    unlabelled: bool = False
    pixels: bool = False
    """It learns from the photos themselves, and makes a backbone of its own."""


class Method(ABC):
    """An instance holds the work that every fit on the same data shares."""

    Settings: ClassVar[type[Any]]
    """A frozen dataclass with a default for each field."""
    grid: ClassVar[Mapping[str, Sequence[Any]]]
    """The values that validation tries for each setting, one setting at a time."""
    kinds: ClassVar[Sequence[Kind]]
    """The kinds of description that it can learn from."""
    search: ClassVar = Search()
    needs: ClassVar = Needs()
    generates: ClassVar = False
    with_phrases: ClassVar = False
    """Whether the best-phrase term is added, where the backbone has one."""

    @classmethod
    def settled(cls, data: Seen) -> dict[str, Any]:
        """Settings of the grid that this data leaves no choice in."""
        return {}

    @abstractmethod
    def __init__(self, data: Seen) -> None: ...

    @abstractmethod
    def fit(self, settings: Any) -> Model: ...
