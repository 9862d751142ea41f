"""A fitted model as runnable graphs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from firstsight.gaussian import discriminant
from firstsight.runtime import Floats, Session
from firstsight_models.data.seen import Inputs
from firstsight_models.graph import Graph, Shape
from firstsight_models.methods.base import Model

# A session keeps the memory of its largest batch.
BATCH = 128


def query_graph(model: Model, width: int) -> bytes | None:
    if model.query is None:
        return None
    graph = Graph()
    features = graph.input("features", ["batch", width])
    graph.output("query", model.query(graph, features), ["batch", "width"])
    if model.embedding and model.embedding.query:
        graph.output("embedding", model.embedding.query(graph, features), ["batch", "embedding"])
    return graph.serialize()


def describe_graph(outputs: Callable[[Graph], Mapping[str, str]]) -> bytes:
    graph = Graph()
    for name, value in outputs(graph).items():
        graph.output(name, value, [name] if name in ("row", "prototype", "embedding") else [])
    return graph.serialize()


def imagine_graph(name: str, imagined: Callable[[Graph], str], shape: Shape) -> bytes:
    """What `firstsight imagine` runs on a class's description."""
    graph = Graph()
    graph.output(name, imagined(graph), shape)
    return graph.serialize()


def describe_all(session: Session, descriptions: Sequence[Inputs]) -> dict[str, Floats]:
    """Each output of the graph, stacked over the classes."""
    results = [session.run(**inputs) for inputs in descriptions]
    return {name: np.stack([result[name] for result in results]) for name in session.outputs}


def run_on(descriptions: Sequence[Inputs], row: Callable[[Graph], str]) -> Floats:
    """The vector that some nodes give for each class."""
    return describe_all(Session(describe_graph(lambda graph: {"row": row(graph)})), descriptions)["row"]


class Compiled:
    """The model's own scores, before any weight or bias of the bundle's."""

    def __init__(self, model: Model, width: int) -> None:
        self._model = model
        self._describe = Session(
            describe_graph(lambda graph: dict(zip(("row", "bias"), model.describe(graph), strict=True)))
        )
        self._query = Session(graph) if (graph := query_graph(model, width)) else None

    def queries(self, features: Floats) -> Floats:
        if not self._query:
            return features
        batches = np.split(features, range(BATCH, len(features), BATCH))
        return np.concatenate([self._query.run(features=batch)["query"] for batch in batches])

    def rows(self, descriptions: Sequence[Inputs]) -> tuple[Floats, Floats]:
        described = describe_all(self._describe, descriptions)
        return described["row"], described["bias"]

    def seen_rows(self, descriptions: Sequence[Inputs]) -> tuple[Floats, Floats]:
        seen = self._model.seen
        return discriminant(seen.observed, seen.precision) if seen else self.rows(descriptions)
