"""From photos and a class table to a trained bundle."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from firstsight.attributes import AttributeSpace
from firstsight.bundle import DESCRIPTIONS
from firstsight.classes import Description, name_key
from firstsight.cpus import in_parallel, usable_cpus
from firstsight.errors import BadClassError, InvalidError
from firstsight.manifest import ARRAYS, CLASSES, CURVES, KINDS, Calibration, Kind, Manifest, graph_file
from firstsight.manifest import Method as MethodRecord
from firstsight.reading import DescriptionReader
from firstsight.runtime import Floats
from firstsight.terminal import say, track
from firstsight_models.adaptation import adapt, narrowed
from firstsight_models.backbones.prepared import Prepared
from firstsight_models.compiled import describe_graph, query_graph
from firstsight_models.curves import Curve
from firstsight_models.data.pool import Pool
from firstsight_models.data.seen import FEWEST_CLASSES, Inputs, Seen, Unlabelled
from firstsight_models.data.training_set import TrainingSet
from firstsight_models.data.vocabulary import ancestors, attribute_space
from firstsight_models.export import UNTRAINED, write_bundle
from firstsight_models.graph import Graph
from firstsight_models.methods import find_method
from firstsight_models.methods.base import Model
from firstsight_models.methods.gaussian import Gaussian
from firstsight_models.prototypes import Prototypes
from firstsight_models.subsets import subset_index
from firstsight_models.tuning import Tuned, Tuner, described_by_phrases
from firstsight_models.validation import Fold, make_folds

LISTED_NAMES = 10
PICTURE_SIZE = 64


@dataclass(frozen=True)
class Recipe:
    method: str = "gaussian"
    use: Sequence[Kind] = KINDS
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those of the method's settings that are set by hand."""
    imagine: bool = False
    """Whether to add what `firstsight imagine` needs to a bundle that generates features."""


def train(given: TrainingSet, recipe: Recipe, out: Path) -> None:
    plan_training(given, recipe).run_on(given, out)


def plan_training(given: TrainingSet, recipe: Recipe) -> "Training":
    kind, needs_pixels = Training, find_method(recipe.method).needs.pixels
    if (needs_pixels or recipe.imagine) and not given.labelled:
        raise InvalidError(f"{recipe.method if needs_pixels else '--imagine'} needs photos, not their features.")
    if needs_pixels:
        from firstsight_models.pictures.training import PictureTraining  # It needs PyTorch.

        kind = PictureTraining
    return kind(given.prepared, given.classes, given.seen, recipe, given.unlabelled)


