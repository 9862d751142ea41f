"""Trying a method on held-out seen classes, which stand in for the unseen ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from firstsight.runtime import Floats
from firstsight_models.compiled import Compiled
from firstsight_models.data.seen import Indices, Inputs, Seen, Unlabelled
from firstsight_models.metrics import class_weights, harmonic_mean, mean_class_accuracy

FOLDS = 5
# More photos than this make a fold slower and its verdict no surer.
FOLD_PHOTOS = 3000
BIASES = 201


@dataclass(frozen=True)
class Fold:
    """Its classes are numbered with those of `train` first, and then the held-out ones."""

    train: Seen
    held_out: Sequence[Inputs]
    features: Floats
    labels: Indices

    @property
    def is_unseen(self) -> NDArray[np.bool_]:
        """For each photo, whether its class is held out."""
        return self.labels >= len(self.train.descriptions)

    def scores(self, model: Compiled, held_out: Sequence[Inputs] | None = None) -> Floats:
        """(photos, classes), with the held-out classes described otherwise if `held_out` is given."""
        parts = model.seen_rows(self.train.descriptions), model.rows(held_out or self.held_out)
        rows, biases = map(np.concatenate, zip(*parts, strict=True))
        return np.asarray(model.queries(self.features) @ rows.T + biases)


def make_folds(data: Seen) -> list[Fold]:
    """Each fold holds out a fifth of the classes, and a fifth of the photos of the others."""
    random = np.random.default_rng(data.seed)
    class_turns = random.permutation(len(data.counts)) % FOLDS
    photo_turns = np.zeros_like(data.labels)
    for label, count in enumerate(data.counts):
        turns = (random.permutation(count) + random.integers(FOLDS)) % FOLDS
        photo_turns[data.labels == label] = turns if count > 1 else -1
    folds = []
    for turn in range(min(FOLDS, len(data.counts))):
        held_out = class_turns == turn
        tried = np.flatnonzero(held_out[data.labels] | (photo_turns == turn))
        tried = np.sort(random.permutation(tried)[:FOLD_PHOTOS])
        numbers = np.argsort(np.argsort(held_out, kind="stable"))
        descriptions = list(compress(data.descriptions, held_out))
        train, features = data.part(photo_turns != turn, ~held_out), data.pool[data.rows[tried]]
        if data.unlabelled:  # The real ones are of classes that the fold knows nothing of.
            train = replace(train, unlabelled=Unlabelled(features, descriptions))
        folds.append(Fold(train, descriptions, features, numbers[data.labels[tried]]))
    return folds


@dataclass(frozen=True)
class Outcome:
    """Accuracy over all folds, at the bias for unseen classes that balances them best against seen ones."""

    bias: float
    zsl: float
    seen: float
    unseen: float
    harmonic: float


def judge(folds: Sequence[Fold], scores: Sequence[Floats]) -> Outcome:
    """A bias only moves photos between the best seen class and the best unseen one, so all can be tried at once."""
    parts = []
    for number, (fold, score) in enumerate(zip(folds, scores, strict=True)):
        seen, unseen = np.hsplit(score, [len(fold.train.descriptions)])
        best = np.where(fold.is_unseen, unseen.argmax(axis=1) + seen.shape[1], seen.argmax(axis=1))
        classes = fold.labels * len(folds) + number
        parts.append((seen.max(axis=1) - unseen.max(axis=1), best == fold.labels, fold.is_unseen, classes))
    lead, correct, is_unseen, classes = map(np.concatenate, zip(*parts, strict=True))

    biases = np.linspace(np.quantile(lead, 0.02), np.quantile(lead, 0.98), BIASES)
    crossed = lead < biases[:, None]
    seen = 100 * (correct & ~crossed)[:, ~is_unseen] @ class_weights(classes[~is_unseen])
    unseen = 100 * (correct & crossed)[:, is_unseen] @ class_weights(classes[is_unseen])
    harmonic = harmonic_mean(seen, unseen)
    # The middle of the near-best biases is steadier than the very best one, which noise picks.
    chosen = int(np.median(np.flatnonzero(harmonic >= harmonic.max() - 0.5)))
    zsl = mean_class_accuracy(correct[is_unseen], classes[is_unseen])
    return Outcome(float(biases[chosen]), zsl, float(seen[chosen]), float(unseen[chosen]), float(harmonic[chosen]))


def temperature(folds: Sequence[Fold], scores: Sequence[Floats], bias: float) -> float:
    """What to divide scores by for their softmax to be calibrated probabilities."""
    # As in Platt scaling, so that a validation without mistakes does not lead to certainty.
    doubt = 1 / (sum(len(fold.labels) for fold in folds) + 2)

    def loss(log_temperature: float) -> float:
        total = 0.0
        for fold, score in zip(folds, scores, strict=True):
            logits = score.astype(np.float32)
            logits[:, len(fold.train.descriptions) :] += bias
            logits -= logits.max(axis=1, keepdims=True)
            logits /= np.exp(log_temperature)
            wanted = (1 - doubt) * logits[np.arange(len(logits)), fold.labels] + doubt * logits.mean(axis=1)
            total += float(np.sum(np.log(np.exp(logits, out=logits).sum(axis=1)) - wanted, dtype=np.float64))
        return total

    spread = np.log(np.mean([score.std(axis=1).mean() for score in scores]) + 1e-12)
    return float(np.exp(minimize_scalar(loss, bounds=(spread - 6, spread + 3), options={"xatol": 0.01}).x))
