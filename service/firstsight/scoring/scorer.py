"""Scoring one photo against a fixed set of classes."""

from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from firstsight.answers import Among, Ancestor, Answer, Options, Prediction, Reason
from firstsight.classes import Description, name_key
from firstsight.cpus import in_parallel
from firstsight.engine import Engine
from firstsight.entries import Entry
from firstsight.errors import BadClassError, NoClassesError
from firstsight.registry.records import Thresholds
from firstsight.runtime import Floats
from firstsight.scoring.example_term import CollectionGaussian, ExampleTerm, Refinement
from firstsight.scoring.explanation import explain
from firstsight.scoring.familiarity import chance_cosine
from firstsight.scoring.shelves import Changes, Shelf, Shelves

REMEMBERED_SUBSETS = 16


class Scorer:
    """Its classes never change, so any number of threads can share it."""

    def __init__(self, engine: Engine, entries: Iterable[Entry] = (), examples: ExampleTerm | None = None) -> None:
        """`examples` is the term of the collection that `entries` are drawn from, if they are not all of it."""
        self.engine, self._calibration = engine, engine.manifest.calibration
        self._examples: ExampleTerm | None = None
        self._subsets: dict[tuple[str, ...], Scorer]
        self._example_rows: dict[Shelf, tuple[Floats, Floats]] = {}
        self._stock(Shelves(engine.manifest).changed({entry.description.key: entry for entry in entries}), examples)

    def changed(self, changes: Changes) -> "Scorer":
        """Another scorer, which shares with this one all that the changes leave alone."""
        scorer = copy(self)
        scorer._stock(self.entries.changed(changes))
        return scorer

    def only(self, labels: Sequence[str]) -> "Scorer":
        """A scorer over these names alone. One that is not registered is described by the name itself."""
        if (scorer := self._subsets.get(tuple(labels))) is None:
            spellings: dict[str, str] = {}
            for label in labels:
                spellings.setdefault(name_key(label), label)
            entries = list(in_parallel(self._entry, spellings.values(), self.engine.workers))
            scorer = Scorer(self.engine, entries, self._examples)
            self._subsets = dict([*self._subsets.items(), (tuple(labels), scorer)][-REMEMBERED_SUBSETS:])
        return scorer

    def candidates(self, among: Among) -> NDArray[np.bool_]:
        allowed = np.ones_like(self._seen) if among == "all" else self._seen == (among == "seen")
        if not self.entries:
            raise NoClassesError("There are no classes. Register some with POST /v1/classes, or pass `labels`.")
        if not allowed.any():
            raise NoClassesError(
                f"No candidate is {among}: a class is seen if the bundle was trained on it. Drop `among`."
            )
        return allowed

    def terms(self, features: Floats) -> tuple[dict[str, Floats], Floats]:
        """The terms whose sum is each class's logit, and how familiar the photo is to each class."""
        query = self.engine.query(features)
        parts, familiarities = zip(*(self._terms_of(shelf, features, query) for shelf in self.entries.all), strict=True)
        terms = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return terms, np.concatenate(familiarities)

    def answer(self, features: Floats, options: Options, thresholds: Thresholds) -> Answer:
        allowed = self.candidates(options.among)
        terms, familiarities = self.terms(features)
        logits = np.where(allowed, np.sum(list(terms.values()), axis=0, dtype=np.float64), -np.inf)
        scores = np.exp(logits - logits.max())
        scores /= scores.sum()
        ranked = self._best(logits, min(max(options.top_k, 2), int(allowed.sum())))
        winner, familiarity = self.entries[ranked[0]], float(familiarities[allowed].max())

        reason: Reason | None = None
        if options.unknown:
            if winner.description.reject:
                reason = "rejected"
            elif familiarity < thresholds.min_familiarity:
                reason = "unfamiliar"
            elif scores[ranked[0]] < (thresholds.min_score if options.min_score is None else options.min_score):
                reason = "ambiguous"
        return Answer(
            label=None if reason else winner.description.name,
            unknown=bool(reason),
            reason=reason,
            familiarity=familiarity,
            predictions=[_prediction(self.entries[index], scores[index]) for index in ranked[: options.top_k]],
            ancestors=[self._ancestor(name, scores) for name in winner.description.lineage] or None,
            explanation=explain(self.engine, self.entries, features, terms, ranked) if options.explain else None,
        )

    def _stock(self, shelves: Shelves, examples: ExampleTerm | None = None) -> None:
        self.entries, self._subsets = shelves, {}
        self._seen = np.concatenate([np.zeros(0, bool), *(shelf.seen for shelf in shelves.all)])
        self._chance = chance_cosine(len(self.entries))
        examples = examples or self._fit_examples([entry for shelf in shelves.all for entry in shelf.pictured])
        known = self._example_rows if examples is self._examples else {}
        self._examples = examples
        self._example_rows = {each: known.get(each) or examples.rows(each.entries) for each in shelves.all if examples}

    def _fit_examples(self, pictured: list[Entry]) -> ExampleTerm | None:
        if not pictured:
            return None
        if self._examples and self._examples.holds_for(pictured):
            return self._examples
        if self.engine.manifest.method:
            return Refinement(self.engine.bundle.arrays["precision"], self._calibration.example_weight)
        return CollectionGaussian(pictured, self._calibration.example_weight, self._examples)

    def _terms_of(self, shelf: Shelf, features: Floats, query: Floats) -> tuple[dict[str, Floats], Floats]:
        terms, best_phrases = {}, None
        if shelf.phrases:
            best_phrases = shelf.phrases.best_phrases(features)
            terms["phrase"] = self._calibration.phrase_weight * shelf.phrases.with_stand_ins(features, best_phrases)
        if shelf.rows is not None:
            terms["description"] = shelf.rows @ query + shelf.biases
        if self._examples:
            rows, biases = self._example_rows[shelf]
            terms["examples"] = rows @ features + biases + shelf.repeats(features)
        return terms, shelf.familiarity(features, best_phrases, self._chance)

    def _best(self, logits: Floats, count: int) -> list[int]:
        """The `count` best, best first. Ties go by name."""
        contenders = np.flatnonzero(logits >= np.partition(logits, -count)[-count]).tolist()
        return sorted(contenders, key=lambda index: (-logits[index], self.entries[index].description.key))[:count]

    def _ancestor(self, name: str, scores: Floats) -> Ancestor:
        key, start, total = name_key(name), 0, 0.0
        for shelf in self.entries.all:
            if key in shelf.descendants:
                total += scores[start + shelf.descendants[key]].sum()
            start += len(shelf.entries)
        return Ancestor(label=name, score=min(total, 1.0))

    def _entry(self, label: str) -> Entry:
        if registered := self.entries.find(name_key(label)):
            return registered
        description = Description(name=label)
        if problem := self.engine.problem(description, has_examples=False):
            raise BadClassError(f"The label {label!r} is not a registered class, and {problem}")
        return Entry(description, self.engine.encode(description), self.engine.is_seen(label))


def _prediction(entry: Entry, score: float) -> Prediction:
    return Prediction(label=entry.description.name, score=score, seen=entry.seen, metadata=entry.description.metadata)
