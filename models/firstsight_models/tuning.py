"""Choosing a method's settings and a bundle's constants on validation folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstsight.classes import Description
from firstsight.entries import ClassVectors, Entry
from firstsight.manifest import Kind
from firstsight.runtime import Floats
from firstsight.scoring.phrase_term import PhraseTerm, trust
from firstsight.terminal import track
from firstsight_models.compiled import Compiled
from firstsight_models.curves import Curve
from firstsight_models.data.seen import Inputs, Seen
from firstsight_models.methods.base import Method, Model
from firstsight_models.subsets import restricted, subsets
from firstsight_models.validation import Fold, Outcome, judge, temperature

# The phrase term's weight beside a log-likelihood of weight 1. Ties go to the earlier.
PHRASE_WEIGHTS = (1400.0, 2000.0, 1000.0, 3000.0, 700.0, 4500.0, 400.0, 8000.0, 150.0)
# A setting leaves its default only for more than noise, in points of accuracy.
CLEAR_GAIN = 0.1
GOALS = {"harmonic": "H on held-out classes", "zsl": "ZSL on held-out classes"}


@dataclass(frozen=True)
class Trial:
    settings: Any
    models: Sequence[Model]
    """One for each fold. They are compiled when needed, since a session takes several times a model's memory."""
    phrase_weight: float
    outcome: Outcome


@dataclass(frozen=True)
class Tuned:
    """A logit is `(phrase_weight * phrase + row + unseen_biases[subset]) / temperature`."""

    settings: Any
    phrase_weight: float
    unseen_biases: Floats
    temperature: float
    outcome: Outcome
    curves: Mapping[str, Curve]
    """For each setting that was searched, its last sweep."""


class Tuner:
    def __init__(self, method: type[Method], folds: Sequence[Fold], nothing: Inputs, with_phrases: bool) -> None:
        """`nothing` is the inputs of a class that has no description."""
        self._search = method.search
        self._method, self._folds, self._nothing = method, folds[: self._search.folds], nothing
        self._fitters = [method(fold.train) for fold in self._folds]
        self._phrases = [_phrase_scores(fold) if with_phrases else np.zeros(1, np.float32) for fold in self._folds]
        self._phrase_weights = PHRASE_WEIGHTS if with_phrases else (0.0,)
        # Among one held-out class, ZSL is always right.
        self._goal = self._search.goal if len(folds[0].held_out) > 1 else "harmonic"
        self._merits: dict[Any, float] = {}

    def tune(self, fixed: Mapping[str, Any]) -> Tuned:
        """Search the method's grid one setting at a time, leaving the `fixed` ones alone."""
        branch = self._search.branch
        if branch is None or branch in fixed:
            best, curves = self._climb(fixed)
        else:
            climbs = [self._climb({**fixed, branch: value}) for value in self._method.grid[branch]]
            best, curves = max(climbs, key=lambda climb: self._merits[climb[0].settings])
            curves[branch] = self._curve(branch, [trial.settings for trial, _ in climbs])
        biases = [self._bias(best, kinds) for kinds in subsets(self._folds[0].train.kinds)]
        scale = temperature(self._folds, self._combined(self._scores(best.models), best.phrase_weight), biases[-1])
        return Tuned(best.settings, best.phrase_weight, np.array(biases), scale, best.outcome, curves)

    def _climb(self, fixed: Mapping[str, Any]) -> tuple[Trial, dict[str, Curve]]:
        best, curves = self._try(self._method.Settings(**fixed)), {}
        names = [name for name in self._method.grid if name not in fixed] * self._search.passes
        for name in track(names, "Choosing settings", len(names)):
            sweep = [replace(best.settings, **{name: value}) for value in self._method.grid[name]]
            for settings in sweep:
                if settings not in self._merits:
                    trial = self._try(settings)
                    if self._merits[settings] > self._merits[best.settings] + CLEAR_GAIN:
                        best = trial
            curves[name] = self._curve(name, sweep)
        return best, curves

    def _curve(self, name: str, sweep: Sequence[Any]) -> Curve:
        values = [getattr(settings, name) for settings in sweep]
        x = [str(value) if isinstance(value, bool | str) else float(value) for value in values]
        return Curve(name, GOALS[self._goal], x, [self._merits[settings] for settings in sweep])

    def _try(self, settings: Any) -> Trial:
        models = [fitter.fit(settings) for fitter in self._fitters]
        scores = self._scores(models)
        outcomes = {weight: judge(self._folds, self._combined(scores, weight)) for weight in self._phrase_weights}
        weight = max(outcomes, key=lambda weight: outcomes[weight].harmonic)
        self._merits[settings] = getattr(outcomes[weight], self._goal)
        return Trial(settings, models, weight, outcomes[weight])

    def _bias(self, trial: Trial, kinds: Sequence[Kind]) -> float:
        """For a class that has only these kinds of description."""
        if not kinds:
            return trial.outcome.bias
        return judge(self._folds, self._combined(self._scores(trial.models, kinds), trial.phrase_weight)).bias

    def _scores(self, models: Sequence[Model], kinds: Sequence[Kind] | None = None) -> list[Floats]:
        """With `kinds`, as if the held-out classes had only those kinds of description."""
        return [
            fold.scores(
                Compiled(model, fold.features.shape[1]),
                [restricted(inputs, kinds, self._nothing) for inputs in fold.held_out] if kinds else None,
            )
            for fold, model in zip(self._folds, models, strict=True)
        ]

    def _combined(self, scores: Sequence[Floats], phrase_weight: float) -> list[Floats]:
        if not phrase_weight:
            return list(scores)
        return [score + phrase_weight * phrases for score, phrases in zip(scores, self._phrases, strict=True)]


def described_by_phrases(data: Seen) -> NDArray[np.bool_]:
    """Which classes have a name or a phrase that says something of their photos."""
    return np.array([_is_meaningful(inputs, mean) for inputs, mean in zip(data.descriptions, data.means, strict=True)])


def _is_meaningful(inputs: Inputs, mean: Floats) -> bool:
    return bool(np.any(trust(inputs["phrases"] @ mean) > 0.5))


def _phrase_scores(fold: Fold) -> Floats:
    """A held-out class named by a code borrows its photos for a phrase, as if it had a real name.

    Otherwise the unseen bias would grow to make up for the missing phrase, and go to later classes that have one.
    """

    def entry(inputs: Inputs, mean: Floats, photos: int) -> Entry:
        vectors = ClassVectors(inputs["phrases"], prototype=mean, worth=float(photos))
        return Entry(Description(name="any"), vectors, seen=photos > 0)

    entries = list(map(entry, fold.train.descriptions, fold.train.means, fold.train.counts))
    for label, inputs in enumerate(fold.held_out, len(entries)):
        photos = fold.features[fold.labels == label]
        mean = photos.sum(axis=0) / max(len(photos), 1)
        entries.append(entry(inputs, mean, 0 if _is_meaningful(inputs, mean) else len(photos)))
    term = PhraseTerm(entries)
    return term.with_stand_ins(fold.features, term.best_phrases(fold.features))
