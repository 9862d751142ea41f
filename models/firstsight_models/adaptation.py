"""Moving `gaussian`'s means towards unlabelled photos, by expectation-maximisation.

Each round gives every photo to its likeliest class, where it counts as a part of an example photo. Plain EM does harm
when the photos hold few of the classes, or others that are not listed, so:

- a mean stays tied to where it started, by its `worth`, as in StatA (Zanella et al., 2025);
- a photo goes to one class only, and is scored against means that leave it out, so it cannot confirm itself;
- a photo that the server would call unfamiliar counts for nothing;
- a class's photos count for little if their mean is further off than a predicted mean usually errs;
- validation weighs the gain on photos of the listed classes against the loss on photos of lookalikes alone.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from firstsight.classes import Description
from firstsight.entries import ClassVectors, Entry
from firstsight.gaussian import discriminant, refine
from firstsight.manifest import Calibration, Manifest
from firstsight.runtime import Floats
from firstsight.scoring.familiarity import Familiarity, chance_cosine
from firstsight.scoring.phrase_term import PhraseTerm
from firstsight.terminal import say, track
from firstsight_models.data.seen import CHUNK, Indices, Seen, Unlabelled
from firstsight_models.metrics import harmonic_mean, mean_class_accuracy
from firstsight_models.prototypes import Prototypes
from firstsight_models.validation import Fold

ROUNDS = 5
# Only a photo's likeliest classes at the start stay in the running, so memory does not grow as photos times classes.
SHORTLIST = 20
# How steeply a class's photos lose weight once their mean is further off than expected.
SURPRISE_POWER = 4
# An unseen class that gains less than this, in photos, is left to its description.
LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Pull:
    unlabelled_worth: float
    """What an unlabelled photo counts for, beside 1 for a labelled one."""
    kept_allowance: float
    """The share of an unseen class's bias that does not fade as it gains photos."""


# Ties go to the earlier. The last learns nothing.
PULLS = [*(Pull(*each) for each in product((0.3, 0.15, 0.6), (0.3, 0.0, 0.6))), Pull(0.0, 0.0)]


def adapt(
    data: Seen, folds: Sequence[Fold], prototypes: Prototypes, manifest: Manifest, unseen: Sequence[str]
) -> tuple[Manifest, dict[str, Floats]]:
    """The manifest, and the arrays of the seen classes and of those among `unseen` that gained photos."""
    assert manifest.method
    usual, worst = (_Trial(folds, prototypes, manifest.calibration, strangers) for strangers in (False, True))
    pulls = track(PULLS, "Trying unlabelled photos", len(PULLS))
    pull = max(pulls, key=lambda pull: usual.harmonic(pull) + worst.harmonic(pull))
    harmonic = usual.harmonic(pull)
    say(f"With their photos unlabelled: H {harmonic:.1f}, with {pull}.")
    mixture = Mixture(data, prototypes, manifest.calibration)
    arrays, seen = mixture.adapted(pull)[0], len(manifest.seen)
    moved = (arrays["worth"] - mixture.worths)[seen:] > LEAST_GAIN
    say(f"{mixture.heeded.sum():,} of {len(mixture.heeded):,} unlabelled photos are like some class's.")
    say(f"They refine {moved.sum():,} of {len(unseen):,} unseen classes.")
    update = {
        "adapted": list(compress(unseen, moved)),
        "method": manifest.method.model_copy(update={"settings": manifest.method.settings | asdict(pull)}),
        "validation": manifest.validation | {"harmonic_with_unlabelled": round(harmonic, 2)},
    }
    kept = np.concatenate([np.ones(seen, bool), moved])
    return manifest.model_copy(update=update), {name: array[kept] for name, array in arrays.items()}


def narrowed(data: Seen, prototypes: Prototypes) -> Seen:
    """The data with only those unlabelled photos that seem to be of unseen classes, unless none does."""
    if not data.unlabelled:
        return data
    calibration = Calibration(
        phrase_weight=0,
        phrase_threshold=0,
        example_weight=prototypes.example_weight,
        prototype_threshold=prototypes.threshold(-1),
    )
    mixture = Mixture(data, prototypes, calibration)
    chosen = mixture.heeded & (mixture.adapted(PULLS[0])[1] >= len(data.counts))
    features = data.unlabelled.features[chosen] if chosen.any() else data.unlabelled.features
    return replace(data, unlabelled=replace(data.unlabelled, features=features))


