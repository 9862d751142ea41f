"""The trade between how many photos are answered and how many of the answers are right."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from firstsight_models.evaluation.verdicts import Verdict

SHARES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
FAMILIARITY_STEPS = 50


class OperatingPoint(BaseModel):
    """In percent of all photos, and of the answered ones. An answer for an outsider is wrong."""

    min_score: float
    min_familiarity: float
    answered: float
    accuracy: float | None


class Answering:
    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self._scores = np.array([verdict.answer.predictions[0].score for verdict in verdicts])
        self._familiarities = np.array([verdict.answer.familiarity for verdict in verdicts])
        self._right = np.array([verdict.answer.label == verdict.truth for verdict in verdicts])
        self._answerable = np.array([not verdict.rejected for verdict in verdicts])
        self._outsider = np.array([verdict.truth is None for verdict in verdicts])

    def at(self, min_score: float, min_familiarity: float) -> OperatingPoint:
        answered = self._answerable & (self._scores >= min_score) & (self._familiarities >= min_familiarity)
        accuracy = round(100 * self._right[answered].mean(), 2) if answered.any() else None
        share = round(100 * answered.mean(), 2)
        return OperatingPoint(min_score=min_score, min_familiarity=min_familiarity, answered=share, accuracy=accuracy)

    def curve(self, min_familiarity: float) -> list[OperatingPoint]:
        cuts = [float(np.quantile(self._scores, 1 - share)) if share < 1 else 0.0 for share in SHARES]
        return [self.at(cut, min_familiarity) for cut in dict.fromkeys(cuts)]

    def reaching(self, accuracy: float, min_familiarity: float = 0.0) -> OperatingPoint | None:
        """The thresholds that answer most photos at this accuracy.

        `min_familiarity` stays as it is unless there are outsiders to choose it by.
        """
        cuts = [min_familiarity]
        if self._outsider.any():
            steps = np.quantile(self._familiarities, np.linspace(0, 1, FAMILIARITY_STEPS))
            cuts = [0.0, *steps[steps > 0].tolist()]
        points = [self._most_answered(accuracy, cut) for cut in cuts]
        return max((point for point in points if point), key=lambda point: point.answered, default=None)

    def outsider_auroc(self) -> float | None:
        """The chance that a photo of a registered class is more familiar than an outsider."""
        own, outside = np.sort(self._familiarities[~self._outsider]), self._familiarities[self._outsider]
        if not len(own) or not len(outside):
            return None
        below = (np.searchsorted(own, outside, "left") + np.searchsorted(own, outside, "right")) / 2
        return round(float(1 - below.mean() / len(own)), 4)

    def _most_answered(self, accuracy: float, min_familiarity: float) -> OperatingPoint | None:
        eligible = np.flatnonzero(self._answerable & (self._familiarities >= min_familiarity))
        order = eligible[np.argsort(-self._scores[eligible])]
        scores = np.append(self._scores[order], -1.0)
        running = 100 * np.cumsum(self._right[order]) / np.arange(1, len(order) + 1)
        # A threshold can only fall between two different scores.
        reached = np.flatnonzero((running >= accuracy) & (scores[:-1] > scores[1:]))
        return (
            self.at(max(float(scores[reached[-1] : reached[-1] + 2].mean()), 0), min_familiarity)
            if len(reached)
            else None
        )
