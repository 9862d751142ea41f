"""Whether the best class's score is the chance that it is right."""

from collections.abc import Sequence

import numpy as np

from firstsight_models.evaluation.verdicts import Verdict

BINS = 10


class Reliability:
    """Photos in equal bins of score, less the empty bins. All is in percent."""

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        scores = np.array([verdict.answer.predictions[0].score for verdict in verdicts])
        right = np.array([verdict.answer.label == verdict.truth for verdict in verdicts], float)
        filled, bins, self.photos = np.unique(
            np.minimum(scores * BINS // 1, BINS - 1), return_inverse=True, return_counts=True
        )
        self.centres = 100 * (filled + 0.5) / BINS
        self.scores, self.accuracies = (100 * np.bincount(bins, values) / self.photos for values in (scores, right))

    @property
    def error(self) -> float:
        """The expected calibration error (Naeini et al., 2015)."""
        return float(np.average(np.abs(self.scores - self.accuracies), weights=self.photos))
