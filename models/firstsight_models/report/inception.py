"""The Inception Score (Salimans et al., 2016), from a network that has learned the classes in question."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.special import rel_entr
from sklearn.linear_model import LogisticRegressionCV

from firstsight.cpus import in_parallel, usable_cpus
from firstsight.images import Pixels
from firstsight.runtime import Floats
from firstsight_models.backbones.prepared import prepare
from firstsight_models.data.samples import check_photos
from firstsight_models.data.seen import Indices

NETWORK = "resnet18"
PARTS = 10
STRENGTHS = (10.0, 100.0, 1000.0)


@dataclass(frozen=True)
class Rating:
    score: float
    spread: float
    agreement: float
    """The percentage of pictures that the network gives to the class that they are of."""


def inception_score(chances: Floats) -> tuple[float, float]:
    """Its mean and standard deviation over shuffled parts of (pictures, classes)."""
    parts = np.array_split(np.random.default_rng(0).permutation(chances), min(PARTS, len(chances)))
    scores = [np.exp(rel_entr(part, part.mean(axis=0)).sum(axis=1).mean()) for part in parts]
    return float(np.mean(scores)), float(np.std(scores))


class Rater:
    def __init__(self, photos: Pixels, labels: Indices) -> None:
        """It fits a softmax to these photos' features. Each class needs two."""
        prepared = prepare(NETWORK).checked_on(check_photos())
        self.network, self._size = prepared.encoders.backbone.source, prepared.encoders.backbone.for_photos().size
        self._backbone = prepared.backbone().encode
        softmax = LogisticRegressionCV(
            Cs=STRENGTHS, cv=2, l1_ratios=[0], scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
        )
        self._softmax = softmax.fit(self._features(photos), labels)

    def rate(self, pictures: Pixels, labels: Indices) -> Rating:
        chances = self._softmax.predict_proba(self._features(pictures))
        return Rating(*inception_score(chances), 100 * float(np.mean(chances.argmax(axis=1) == labels)))

    def _features(self, pictures: Pixels) -> Floats:
        def features(picture: Pixels) -> Floats:
            return self._backbone(np.asarray(Image.fromarray(picture).resize((self._size, self._size))))

        return np.array(list(in_parallel(features, pictures, usable_cpus())))
