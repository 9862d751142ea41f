"""A class may have any subset of the kinds of description. Graphs keep a table with an item for each subset."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from firstsight.manifest import KINDS, Kind
from firstsight_models.data.seen import Inputs
from firstsight_models.graph import Graph


def subsets(kinds: Sequence[Kind]) -> list[list[Kind]]:
    """From none of the kinds to all of them."""
    return [[kind for bit, kind in enumerate(kinds) if index >> bit & 1] for index in range(2 ** len(kinds))]


def subset_index(graph: Graph, kinds: Sequence[Kind]) -> str:
    """Where in `subsets(kinds)` the described class's own subset stands."""
    bits = np.array([2.0 ** kinds.index(kind) if kind in kinds else 0.0 for kind in KINDS])
    return graph("Cast", graph("MatMul", graph.input("present", [len(KINDS)]), bits), to=TensorProto.INT64)


def restricted(inputs: Inputs, kinds: Sequence[Kind], nothing: Inputs) -> Inputs:
    """A class's inputs as if it had only `kinds`. `nothing` is the inputs of a class that has no description."""
    absent = [kind for kind in KINDS if kind not in kinds]
    names = [*absent, "attribute_variances"] if "attributes" in absent else absent
    present = inputs["present"] * np.array([kind in kinds for kind in KINDS])
    return {**inputs, **{name: nothing[name] for name in names}, "present": present}
