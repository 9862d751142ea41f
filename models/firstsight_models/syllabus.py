"""What a training has to learn from, read from the class table and checked against the method."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from firstsight.attributes import AttributeSpace
from firstsight.classes import Description, name_key
from firstsight.cpus import in_parallel, usable_cpus
from firstsight.errors import BadClassError, InvalidError
from firstsight.manifest import Kind
from firstsight.reading import DescriptionReader
from firstsight.runtime import Floats
from firstsight.terminal import say, track
from firstsight_models.backbones.prepared import Prepared
from firstsight_models.data.pool import Pool
from firstsight_models.data.seen import FEWEST_CLASSES, Inputs, Seen, Unlabelled
from firstsight_models.data.vocabulary import ancestors, attribute_space
from firstsight_models.methods import find_method
from firstsight_models.methods.gaussian import Gaussian
from firstsight_models.recipe import Recipe
from firstsight_models.tuning import described_by_phrases

LISTED_NAMES = 10


class Syllabus:
    """Most methods learn from the seen classes alone, and the table's other rows are only stored."""

    def __init__(
        self,
        prepared: Prepared,
        classes: Sequence[Description],
        seen: set[str],
        recipe: Recipe,
        unlabelled: Callable[[], Floats] | None = None,
    ) -> None:
        """Reads the descriptions, so a bad table fails before any photo is touched. `seen` holds class names."""
        self.prepared, self.recipe = prepared, recipe
        self.method = find_method(recipe.method)
        self.seen = sorted((each for each in classes if each.name in seen), key=lambda each: each.key)
        if len(self.seen) < FEWEST_CLASSES:
            raise InvalidError(
                f"Training needs photos of {FEWEST_CLASSES} classes or more, since it validates on classes that it "
                "holds out. For fewer, use `firstsight export` and add the photos as examples."
            )
        bare = [Description(name=each.name) for each in self.seen]
        space, self.attribute_table = attribute_space(self.seen if "attributes" in recipe.use else bare)
        self.ancestors = ancestors(self.seen) if "parent" in recipe.use else []
        self.reader = DescriptionReader(recipe.use, prepared.phrase_encoder(), space, self.ancestors)
        self.classes = _without_strange_attributes(classes, space)
        self.kinds = self._learnable_kinds()
        self._report_undescribed()
        others = [each for each in self.classes if each.name not in seen]
        self._unlabelled = unlabelled
        self.unseen = [each for each in others if set(self.reader.kinds(each)) & set(self.kinds)]
        self._check_needs()
        for description in self.classes:
            try:
                space.positions(description.attributes or {} if space.attributes else {})
            except BadClassError as error:
                raise BadClassError(f"{description.name}: {error}") from error

    def data(self, features: Mapping[str, Floats]) -> Seen:
        """What the method is given."""
        pool = Pool.of(features)
        groups = [pool.rows[description.name] for description in self.seen]
        counts = [len(group) for group in groups]
        if 0 in counts:
            raise InvalidError(
                f"No photo of {self.seen[counts.index(0)].name!r} can be read. Mend or remove its folder."
            )
        if sum(count > 1 for count in counts) < FEWEST_CLASSES:
            raise InvalidError(
                f"Training needs two photos or more of at least {FEWEST_CLASSES} classes. "
                "For fewer, use `firstsight export` and add the photos as examples."
            )
        descriptions = self.read(self.seen)
        others = Unlabelled(self._unlabelled(), self.read(self.unseen)) if self._unlabelled else None
        labels = np.repeat(np.arange(len(groups)), counts)
        return Seen(pool.matrix, np.concatenate(groups), labels, descriptions, self.kinds, self.recipe.seed, others)

    def read(self, classes: Sequence[Description]) -> list[Inputs]:
        return list(
            track(in_parallel(self.reader.inputs, classes, usable_cpus()), "Reading descriptions", len(classes))
        )

    def _check_needs(self) -> None:
        name, needs = self.recipe.method, self.method.needs
        if needs.parent and "parent" not in self.kinds:
            raise InvalidError(
                f"{name} needs ancestors of at least {FEWEST_CLASSES} classes with photos. Add a `parent` column to "
                "the table or give --wordnet, and keep `parent` in --use."
            )
        if needs.unlabelled and not (self._unlabelled and self.unseen):
            raise InvalidError(f"{name} needs --unlabelled photos, and unseen classes that the table describes.")
        if self._unlabelled and not needs.unlabelled and self.method is not Gaussian:
            raise InvalidError(f"{name} does not learn from --unlabelled photos. Use gaussian or vaegan-d2.")
        if self._unlabelled and self.recipe.settings.get("root"):
            raise InvalidError("--unlabelled works on the features as they are. Leave out --set root=true.")
        if self.recipe.imagine and not self.method.generates:
            raise InvalidError(f"{name} generates nothing to show. Leave out --imagine, or use vaegan or the like.")

    def _may_use_phrases(self) -> bool:
        worded = bool({"name", "text"} & set(self.recipe.use))
        return self.prepared.encoders.text.joint and self.method.with_phrases and worded

    def wants_phrases(self, data: Seen) -> bool:
        """Where classes are named by codes, an unseen one could never win against the seen ones' stand-in phrases."""
        if self._may_use_phrases() and "attributes" in self.kinds and described_by_phrases(data).mean() < 0.5:
            say("Most names and texts say nothing of their photos, so new classes will need attributes or examples.")
            return False
        return self._may_use_phrases()

    def _report_undescribed(self) -> None:
        lacking = list(filter(self.reader.lacks_name, self.classes)) if "name" in self.method.kinds else []
        scored = {*self.kinds, *(("name", "text") if self._may_use_phrases() else ())}
        seen = {each.key for each in self.seen}
        lost = [each for each in self.classes if each.key not in seen and scored.isdisjoint(self.reader.kinds(each))]
        source = self.prepared.encoders.text.source
        if lacking:
            say(f"{source} has no word of these names, so they do not describe their classes: {_some(lacking)}.")
        if lost:
            say(f"Nothing else describes these unseen classes, so they will never be predicted: {_some(lost)}.")

    def _learnable_kinds(self) -> list[Kind]:
        had = [kind for description in self.seen for kind in self.reader.kinds(description)]
        kinds = [kind for kind in self.method.kinds if had.count(kind) >= FEWEST_CLASSES]
        if not kinds:
            wanted = " or ".join(kind for kind in self.method.kinds if kind in self.recipe.use)
            raise InvalidError(
                f"{self.recipe.method} has nothing to learn from: at least {FEWEST_CLASSES} classes with photos "
                f"need {wanted or 'one of ' + ', '.join(self.method.kinds)}. Add that to the table, or change --use."
            )
        return kinds


def _without_strange_attributes(classes: Sequence[Description], space: AttributeSpace) -> list[Description]:
    """What no seen class has a value for cannot be learned."""
    known = {name_key(attribute.name) for attribute in space.attributes}
    strange = {
        name for name in {name for each in classes for name in each.attributes or {}} if name_key(name) not in known
    }
    if not known or not strange:
        return list(classes)
    say(f"No class with photos has these attributes, so they are left out: {', '.join(sorted(strange))}.")
    kept = [{name: value for name, value in (each.attributes or {}).items() if name not in strange} for each in classes]
    return [each.model_copy(update={"attributes": own or None}) for each, own in zip(classes, kept, strict=True)]


def _some(classes: Sequence[Description]) -> str:
    more = f" and {len(classes) - LISTED_NAMES:,} more" if len(classes) > LISTED_NAMES else ""
    return ", ".join(repr(description.name) for description in classes[:LISTED_NAMES]) + more
