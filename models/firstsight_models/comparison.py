"""Training several methods on the same features, and scoring each through its bundle."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel, Field

from firstsight.attributes import AttributeSpace
from firstsight.manifest import TOKENIZER, Kind
from firstsight.phrases import PhraseEncoder
from firstsight.reading import DescriptionReader
from firstsight.terminal import say
from firstsight_models.backbones.prepared import Prepared
from firstsight_models.commands.assignments import parse_settings
from firstsight_models.data.held_back import HeldBack
from firstsight_models.data.training_set import TrainingSet
from firstsight_models.evaluation.figures import summarize
from firstsight_models.evaluation.local import Judge
from firstsight_models.methods import find_method
from firstsight_models.recipe import Recipe
from firstsight_models.train import Training, plan_training

COLUMNS = {"zsl": "ZSL", "seen": "Seen", "unseen": "Unseen", "harmonic": "H", "cpu_seconds": "CPU s"}


def parse_recipe(label: str, use: Sequence[Kind]) -> Recipe:
    """From a method's name and the settings to fix, such as `sae:direction=encoder`."""
    method, *assignments = map(str.strip, label.split(":"))
    return Recipe(method, use, settings=parse_settings(assignments, find_method(method).Settings, method))


class Run(BaseModel):
    """The accuracies are those of `evaluate`."""

    seed: int
    zsl: float | None
    seen: float | None
    unseen: float | None
    harmonic: float | None
    cpu_seconds: float = Field(description="Of tuning, training and export, with photos and text already encoded.")
    settings: dict[str, float | int | str | bool]
    validation: dict[str, float]


class Result(BaseModel):
    method: str
    mean: dict[str, float]
    spread: dict[str, float] = Field(description="The standard deviation over seeds. Empty for one seed.")
    runs: list[Run]

    @classmethod
    def of(cls, method: str, runs: list[Run]) -> "Result":
        measured = {
            name: [getattr(run, name) for run in runs] for name in COLUMNS if getattr(runs[0], name) is not None
        }
        means = {name: round(mean(values), 2) for name, values in measured.items()}
        spreads = {name: round(stdev(values), 2) for name, values in measured.items() if len(values) > 1}
        return cls(method=method, mean=means, spread=spreads, runs=runs)

    def cell(self, name: str) -> str:
        if name not in self.mean:
            return "-"
        return f"{self.mean[name]:.1f}" + (f" +- {self.spread[name]:.1f}" if self.spread else "")


def as_table(results: Sequence[Result]) -> str:
    rows = [["Method", *COLUMNS.values()], *([result.method, *map(result.cell, COLUMNS)] for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


@dataclass(frozen=True)
class _Borrowed(Prepared):
    """For bundles that only score features and are then deleted: they link to the text encoder, and share it."""

    @classmethod
    def of(cls, prepared: Prepared) -> "_Borrowed":
        blind = prepared.encoders.backbone.model_copy(update={"preprocessing": None})
        return cls(prepared.encoders.model_copy(update={"backbone": blind}), prepared.text_files())

    def copy_to(self, folder: Path) -> None:
        for name, path in self.files.items():
            (folder / name).hardlink_to(path)

    def phrase_encoder(self) -> PhraseEncoder:
        return self._encoder

    @cached_property
    def _encoder(self) -> PhraseEncoder:
        return super().phrase_encoder()


class Comparison:
    def __init__(self, given: TrainingSet, recipes: Mapping[str, Recipe], seeds: int) -> None:
        """A method that cannot learn from the table fails here, before any is trained."""
        self._given, self._recipes, self._prepared = given, recipes, _Borrowed.of(given.prepared)
        borrowing = replace(given, prepared=self._prepared)
        self._trainings = {
            label: [plan_training(borrowing, replace(recipe, seed=seed)) for seed in range(seeds)]
            for label, recipe in recipes.items()
        }

    def run(self, test: HeldBack) -> list[Result]:
        self._encode_text()
        return [
            Result.of(label, [self._run(label, seed, training, test) for seed, training in enumerate(trainings)])
            for label, trainings in self._trainings.items()
        ]

    def _encode_text(self) -> None:
        """The encoder remembers it, so the first method is not charged for what all of them use."""
        use = [kind for recipe in self._recipes.values() for kind in recipe.use if kind != "attributes"]
        encoder = self._prepared.phrase_encoder()
        reader = DescriptionReader(use, encoder, AttributeSpace([], np.zeros((1, 0))), [])
        for description in self._given.classes:
            if description.name in self._given.seen:
                encoder.vectors(reader.phrases(description))

    def _run(self, label: str, seed: int, training: Training, test: HeldBack) -> Run:
        self._given.features()
        say(f"Training {label} with seed {seed}.")
        # A link must be on the same file system as its file.
        with TemporaryDirectory(prefix="compare-", dir=self._prepared.files[TOKENIZER].parents[1]) as folder:
            bundle, started = Path(folder, "bundle"), time.process_time()
            training.run_on(self._given, bundle)
            seconds, judge = round(time.process_time() - started, 2), Judge(bundle)
            manifest = judge.engine.manifest
            figures = summarize(judge.verdicts(judge.anew(test) if manifest.backbone.preprocessing else test))
        assert manifest.method
        accuracies = figures.model_dump(include=set(COLUMNS))
        return Run(
            seed=seed,
            **accuracies,
            cpu_seconds=seconds,
            settings=manifest.method.settings,
            validation=manifest.validation,
        )
