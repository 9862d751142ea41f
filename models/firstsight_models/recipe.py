"""What a user asks of a training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from firstsight.manifest import KINDS, Kind


@dataclass(frozen=True)
class Recipe:
    method: str = "gaussian"
    use: Sequence[Kind] = KINDS
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those of the method's settings that are set by hand."""
    imagine: bool = False
    """Whether to add what `firstsight imagine` needs to a bundle that generates features."""
