"""The optional parts of a bundle that show what its generator of features has learned."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import torch

from firstsight.classes import Description
from firstsight.manifest import graph_file
from firstsight_models.backbones.torch_export import export_module
from firstsight_models.compiled import Compiled, imagine_graph
from firstsight_models.data.seen import Seen
from firstsight_models.generative.grouped import Grouped
from firstsight_models.generative.learner import Course, Learner, teach
from firstsight_models.generative.lessons import tensor
from firstsight_models.graph import Graph, Shape
from firstsight_models.imagining import IMAGINE_ARRAYS, SHOWN
from firstsight_models.methods.base import Model
from firstsight_models.pictures.captioner import Captioning, Phrasebook
from firstsight_models.pictures.inversion import Inverting

SAMPLES = 64
# Each network meets a photo about this often, within these numbers of steps.
PASSES, STEPS = 15, (100, 3000)


def imagination(model: Model, data: Seen, pictures: Seen, classes: Sequence[Description]) -> dict[str, bytes]:
    """`pictures` is `data` with pixels for features, and `classes` are its descriptions."""
    samples = model.samples
    assert samples
    order = np.argsort(data.labels, kind="stable")
    queries, pixels = Compiled(model, data.pool.shape[1]).queries(data.features[order]), pictures.features[order]
    centre, spread = queries.mean(axis=0), queries.std(axis=0).mean() + 1e-9
    standard, book = tensor((queries - centre) / spread), Phrasebook(classes)
    steps = int(np.clip(PASSES * len(order) / Course.batch, *STEPS))
    decoder, _ = teach(lambda: Inverting(Course(steps), standard, torch.from_numpy(pixels)), data.seed, "Inverting")
    captioner, _ = teach(
        lambda: Captioning(Course(steps, 64, 0.005), Grouped(standard, data.counts), book), data.seed, "Captioning"
    )

    def of_queries(network: Learner, shape: Shape) -> bytes:
        graph, nodes = Graph(), export_module(network, {"queries": standard[:2]}, "shown")
        scaled = graph("Div", graph("Sub", graph.input("queries", ["count", len(centre)]), centre), spread)
        graph.output("shown", graph.include(nodes, queries=scaled), shape)
        return graph.serialize()

    labels, archive = data.labels[order], BytesIO()
    kept = np.arange(len(labels)) - np.searchsorted(labels, labels) < SHOWN
    np.savez(archive, labels=labels[kept], photos=pixels[kept], queries=queries[kept], words=book.words)
    return {
        graph_file("imagine"): imagine_graph("queries", lambda graph: samples(graph, SAMPLES), ["count", "width"]),
        graph_file("invert"): of_queries(decoder, ["count", "size", "size", 3]),
        graph_file("caption"): of_queries(captioner, ["count", "words"]),
        IMAGINE_ARRAYS: archive.getvalue(),
    }
