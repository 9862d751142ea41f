"""Training all the networks of `vae-stackgan`, and writing them as graphs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from firstsight.errors import InvalidError
from firstsight.manifest import Backbone
from firstsight.runtime import Session
from firstsight_models.backbones import timm_models
from firstsight_models.backbones.torch_export import export_module
from firstsight_models.data.features import square
from firstsight_models.data.seen import Inputs, Seen
from firstsight_models.generative.learner import Course, teach
from firstsight_models.generative.sampler import paired_noise
from firstsight_models.graph import Graph
from firstsight_models.methods.vae_stackgan import StackganSettings
from firstsight_models.pictures import mobilenet
from firstsight_models.pictures.album import Album, resized, to_pixels
from firstsight_models.pictures.mobilenet import AsBackbone, Classifying, WithGenerated
from firstsight_models.pictures.sentences import Sentences
from firstsight_models.pictures.stages import Plan, Refining, Sketching, Stage

CLASSIFIER_RATE = 0.0005


class Studio:
    def __init__(self, data: Seen, unseen: Sequence[Inputs], settings: StackganSettings) -> None:
        """The data's pool holds pixels. Each network has a checkpoint of its own, which other settings can share."""
        if settings.sketch_size > settings.size:
            raise InvalidError(f"sketch_size is {settings.sketch_size}, so size cannot be as small as {settings.size}.")
        self._sentences, self._settings, seed = Sentences(data.descriptions, settings.latent), settings, data.seed
        self._noise = paired_noise(settings.samples, settings.latent, seed)
        album, trunk = Album(data), timm_models.load(mobilenet.NAME, None)
        seen, everyone = (self._sentences.grouped([*data.descriptions, *others]) for others in ((), unseen))
        course = Course(settings.classifier_steps, 2 * settings.batch, CLASSIFIER_RATE)
        shared = ("width", "latent", "batch", "rate", "blur", "vae_weight", "class_weight")
        plan = Plan(
            settings.sketch_size, steps=settings.sketch_steps, **{each: getattr(settings, each) for each in shared}
        )

        judge, _ = teach(lambda: Classifying(course, album, trunk, len(data.counts)), seed, "Learning the seen classes")
        first, loss = teach(lambda: Sketching(plan, album, seen, judge.network), seed, "Learning to sketch")
        self.curves = {"stage one": loss}
        painter: Stage = first
        if settings.refine_steps:
            finer = replace(plan, size=settings.size, steps=settings.refine_steps)
            painter, self.curves["stage two"] = teach(lambda: Refining(finer, first), seed, "Learning to refine")
        classifier, self.curves["classifier"] = teach(
            lambda: WithGenerated(course, album, judge.network.trunk, painter, everyone), seed, "Learning from pictures"
        )

        inputs = {"noise": torch.zeros(2, settings.latent), "sentences": torch.zeros(2, self._sentences.width)}
        self._painter = export_module(_Painter(painter, settings.size), inputs, "pictures")
        pixels = torch.zeros(2, settings.size, settings.size, 3, dtype=torch.uint8)
        self.graph = export_module(AsBackbone(classifier.network), {"pixels": pixels}, "features")
        self.backbone = Backbone(
            name=mobilenet.NAME,
            source=f"{trunk.pretrained_cfg['hf_hub_id']}, trained on with this bundle's photos",
            licence=trunk.pretrained_cfg["license"],
            width=trunk.head_hidden_size,
            preprocessing=square(settings.size),
        )

    def pictures(self, graph: Graph) -> str:
        """One class's, the same on every run: (samples, size, size, 3)."""
        sentences = self._sentences.nodes(graph, self._settings.samples)
        return graph.include(self._painter, noise=self._noise, sentences=sentences)

    def encoded(self, pictures: Seen) -> Seen:
        """The data with the backbone's features in the place of pixels."""
        return replace(pictures, pool=np.array(list(map(Session(self.graph), pictures.pool))), painted=self.features)

    def features(self, graph: Graph) -> str:
        """Of those pictures."""
        return graph.include(self.graph, pixels=graph("Cast", self.pictures(graph), to=TensorProto.UINT8))


class _Painter(nn.Module):
    def __init__(self, stage: Stage, size: int) -> None:
        super().__init__()
        self.stage, self._size = stage, size

    def forward(self, noise: Tensor, sentences: Tensor) -> Tensor:
        return to_pixels(resized(self.stage.forward(noise, sentences), self._size))