class Mixture:
    """The seen classes and then the unseen ones, with the unlabelled photos."""

    def __init__(self, data: Seen, prototypes: Prototypes, calibration: Calibration) -> None:
        assert data.unlabelled
        self._features, self._weight = data.unlabelled.features, calibration.example_weight
        self._spread, self._usual_photos = prototypes.spread, data.counts.mean()
        self._precision, self._means, self.worths, self._allowances = prototypes.expected(data, data.unlabelled.unseen)
        anonymous, classes = Description(name="any"), [*data.descriptions, *data.unlabelled.unseen]
        entries = [
            Entry(anonymous, ClassVectors(each["phrases"], prototype=mean, worth=worth), seen=label < len(data.counts))
            for label, (each, mean, worth) in enumerate(zip(classes, self._means, self.worths, strict=True))
        ]
        firsts = [self._first_look(chunk, entries, calibration) for chunk in _chunks(self._features)]
        self._shortlists, self._phrase_logits, self._lengths, self.heeded = map(
            np.concatenate, zip(*firsts, strict=True)
        )

    def adapted(self, pull: Pull) -> tuple[dict[str, Floats], Indices]:
        """What a bundle keeps of each class, and each photo's class."""
        labels, weights = self._shortlists[:, 0], np.zeros(len(self._features), np.float32)
        means, worths = self._means, self.worths
        for _ in range(ROUNDS):
            labels, chances = self._assign(means, worths, labels, weights, pull)
            means, worths, weights = self._update(labels, chances * self.heeded, pull)
        rows, biases = discriminant(means, self._precision)
        allowances = self._allowances * _fading(self.worths / worths, pull)
        arrays = {"row": self._weight * rows, "bias": self._weight * biases + allowances}
        arrays |= {"prototype": means, "worth": worths, "allowance": allowances}
        return arrays, self._assign(means, worths, labels, weights, pull)[0]

    def _first_look(
        self, features: Floats, entries: Sequence[Entry], calibration: Calibration
    ) -> tuple[NDArray[Any], ...]:
        best, phrase_logits = None, np.zeros((len(features), len(entries)), np.float32)
        if calibration.phrase_weight:
            term = PhraseTerm(entries)
            best = term.best_phrases(features).T
            phrase_logits = calibration.phrase_weight * term.with_stand_ins(features, best.T)
        rows, biases = discriminant(self._means, self._precision)
        logits = phrase_logits + self._weight * (features @ rows.T + biases) + self._allowances
        shortlists = np.argsort(-logits, axis=1)[:, :SHORTLIST].copy()
        familiar = Familiarity(entries, calibration)(features.T, best, chance_cosine(len(entries))).max(axis=0) >= 0
        return shortlists, np.take_along_axis(phrase_logits, shortlists, 1), self._squared(features), familiar

    def _assign(
        self, means: Floats, worths: Floats, labels: Indices, weights: Floats, pull: Pull
    ) -> tuple[Indices, Floats]:
        """Each photo's likeliest class and its probability, given the `labels` and `weights` that made the means."""
        listed, (rows, biases) = self._shortlists, discriminant(means, self._precision)
        pairs = zip(_chunks(self._features), _chunks(listed), strict=True)
        fits = np.concatenate([np.take_along_axis(chunk @ rows.T + biases, some, 1) for chunk, some in pairs])
        # Taking a photo out of a mean moves that mean straight away from it.
        others = worths[listed] - (listed == labels[:, None]) * weights[:, None]
        distances = (self._lengths[:, None] - 2 * fits) * (worths[listed] / others) ** 2
        allowances = self._allowances[listed] * _fading(self.worths[listed] / others, pull)
        chances = softmax(self._phrase_logits - self._weight / 2 * distances + allowances, axis=1)
        return listed[np.arange(len(listed)), chances.argmax(axis=1)], chances.max(axis=1).astype(np.float32)

    def _update(self, labels: Indices, chances: Floats, pull: Pull) -> tuple[Floats, Floats, Floats]:
        """The means, their worths, and each photo's part in its class's."""
        members = csr_array((chances, (labels, np.arange(len(labels)))), (len(self._means), len(labels)))
        photos = np.maximum(members.sum(axis=1), 1e-6)
        observed = members @ self._features / photos[:, None]
        noise = members.power(2).sum(axis=1) / photos**2
        surprise = self.worths * (self._squared(observed - self._means) / self._spread - noise)
        # Validation tried as many photos a class as training has, so more than that count for no more.
        shares = pull.unlabelled_worth * np.minimum(1, self._usual_photos / photos, dtype=np.float32)
        shares *= np.maximum(surprise, 1) ** -SURPRISE_POWER
        gained = shares * photos
        return refine(self._means, self.worths, observed, gained), self.worths + gained, shares[labels] * chances

    def _squared(self, vectors: Floats) -> Floats:
        return np.asarray(np.sum(vectors @ self._precision * vectors, axis=1))


class _Trial:
    """The folds, each with its own photos as the unlabelled ones.

    With `strangers`, half of the held-out classes are not listed, and only their photos are learned from.
    """

    def __init__(
        self, folds: Sequence[Fold], prototypes: Prototypes, calibration: Calibration, strangers: bool
    ) -> None:
        self._mixtures, parts = [], []
        for number, fold in enumerate(folds):
            listed = fold.held_out[: (len(fold.held_out) + 1) // 2] if strangers else fold.held_out
            is_listed = fold.labels < len(fold.train.counts) + len(listed)
            mixture = Mixture(
                replace(fold.train, unlabelled=Unlabelled(fold.features, listed)), prototypes, calibration
            )
            mixture.heeded &= is_listed != strangers
            self._mixtures.append(mixture)
            parts.append((fold.labels, fold.labels * len(folds) + number, ~fold.is_unseen, fold.is_unseen & is_listed))
        self._truths, self._classes, *self._sides = map(np.concatenate, zip(*parts, strict=True))

    def harmonic(self, pull: Pull) -> float:
        correct = np.concatenate([mixture.adapted(pull)[1] for mixture in self._mixtures]) == self._truths
        return float(harmonic_mean(*(mean_class_accuracy(correct[side], self._classes[side]) for side in self._sides)))


def _fading(remaining: Floats, pull: Pull) -> Floats:
    return pull.kept_allowance + (1 - pull.kept_allowance) * remaining


def _chunks(array: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(array, range(CHUNK, len(array), CHUNK))
