"""Scoring one photo against a fixed set of classes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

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
from firstsight.scoring.familiarity import Familiarity
from firstsight.scoring.phrase_term import PhraseTerm
from firstsight.scoring.repeats import Repeats

REMEMBERED_SUBSETS = 16


class Scorer:
    """Its classes never change, so any number of threads can share it."""

    def __init__(self, engine: Engine, entries: Sequence[Entry], examples: ExampleTerm | None = None) -> None:
        """`examples` is the term of the collection that `entries` are drawn from, if they are not all of it."""
        self.engine = engine
        self.entries = entries
        self._subsets: dict[tuple[str, ...], Scorer] = {}
        self._calibration = engine.manifest.calibration
        self._seen = np.array([entry.seen for entry in entries], bool)
        self._examples = examples or self._fit_examples()
        self._phrases = PhraseTerm(entries) if entries and self._calibration.phrase_weight else None
        self._rows: dict[str, tuple[Floats, Floats]] = {}
        if entries and engine.manifest.method:
            vectors = [entry.vectors for entry in entries]
            self._rows["description"] = np.array([v.row for v in vectors]), np.array([v.bias for v in vectors])
        if self._examples:
            self._rows["examples"] = self._examples.rows(entries)
        self._repeats = Repeats(entries)
        self._familiarity = Familiarity(entries, self._calibration)

    @cached_property
    def by_key(self) -> dict[str, Entry]:
        return {entry.description.key: entry for entry in self.entries}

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
        terms, best_phrases = {}, None
        if self._phrases:
            best_phrases = self._phrases.best_phrases(features)
            terms["phrase"] = self._calibration.phrase_weight * self._phrases.with_stand_ins(features, best_phrases)
        for name, (rows, biases) in self._rows.items():
            terms[name] = rows @ (self.engine.query(features) if name == "description" else features) + biases
        if self._examples:
            terms["examples"] += self._repeats(features)
        return terms, self._familiarity(features, best_phrases)

    def answer(self, features: Floats, options: Options, thresholds: Thresholds) -> Answer:
        allowed = self.candidates(options.among)
        terms, familiarities = self.terms(features)
        logits = np.where(allowed, np.sum(list(terms.values()), axis=0, dtype=np.float64), -np.inf)
        scores = np.exp(logits - logits.max())
        scores /= scores.sum()
        ranked = _best(logits, min(max(options.top_k, 2), int(allowed.sum())))
        winner, familiarity = self.entries[ranked[0]], float(familiarities[allowed].max())

        reason: Reason | None = None
        if options.unknown:
            if winner.description.reject:
                reason = "rejected"
            elif familiarity < thresholds.min_familiarity:
                reason = "unfamiliar"
            elif scores[ranked[0]] < (thresholds.min_score if options.min_score is None else options.min_score):
                reason = "ambiguous"
        ancestors = [
            Ancestor(label=name, score=min(scores[self._descendants[name_key(name)]].sum(), 1.0))
            for name in winner.description.lineage
        ]
        return Answer(
            label=None if reason else winner.description.name,
            unknown=bool(reason),
            reason=reason,
            familiarity=familiarity,
            predictions=[_prediction(self.entries[index], scores[index]) for index in ranked[: options.top_k]],
            ancestors=ancestors or None,
            explanation=explain(self.engine, self.entries, features, terms, ranked) if options.explain else None,
        )

    @cached_property
    def _descendants(self) -> dict[str, NDArray[np.int_]]:
        members = defaultdict(list)
        for index, entry in enumerate(self.entries):
            for key in {entry.description.key, *map(name_key, entry.description.lineage)}:
                members[key].append(index)
        return {key: np.array(indices) for key, indices in members.items()}

    def _fit_examples(self) -> ExampleTerm | None:
        pictured = [entry for entry in self.entries if entry.examples]
        if not pictured:
            return None
        if self.engine.manifest.method:
            return Refinement(self.engine.bundle.arrays["precision"], self._calibration.example_weight)
        return CollectionGaussian(pictured, self._calibration.example_weight)

    def _entry(self, label: str) -> Entry:
        if registered := self.by_key.get(name_key(label)):
            return registered
        description = Description(name=label)
        if problem := self.engine.problem(description, has_examples=False):
            raise BadClassError(f"The label {label!r} is not a registered class, and {problem}")
        return Entry(description, self.engine.encode(description), self.engine.is_seen(label))


def _best(logits: Floats, count: int) -> list[int]:
    """The `count` best, best first. Ties go to the earlier class."""
    contenders = np.flatnonzero(logits >= np.partition(logits, -count)[-count])
    return [int(index) for index in contenders[np.argsort(-logits[contenders], kind="stable")[:count]]]


def _prediction(entry: Entry, score: float) -> Prediction:
    return Prediction(label=entry.description.name, score=score, seen=entry.seen, metadata=entry.description.metadata)
