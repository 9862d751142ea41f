"""Token merging (after Bolya et al. 2023): like tokens are averaged, so later layers have less to do."""

from dataclasses import dataclass

import numpy as np

from firstsight_models.graph import Graph

# A patch's importance is the pooling head's attention to it, plus this share of the average attention.
LEAST_IMPORTANCE = 0.3
NEVER = 1e30


@dataclass(frozen=True)
class Tokens:
    """A photo's tokens in a graph. Once merged, each counts in attention for all the patches that it stands for."""

    graph: Graph
    values: str
    """(batch, count, width)"""
    count: int
    sizes: str | None = None
    """Each one's number of patches: (1, count, 1)."""

    def attention_bias(self) -> str | None:
        return self.sizes and self.graph("Expand", self._t(self.graph("Log", self.sizes)), [1, 1, *[self.count] * 2])

    def softmax(self, logits: str) -> str:
        """Over the tokens, of (batch, count, heads)."""
        graph = self.graph
        return graph("Softmax", graph("Add", logits, graph("Log", self.sizes)) if self.sizes else logits, axis=1)

    def merged(self, kept: int, attention: str) -> "Tokens":
        """`kept` tokens. Those that cost least to join to a more important one go, each to its cheapest survivor."""
        graph, sizes = self.graph, self.sizes or self.graph("Identity", np.ones((1, self.count, 1)))
        area = graph("Div", sizes, graph("ReduceSum", sizes))
        importance = graph("Add", graph("ReduceMean", attention, [-1]), graph("Mul", area, LEAST_IMPORTANCE))
        costs = self._joining_costs(importance)
        upwards = graph("Where", graph("Less", importance, self._t(importance)), costs, NEVER)
        survivors = graph.several(2, "TopK", graph("ReduceMin", upwards, [0, 2], keepdims=0), [kept])[1]
        choices = graph("Hardmax", graph("Neg", graph("Gather", costs, survivors, axis=2)))
        members = self._t(graph("Mul", choices, sizes))
        totals = graph("ReduceSum", members, [-1])
        shares = graph("Div", members, totals)
        # An average is shorter than its members, which would count it for less.
        lengths = graph("MatMul", shares, graph("ReduceL2", self.values, [-1]))
        return Tokens(graph, graph("Mul", graph.unit(graph("MatMul", shares, self.values)), lengths), kept, totals)

    def _joining_costs(self, importance: str) -> str:
        """Ward's, for each pair. The diagonal is far below the rest, so that a survivor always chooses itself."""
        graph = self.graph
        squares, inverse = graph("ReduceSumSquare", self.values, [-1]), graph("Reciprocal", importance)
        products = graph("Mul", graph("MatMul", self.values, self._t(self.values)), 2.0)
        distances = graph("Sub", graph("Add", squares, self._t(squares)), products)
        costs = graph("Div", distances, graph("Add", inverse, self._t(inverse)))
        return graph("Sub", costs, NEVER * np.eye(self.count))

    def _t(self, matrices: str) -> str:
        return self.graph("Transpose", matrices, perm=[0, 2, 1])
