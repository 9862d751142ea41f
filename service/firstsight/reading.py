"""How a bundle reads a class's description: which parts it uses, and the arrays that they become."""

from collections.abc import Sequence

import numpy as np

from firstsight.attributes import AttributeSpace, in_words
from firstsight.classes import Description, name_key
from firstsight.gaussian import unit
from firstsight.manifest import KINDS, Kind
from firstsight.phrases import PhraseEncoder
from firstsight.runtime import Floats


class DescriptionReader:
    """The trainer and the service share it, so a class scores the same whenever it is registered."""

    def __init__(
        self, use: Sequence[Kind], encoder: PhraseEncoder, space: AttributeSpace, ancestors: Sequence[str]
    ) -> None:
        self.use = use
        self.encoder = encoder
        self.space = space
        self.ancestors = {name_key(name): index for index, name in enumerate(ancestors)}

    def kinds(self, description: Description) -> list[Kind]:
        """The kinds of description that this class has and the bundle may use."""
        has = {
            "name": bool(self._names(description)),
            "text": bool(self._texts(description)),
            "attributes": bool(description.attributes and self.space.attributes),
            "parent": any(name_key(name) in self.ancestors for name in description.lineage),
        }
        return [kind for kind in KINDS if has[kind]]

    def lacks_name(self, description: Description) -> bool:
        return "name" in self.use and not self._names(description)

    def phrases(self, description: Description) -> list[str]:
        """The name, then the text in phrases that fit the encoder."""
        return self._split(self._names(description) + self._texts(description))

    def inputs(self, description: Description) -> dict[str, Floats]:
        """All that a describe.onnx may ask for. What is absent is zero, or for attributes their mean."""
        kinds = self.kinds(description)
        text = self.encoder.vectors(self._split(self._texts(description)))
        values, variances = self.space.complete(description.attributes or {} if "attributes" in kinds else {})
        lineage = {name_key(name) for name in description.lineage}
        arrays = {
            "present": np.array([kind in kinds for kind in KINDS]),
            "name": unit(self.encoder.vectors(self._split(self._names(description))).sum(axis=0)),
            "text": unit(text.sum(axis=0)),
            "phrases": self.encoder.vectors(self.phrases(description)),
            "attributes": values,
            "attribute_variances": variances,
            "parent": np.array([key in lineage for key in self.ancestors]),
        }
        return {name: array.astype(np.float32) for name, array in arrays.items()}

    def absent_inputs(self) -> dict[str, Floats]:
        """The inputs of a class with no description at all."""
        blind = DescriptionReader([], self.encoder, self.space, list(self.ancestors))
        return blind.inputs(Description(name="nothing"))

    def _names(self, description: Description) -> list[str]:
        return [description.name] if "name" in self.use and self._means_something(description.name) else []

    def _texts(self, description: Description) -> list[str]:
        texts = description.texts if "text" in self.use else []
        if "attributes" in self.use and not self.space.attributes:
            texts = [*texts, in_words(description.attributes or {})]
        return [text for text in texts if text and self._means_something(text)]

    def _means_something(self, text: str) -> bool:
        """Text of which a table of word vectors has no word counts as absent, not as a vector of zeros."""
        return not self.encoder.spec.by_word or bool(self.encoder.vector(text).any())

    def _split(self, texts: list[str]) -> list[str]:
        return [phrase for text in texts for phrase in self.encoder.split(text)]
