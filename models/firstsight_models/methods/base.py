"""What a method is to the trainer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from firstsight.manifest import Kind
from firstsight.runtime import Floats
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph


@dataclass(frozen=True)
class Model:
    """A fitted method, as the nodes that it adds to a bundle's graphs. Validation runs these very nodes."""

    describe: Callable[[Graph], tuple[str, str]]
    """From the inputs of one class to its row (query width) and its bias (a scalar)."""
    query: Callable[[Graph, str], str] | None = None
    """From features (batch, width) to queries (batch, query width). None leaves them as they are."""
    seen: tuple[Floats, Floats] | None = None
    """The seen classes' rows and biases, if they come from their photos rather than from `describe`."""


class Method(Protocol):
    """An instance holds the work that every fit on the same data shares."""

    Settings: ClassVar[type[Any]]
    """A frozen dataclass with a default for each field."""
    grid: ClassVar[Mapping[str, Sequence[Any]]]
    """The values that validation tries for each setting, one setting at a time."""
    kinds: ClassVar[Sequence[Kind]]
    """The kinds of description that it can learn from."""
    with_phrases: ClassVar[bool]
    """Whether the best-phrase term is added, where the backbone has one."""

    def __init__(self, data: Seen) -> None: ...

    def fit(self, settings: Any) -> Model: ...
