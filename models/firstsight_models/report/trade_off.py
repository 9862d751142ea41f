"""Seen against unseen accuracy as the unseen classes' bias is varied (Chao et al., 2016)."""

import numpy as np
from numpy.typing import NDArray

from firstsight.runtime import Floats
from firstsight.scoring.scorer import Scorer
from firstsight_models.data.held_back import HeldBack
from firstsight_models.evaluation.verdicts import Verdicts
from firstsight_models.metrics import class_weights, harmonic_mean


class TradeOff:
    """A bias only moves a photo between its best seen class and its best unseen one, so all can be tried at once."""

    def __init__(self, scorer: Scorer, test: HeldBack, verdicts: Verdicts) -> None:
        """There must be photos of both seen and unseen classes."""
        names = np.array([entry.description.name for entry in scorer.entries])
        seen_classes = np.array([entry.seen for entry in scorer.entries])
        outcomes = []
        for features, verdict in zip(test.features, verdicts.verdicts, strict=True):
            if verdict.truth:
                logits = np.sum(list(scorer.terms(features)[0].values()), axis=0, dtype=np.float64)
                seen, unseen = np.where(seen_classes, logits, -np.inf), np.where(seen_classes, -np.inf, logits)
                right = names[(seen if verdict.seen else unseen).argmax()] == verdict.truth
                outcomes.append((seen.max() - unseen.max(), right, verdict.seen, verdict.truth))
        self._leads, right, of_seen, truths = map(np.array, zip(*sorted(outcomes), strict=True))

        def crossed(side: NDArray[np.bool_]) -> Floats:
            """For each count of photos that have gone over to unseen classes, this side's accuracy among those."""
            gains = np.zeros(len(side) + 1)
            gains[1:][side] = 100 * class_weights(truths[side]) * right[side]
            return gains.cumsum()

        lost = crossed(of_seen)
        self.seen, self.unseen = lost[-1] - lost, crossed(~of_seen)
        self._bias = _unseen_bias(scorer)

    @property
    def area(self) -> float:
        """Under the curve, from 0 to 100."""
        return float(np.trapezoid(self.seen, self.unseen) / 100)

    def points(self) -> dict[str, tuple[float, float, float]]:
        """Seen, unseen and H at the biases of note."""
        harmonic = harmonic_mean(self.seen, self.unseen)
        positions = {
            "With the unseen bias, as served": np.searchsorted(self._leads, 0.0),
            "Without the unseen bias": np.searchsorted(self._leads, -self._bias),
            "With the best bias in hindsight": harmonic.argmax(),
        }
        return {label: (self.seen[at], self.unseen[at], harmonic[at]) for label, at in positions.items()}


def _unseen_bias(scorer: Scorer) -> float:
    """In logits, for a class with every kind of description."""
    method = scorer.engine.manifest.method
    assert method
    return float(method.settings["unseen_bias"]) / float(method.settings["temperature"])
