"""From a trained generator to a class's row, with no classifier to retrain.

The papers fit a softmax to real and generated samples, afresh for every new class. Here the row is that of linear
discriminant analysis: the mean of the class's samples, under the covariance of real ones around their classes' means.
The generator and its noise are part of describe.onnx.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from firstsight.gaussian import shrunk_precision
from firstsight.manifest import Kind
from firstsight_models.compiled import run_on
from firstsight_models.curves import Curve
from firstsight_models.data.seen import FEWEST_CLASSES, Seen
from firstsight_models.generative.learner import teach
from firstsight_models.generative.lessons import Lessons
from firstsight_models.generative.sampler import Sampler
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Means, Method, Model, Search, discriminant_nodes
from firstsight_models.methods.semantics import WORDS_AND_ATTRIBUTES

# What every paper's preset has: whole features, as they are.
AS_PUBLISHED = {"components": 2048, "whitening": 0.0, "blur": 0.0}

Share = Annotated[float, Field(ge=0, le=1)]
Presets = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class GenerativeSettings:
    components: PositiveInt = 128
    """How many principal axes of the features are kept."""
    whitening: Share = 0.5
    blur: NonNegativeFloat = 0.5
    """Noise on descriptions in training, without which the networks memorise the seen classes."""
    hidden: PositiveInt = 512
    latent: PositiveInt = 64
    steps: PositiveInt = 1000
    batch: PositiveInt = 128
    rate: PositiveFloat = 0.001
    samples: PositiveInt = 300
    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.3

    presets: ClassVar[Presets] = {}


class Generative(Method):
    Settings: ClassVar[type[Any]]
    Networks: ClassVar[type[Sampler]]
    grid: ClassVar[Mapping[str, Sequence[float]]] = {"shrinkage": (0.05, 0.3, 0.8)}
    search: ClassVar = Search(folds=1)
    generates: ClassVar = True
    kinds: ClassVar[Sequence[Kind]] = WORDS_AND_ATTRIBUTES

    def __init__(self, data: Seen) -> None:
        self._data, self._taught = data, cache(self._teach)

    def trained(self, settings: GenerativeSettings) -> tuple[Sampler, Curve]:
        """Settings that only shape the rows share one training."""
        return self._taught(
            replace(settings, samples=GenerativeSettings.samples, shrinkage=GenerativeSettings.shrinkage)
        )

    def fit(self, settings: GenerativeSettings) -> Model:
        learner, loss = self.trained(settings)
        real = self.real_samples(learner)
        precision = shrunk_precision(real.covariance, settings.shrinkage, max(real.covariance.diagonal().mean(), 1e-6))

        def mean(graph: Graph) -> str:
            return graph("ReduceMean", learner.generated(graph, settings.samples), [0], keepdims=0)

        def describe(graph: Graph) -> tuple[str, str]:
            return discriminant_nodes(graph, mean(graph), precision)

        def query(graph: Graph, features: str) -> str:
            return learner.query(graph, learner.lessons.projection(graph, features))

        seen = Means(real.means, run_on(real.descriptions, mean), precision)
        return Model(describe, query, seen, {"loss": loss}, samples=learner.generated)

    def real_samples(self, learner: Sampler) -> Seen:
        """The training photos, as samples like the generated ones."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self._data.seed)
            return self._data.with_features(learner.encoded(learner.lessons.projected(self._data)).numpy())

    def _teach(self, settings: GenerativeSettings) -> tuple[Sampler, Curve]:
        """Networks would learn a scarce class's photos by heart, and lose what its description says."""
        data, ample = self._data, ~self._data.scarce
        taught = data.part(ample[data.labels], ample) if FEWEST_CLASSES <= ample.sum() < len(ample) else data
        lessons = Lessons(taught, settings.components, settings.whitening)
        return teach(lambda: self.Networks(lessons, settings), self._data.seed)
