"""From photos and a class table to a trained bundle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path

import numpy as np

from firstsight.bundle import DESCRIPTIONS
from firstsight.errors import InvalidError
from firstsight.manifest import ARRAYS, CLASSES, CURVES, Calibration, Manifest, graph_file
from firstsight.manifest import Method as MethodRecord
from firstsight.runtime import Floats
from firstsight.terminal import say
from firstsight_models.adaptation import adapt, narrowed
from firstsight_models.compiled import describe_graph, query_graph
from firstsight_models.curves import Curve
from firstsight_models.data.pool import Pool
from firstsight_models.data.seen import Seen
from firstsight_models.data.training_set import TrainingSet
from firstsight_models.export import UNTRAINED, write_bundle
from firstsight_models.graph import Graph
from firstsight_models.methods import find_method
from firstsight_models.methods.base import Model
from firstsight_models.methods.gaussian import Gaussian
from firstsight_models.prototypes import Prototypes
from firstsight_models.recipe import Recipe
from firstsight_models.subsets import subset_index
from firstsight_models.syllabus import Syllabus
from firstsight_models.tuning import Tuned, Tuner
from firstsight_models.validation import Fold, make_folds

PICTURE_SIZE = 64


def train(given: TrainingSet, recipe: Recipe, out: Path) -> None:
    plan_training(given, recipe).run_on(given, out)


def plan_training(given: TrainingSet, recipe: Recipe) -> "Training":
    kind, needs_pixels = Training, find_method(recipe.method).needs.pixels
    if (needs_pixels or recipe.imagine) and not given.labelled:
        raise InvalidError(f"{recipe.method if needs_pixels else '--imagine'} needs photos, not their features.")
    if needs_pixels:
        from firstsight_models.pictures.training import PictureTraining  # It needs PyTorch.

        kind = PictureTraining
    return kind(Syllabus(given.prepared, given.classes, given.seen, recipe, given.unlabelled))


class Training:
    def __init__(self, syllabus: Syllabus) -> None:
        self.syllabus, self._prepared = syllabus, syllabus.prepared
        self._recipe, self._method = syllabus.recipe, syllabus.method

    def run_on(self, given: TrainingSet, out: Path) -> None:
        self.run(given.features(), out, given.pictures(PICTURE_SIZE) if self._recipe.imagine else None)

    def run(self, features: Mapping[str, Floats], out: Path, pictures: Pool | None = None) -> None:
        """`features` holds (photos, width) for each seen class, by name. `pictures` are for `imagine`."""
        data = self.syllabus.data(features)
        model, manifest, files = self._fit(data, make_folds(data))
        if pictures:
            from firstsight_models.pictures.imagination import imagination  # It needs PyTorch.

            files |= imagination(model, data, replace(data, pool=pictures.matrix), self.syllabus.seen)
        write_bundle(out, self._prepared, manifest, files)

    def _fit(
        self, data: Seen, folds: Sequence[Fold], curves: Mapping[str, Curve] = {}
    ) -> tuple[Model, Manifest, dict[str, bytes]]:
        """`curves` are those of whatever was trained beforehand."""
        nothing = self.syllabus.reader.absent_inputs()
        if is_gaussian := self._method is Gaussian:
            tuned = self._tune(data, folds)
            prototypes = Prototypes(data, folds, nothing, tuned)
        else:
            prototypes = Prototypes(data, folds, nothing)
            data = narrowed(data, prototypes)
            tuned = self._tune(data, [replace(fold, train=narrowed(fold.train, prototypes)) for fold in folds])
        model, manifest = self._method(data).fit(tuned.settings), self._manifest(tuned, prototypes)
        if is_gaussian and data.unlabelled:
            manifest, learned = adapt(data, folds, prototypes, manifest, [each.name for each in self.syllabus.unseen])
        else:
            learned = prototypes.seen_arrays(data, model, tuned)
        all_curves = json.dumps({**tuned.curves, **curves, **model.curves}, default=asdict).encode()
        return model, manifest, self._files(data, model, tuned, prototypes, learned) | {CURVES: all_curves}

    def _tune(self, data: Seen, folds: Sequence[Fold]) -> Tuned:
        tuner = Tuner(self._method, folds, self.syllabus.reader.absent_inputs(), self.syllabus.wants_phrases(data))
        tuned = tuner.tune({**self._method.settled(data), **self._recipe.settings})
        outcome = tuned.outcome
        say(f"On held-out seen classes: ZSL {outcome.zsl:.1f}, H {outcome.harmonic:.1f}, with {tuned.settings}.")
        return tuned

    def _manifest(self, tuned: Tuned, prototypes: Prototypes) -> Manifest:
        chosen = {**asdict(tuned.settings), "temperature": tuned.temperature, "unseen_bias": tuned.outcome.bias}
        return Manifest(
            backbone=self._prepared.encoders.backbone,
            text=self._prepared.encoders.text,
            use=list(self._recipe.use),
            method=MethodRecord(name=self._recipe.method, reads=self.syllabus.kinds, settings=chosen),
            attributes=list(self.syllabus.reader.space.attributes),
            ancestors=self.syllabus.ancestors,
            seen=[description.name for description in self.syllabus.seen],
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

        arrays = {**learned, "precision": prototypes.precision, "attributes": self.syllabus.attribute_table}
        archive = BytesIO()
        np.savez(archive, allow_pickle=False, **{name: array.astype(np.float32) for name, array in arrays.items()})
        files = {
            graph_file("describe"): describe_graph(outputs),
            graph_file("query"): query_graph(model, data.pool.shape[1]),
            ARRAYS: archive.getvalue(),
            CLASSES: DESCRIPTIONS.dump_json(list(self.syllabus.classes), exclude_defaults=True),
        }
        return {name: content for name, content in files.items() if content}