class Training:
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
        self._prepared, self._recipe = prepared, recipe
        self._method = find_method(recipe.method)
        self._seen = sorted((each for each in classes if each.name in seen), key=lambda each: each.key)
        if len(self._seen) < FEWEST_CLASSES:
            raise InvalidError(
                f"Training needs photos of {FEWEST_CLASSES} classes or more, since it validates on classes that it "
                "holds out. For fewer, use `firstsight export` and add the photos as examples."
            )
        bare = [Description(name=each.name) for each in self._seen]
        space, self._attribute_table = attribute_space(self._seen if "attributes" in recipe.use else bare)
        self._ancestors = ancestors(self._seen) if "parent" in recipe.use else []
        self._reader = DescriptionReader(recipe.use, prepared.phrase_encoder(), space, self._ancestors)
        self._classes = _without_strange_attributes(classes, space)
        self._kinds = self._learnable_kinds()
        self._report_undescribed()
        others = [each for each in self._classes if each.name not in seen]
        self._unlabelled = unlabelled
        self._unseen = [each for each in others if set(self._reader.kinds(each)) & set(self._kinds)]
        self._check_needs()
        for description in self._classes:
            try:
                space.positions(description.attributes or {} if space.attributes else {})
            except BadClassError as error:
                raise BadClassError(f"{description.name}: {error}") from error

    def run_on(self, given: TrainingSet, out: Path) -> None:
        self.run(given.features(), out, given.pictures(PICTURE_SIZE) if self._recipe.imagine else None)

    def run(self, features: Mapping[str, Floats], out: Path, pictures: Pool | None = None) -> None:
        """`features` holds (photos, width) for each seen class, by name. `pictures` are for `imagine`."""
        data = self.data(features)
        model, manifest, files = self._fit(data, make_folds(data))
        if pictures:
            from firstsight_models.pictures.imagination import imagination  # It needs PyTorch.

            files |= imagination(model, data, replace(data, pool=pictures.matrix), self._seen)
        write_bundle(out, self._prepared, manifest, files)

    def _fit(
        self, data: Seen, folds: Sequence[Fold], curves: Mapping[str, Curve] = {}
    ) -> tuple[Model, Manifest, dict[str, bytes]]:
        """`curves` are those of whatever was trained beforehand."""
        if is_gaussian := self._method is Gaussian:
            tuned = self._tune(data, folds)
            prototypes = self._prototypes(data, folds, tuned)
        else:
            prototypes = self._prototypes(data, folds)
            data = narrowed(data, prototypes)
            tuned = self._tune(data, [replace(fold, train=narrowed(fold.train, prototypes)) for fold in folds])
        model, manifest = self._method(data).fit(tuned.settings), self._manifest(tuned, prototypes)
        if is_gaussian and data.unlabelled:
            manifest, learned = adapt(data, folds, prototypes, manifest, [each.name for each in self._unseen])
        else:
            learned = prototypes.seen_arrays(data, model, tuned)
        all_curves = json.dumps({**tuned.curves, **curves, **model.curves}, default=asdict).encode()
        return model, manifest, self._files(data, model, tuned, prototypes, learned) | {CURVES: all_curves}

    def _prototypes(self, data: Seen, folds: Sequence[Fold], tuned: Tuned | None = None) -> Prototypes:
        """`tuned` is that of `gaussian`, if it is the method."""
        nothing = self._reader.absent_inputs()
        if not tuned or tuned.settings.root:
            plain = replace(tuned.settings, root=False) if tuned else Gaussian.Settings()
            tuned = Tuner(Gaussian, folds, nothing, bool(tuned and tuned.phrase_weight)).tune(asdict(plain))
        return Prototypes(data, folds, tuned, nothing)

    def _tune(self, data: Seen, folds: Sequence[Fold]) -> Tuned:
        tuner = Tuner(self._method, folds, self._reader.absent_inputs(), self._wants_phrases(data))
        adapting = {"root": False} if self._method is Gaussian and data.unlabelled else {}
        tuned = tuner.tune({**self._recipe.settings, **adapting})
        outcome = tuned.outcome
        say(f"On held-out seen classes: ZSL {outcome.zsl:.1f}, H {outcome.harmonic:.1f}, with {tuned.settings}.")
        return tuned

    def _check_needs(self) -> None:
        name, needs = self._recipe.method, self._method.needs
        if needs.parent and "parent" not in self._kinds:
            raise InvalidError(
                f"{name} needs ancestors of at least {FEWEST_CLASSES} classes with photos. Add a `parent` column to "
                "the table or give --wordnet, and keep `parent` in --use."
            )
        if needs.unlabelled and not (self._unlabelled and self._unseen):
            raise InvalidError(f"{name} needs --unlabelled photos, and unseen classes that the table describes.")
        if self._unlabelled and not needs.unlabelled and self._method is not Gaussian:
            raise InvalidError(f"{name} does not learn from --unlabelled photos. Use gaussian or vaegan-d2.")
        if self._unlabelled and self._recipe.settings.get("root"):
            raise InvalidError("--unlabelled works on the features as they are. Leave out --set root=true.")
        if self._recipe.imagine and not self._method.generates:
            raise InvalidError(f"{name} generates nothing to show. Leave out --imagine, or use vaegan or the like.")

    def _may_use_phrases(self) -> bool:
        worded = bool({"name", "text"} & set(self._recipe.use))
        return self._prepared.encoders.text.joint and self._method.with_phrases and worded

    def _wants_phrases(self, data: Seen) -> bool:
        """Where classes are named by codes, an unseen one could never win against the seen ones' stand-in phrases."""
        if self._may_use_phrases() and "attributes" in self._kinds and described_by_phrases(data).mean() < 0.5:
            say("Most names and texts say nothing of their photos, so new classes will need attributes or examples.")
            return False
        return self._may_use_phrases()

    def _report_undescribed(self) -> None:
        lacking = list(filter(self._reader.lacks_name, self._classes)) if "name" in self._method.kinds else []
        scored = {*self._kinds, *(("name", "text") if self._may_use_phrases() else ())}
        seen = {each.key for each in self._seen}
        lost = [each for each in self._classes if each.key not in seen and scored.isdisjoint(self._reader.kinds(each))]
        source = self._prepared.encoders.text.source
        if lacking:
            say(f"{source} has no word of these names, so they do not describe their classes: {_some(lacking)}.")
        if lost:
            say(f"Nothing else describes these unseen classes, so they will never be predicted: {_some(lost)}.")

    def _learnable_kinds(self) -> list[Kind]:
        had = [kind for description in self._seen for kind in self._reader.kinds(description)]
        kinds = [kind for kind in self._method.kinds if had.count(kind) >= FEWEST_CLASSES]
        if not kinds:
            wanted = " or ".join(kind for kind in self._method.kinds if kind in self._recipe.use)
            raise InvalidError(
                f"{self._recipe.method} has nothing to learn from: at least {FEWEST_CLASSES} classes with photos "
                f"need {wanted or 'one of ' + ', '.join(self._method.kinds)}. Add that to the table, or change --use."
            )
        return kinds

    def data(self, features: Mapping[str, Floats]) -> Seen:
        """What the method is given."""
        pool = Pool.of(features)
        groups = [pool.rows[description.name] for description in self._seen]
        counts = [len(group) for group in groups]
        if 0 in counts:
            raise InvalidError(
                f"No photo of {self._seen[counts.index(0)].name!r} can be read. Mend or remove its folder."
            )
        if sum(count > 1 for count in counts) < FEWEST_CLASSES:
            raise InvalidError(
                f"Training needs two photos or more of at least {FEWEST_CLASSES} classes. "
                "For fewer, use `firstsight export` and add the photos as examples."
            )
        descriptions = self._read(self._seen)
        others = Unlabelled(self._unlabelled(), self._read(self._unseen)) if self._unlabelled else None
        labels = np.repeat(np.arange(len(groups)), counts)
        return Seen(pool.matrix, np.concatenate(groups), labels, descriptions, self._kinds, self._recipe.seed, others)

    def _read(self, classes: Sequence[Description]) -> list[Inputs]:
        return list(
            track(in_parallel(self._reader.inputs, classes, usable_cpus()), "Reading descriptions", len(classes))
        )

    def _manifest(self, tuned: Tuned, prototypes: Prototypes) -> Manifest:
        chosen = {**asdict(tuned.settings), "temperature": tuned.temperature, "unseen_bias": tuned.outcome.bias}
        return Manifest(
            backbone=self._prepared.encoders.backbone,
            text=self._prepared.encoders.text,
            use=list(self._recipe.use),
            method=MethodRecord(name=self._recipe.method, reads=self._kinds, settings=chosen),
            attributes=list(self._reader.space.attributes),
            ancestors=self._ancestors,
            seen=[description.name for description in self._seen],
            calibration=Calibration(
                phrase_weight=tuned.phrase_weight / tuned.temperature,
                example_weight=prototypes.example_weight,
                phrase_threshold=UNTRAINED.phrase_threshold,
                prototype_threshold=prototypes.threshold(UNTRAINED.prototype_threshold if tuned.phrase_weight else -1),
            ),
            validation={name: round(value, 2) for name, value in asdict(tuned.outcome).items() if name != "bias"},
        )

    def _files(
        self, data: Seen, model: Model, tuned: Tuned, prototypes: Prototypes, learned: Mapping[str, Floats]
    ) -> dict[str, bytes]:
        unseen_biases = np.array([prototypes.allowances[0], *tuned.unseen_biases[1:] / tuned.temperature])

        def outputs(graph: Graph) -> dict[str, str]:
            row, bias = (graph("Div", value, tuned.temperature) for value in model.describe(graph))
            bias = graph("Add", bias, graph("Gather", unseen_biases, subset_index(graph, data.kinds)))
            embedding = {"embedding": model.embedding.describe(graph)[0]} if model.embedding else {}
            return {"row": row, "bias": bias, **prototypes.describe(graph), **embedding}

        arrays = {**learned, "precision": prototypes.precision, "attributes": self._attribute_table}
        archive = BytesIO()
        np.savez(archive, allow_pickle=False, **{name: array.astype(np.float32) for name, array in arrays.items()})
        files = {
            graph_file("describe"): describe_graph(outputs),
            graph_file("query"): query_graph(model, data.pool.shape[1]),
            ARRAYS: archive.getvalue(),
            CLASSES: DESCRIPTIONS.dump_json(list(self._classes), exclude_defaults=True),
        }
        return {name: content for name, content in files.items() if content}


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
