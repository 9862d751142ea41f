"""`vae-stackgan`: a classifier that learns unseen classes from generated pictures (Zhang et al., 2022).

    stage one   D1 against photos, samples G1(noise, c) and reconstructions G1(E(photo), c)
                + vae_weight * (|photo - reconstruction|^2 + KL(E(photo)))
    stage two   D2 against photos and G2(either kind of sketch, c)
    both        + 2 KL(c) - class_weight * log P(y | sample)

c is sampled around a sentence's vector, and P is a MobileNet fitted to the seen photos and then frozen. It is then
trained on with generated pictures, and becomes the backbone. `pictures/` holds the networks and their training.

The paper's answer is that network's softmax, which cannot take a new class. Here a class's row is the discriminant
of its pictures' mean features. Generated pictures differ from photos in ways of their own, so that mean first goes
through a ridge regression from the seen classes' generated means to their real ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from firstsight.gaussian import Regression, shrunk_precision
from firstsight.manifest import Kind
from firstsight_models.compiled import run_on
from firstsight_models.data.seen import Seen
from firstsight_models.generative.method import Presets
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Means, Method, Model, Needs, Search, discriminant_nodes
from firstsight_models.methods.semantics import WORDS


@dataclass(frozen=True)
class StackganSettings:
    sketch_size: Literal[16, 32, 64] = 32
    size: Literal[32, 64, 128, 256] = 64
    width: PositiveInt = 128
    """The channels at 4 by 4 pixels."""
    latent: PositiveInt = 48
    """The width of the noise, of a sentence's vector and of the code that is sampled around that."""
    blur: NonNegativeFloat = 0.4
    sketch_steps: PositiveInt = 4000
    refine_steps: NonNegativeInt = 1000
    """0 leaves VAE/GAN alone."""
    classifier_steps: PositiveInt = 300
    batch: Annotated[int, Field(ge=2)] = 32
    rate: PositiveFloat = 0.0015
    vae_weight: NonNegativeFloat = 30.0
    """0 leaves StackGAN alone."""
    class_weight: NonNegativeFloat = 0.01
    samples: PositiveInt = 32
    ridge: PositiveFloat = 0.3
    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.5

    presets: ClassVar[Presets] = {
        "paper": {
            "sketch_size": 64,
            "size": 256,
            "width": 1024,
            "latent": 128,
            "blur": 0.0,
            "batch": 64,
            "rate": 2e-4,
            "sketch_steps": 83_000,
            "refine_steps": 166_000,
            "classifier_steps": 5000,
        }
    }


class VaeStackgan(Method):
    """The rows, once the networks are trained."""

    Settings: ClassVar = StackganSettings
    grid: ClassVar[Mapping[str, Sequence[float]]] = {"ridge": (0.1, 0.3, 1.0, 3.0), "shrinkage": (0.2, 0.5, 0.8)}
    kinds: ClassVar[Sequence[Kind]] = WORDS
    search: ClassVar = Search("zsl")
    generates: ClassVar = True
    needs: ClassVar = Needs(pixels=True)

    def __init__(self, data: Seen) -> None:
        self._data = data
        generated = run_on(data.descriptions, self._generated_mean)
        self._centre = generated.mean(axis=0)
        self._generated = generated - self._centre
        self._variance = float(np.mean(np.sum(self._generated**2, axis=1))) + 1e-9

    def fit(self, settings: StackganSettings) -> Model:
        data, anchors = self._data, self._generated.T / self._variance
        regression = Regression.fit(self._generated @ anchors, settings.ridge, data.means)
        covariance = data.covariance + regression.errors.T @ regression.errors / len(data.means)
        precision = shrunk_precision(covariance, settings.shrinkage, max(covariance.diagonal().mean(), 1e-9))

        def describe(graph: Graph) -> tuple[str, str]:
            likeness = graph("MatMul", graph("Sub", self._generated_mean(graph), self._centre), anchors)
            mean = graph.linear(likeness, regression.coefficients, regression.centre)
            return discriminant_nodes(graph, mean, precision)

        return Model(describe, seen=Means(data.means, data.means - regression.errors, precision))

    def _generated_mean(self, graph: Graph) -> str:
        assert self._data.painted
        return graph("ReduceMean", self._data.painted(graph), [0], keepdims=0)
