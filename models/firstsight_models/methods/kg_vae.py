"""`kg-vae`: `cada-vae` whose classes are encoded by a variational graph autoencoder over their hierarchy.

    loss = that of cada-vae + link_weight * cross-entropy(sigmoid(Z Z'), links)

Z holds a latent sample of each node. The paper's graph has the unseen classes in it from the start. This one has the
seen classes and their ancestors, and any other class joins it by its `parent`, after training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor

from firstsight.manifest import KINDS, Kind
from firstsight_models.generative.hierarchy import Hierarchy
from firstsight_models.generative.layers import Normal
from firstsight_models.generative.lessons import Lessons
from firstsight_models.generative.method import Generative
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Needs
from firstsight_models.methods.cada_vae import AlignedVaes, CadaVaeSettings


@dataclass(frozen=True)
class KgVaeSettings(CadaVaeSettings):
    link_weight: NonNegativeFloat = 1.0


class KgVaeNetworks(AlignedVaes):
    settings: KgVaeSettings

    def __init__(self, lessons: Lessons, settings: KgVaeSettings) -> None:
        super().__init__(lessons, settings)
        self.hierarchy = Hierarchy(lessons, settings.hidden, 2 * settings.latent)

    def loss(self, photos: Tensor, labels: Tensor, progress: float) -> Tensor:
        codes = self.hierarchy.forward(self.blurred(self.hierarchy.descriptions))
        links = self.hierarchy.link_loss(Normal(codes).sample())
        return self.aligned(photos, labels, Normal(codes[labels]), progress) + self.settings.link_weight * links

    def class_code(self, graph: Graph) -> str:
        return self.hierarchy.attached(graph, self.lessons.description(graph))


class KgVae(Generative):
    Settings: ClassVar = KgVaeSettings
    Networks: ClassVar = KgVaeNetworks
    kinds: ClassVar[Sequence[Kind]] = KINDS
    needs: ClassVar = Needs(parent=True)
