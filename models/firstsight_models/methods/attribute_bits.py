"""What `dap` and `iap` share: attributes that are present or absent, and the rule that chooses a class from them.

    score(c) = sum_m  b_cm log(q_m / pi_m) + (1 - b_cm) log((1 - q_m) / (1 - pi_m))

b_cm says whether class c has attribute m, q_m is the probability that the photo shows it, and pi_m is the share of
seen classes that have it. But for a term that all classes share, that is b_c . (logit q - logit pi).
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from firstsight_models.compiled import run_on
from firstsight_models.data.seen import Seen
from firstsight_models.graph import Graph
from firstsight_models.methods.base import Model

LEAST_PROBABILITY = 1e-5


class AttributeBits:
    def __init__(self, data: Seen) -> None:
        self._thresholds = data.stacked("attributes").mean(axis=0, dtype=np.float64)
        self.seen = run_on(data.descriptions, self._bits)
        """(seen classes, attributes)"""

    def model(self, log_odds: Callable[[Graph, str], str]) -> Model:
        """`log_odds` goes from features to logit q."""
        limit = -float(logit(LEAST_PROBABILITY))
        prior = np.clip(logit(self.seen.mean(axis=0)), -limit, limit)
        informative = (np.ptp(self.seen, axis=0) > 0).astype(np.float32)

        def query(graph: Graph, features: str) -> str:
            evidence = graph("Sub", graph("Clip", log_odds(graph, features), -limit, limit), prior)
            return graph("Mul", evidence, informative)

        return Model(lambda graph: (self._bits(graph), graph.scalar(0)), query)

    def _bits(self, graph: Graph) -> str:
        """Whether each attribute is above the seen classes' mean. For one that was not given, the chance of that."""
        values, variances = (
            graph.input(name, self._thresholds.shape) for name in ("attributes", "attribute_variances")
        )
        spread = graph("Sqrt", graph("Max", graph("Mul", variances, 2.0), 1e-30))
        return graph(
            "Mul", graph("Add", graph("Erf", graph("Div", graph("Sub", values, self._thresholds), spread)), 1.0), 0.5
        )
