"""SigLIP's transformer as ONNX nodes, with interchangeable arithmetic for its linear layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from firstsight.runtime import Floats
from firstsight_models.graph import Graph

LAYERS = 12
HEADS = 12
SMOOTHING = 0.8
BLOCK = 128


@dataclass
class Transformer:
    """The layers in fp32. Subclasses change how a linear layer is computed."""

    weights: Mapping[str, Floats]
    graph: Graph = field(default_factory=Graph, kw_only=True)

    def encode(self, tokens: str) -> str:
        """(batch, tokens, width) through every layer."""
        for index in range(LAYERS):
            tokens = self.graph("Add", tokens, self._attention(tokens, f"encoder.layers.{index}"))
            tokens = self.graph("Add", tokens, self._mlp(tokens, f"encoder.layers.{index}"))
        return tokens

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        """A linear layer's matrix, as (inputs, outputs), and its bias."""
        return self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]

    def norm(self, x: str, name: str, divisor: Floats | float = 1.0) -> str:
        gain, bias = self.parameters(name)
        return self.graph("LayerNormalization", x, gain / divisor, bias / divisor, epsilon=1e-6)

    def exact(self, x: str, matrix: Floats, bias: Floats) -> str:
        return self.graph("Add", self.graph("MatMul", x, matrix), bias)

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        return self.exact(x, matrix, bias)

    def contraction(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        """The MLP's second layer, whose input has the outliers."""
        return self.linear(x, matrix, bias, site)

    def smoothing(self, matrix: Floats, site: str) -> Floats:
        """What to divide a layer's inputs by, and multiply its matrix by."""
        return np.ones(len(matrix), np.float32)

    def _attention(self, tokens: str, layer: str) -> str:
        queries, keys, values, (out, out_bias) = (
            self.parameters(f"{layer}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        )
        out_divisor = self.smoothing(out, f"{layer}.out")
        joined, bias = (np.hstack([q, k, v / out_divisor]) for q, k, v in zip(queries, keys, values, strict=True))
        projected = self._normed_linear(tokens, f"{layer}.layer_norm1", joined, bias)
        parts = self.graph.several(3, "Split", projected, axis=-1, num_outputs=3)
        attended = self.graph("MultiHeadAttention", *parts, num_heads=HEADS)
        return self.linear(attended, out * out_divisor[:, None], out_bias, f"{layer}.out")

    def _mlp(self, tokens: str, layer: str) -> str:
        hidden = self._normed_linear(tokens, f"{layer}.layer_norm2", *self.parameters(f"{layer}.mlp.fc1"))
        return self.contraction(self.graph("FastGelu", hidden), *self.parameters(f"{layer}.mlp.fc2"), f"{layer}.fc2")

    def _normed_linear(self, x: str, norm: str, matrix: Floats, bias: Floats) -> str:
        divisor = self.smoothing(matrix, norm)
        return self.linear(self.norm(x, norm, divisor), matrix * divisor[:, None], bias, norm)


class Probed(Transformer):
    """fp32 that also outputs the largest magnitude of each input channel of each linear layer."""

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        self.graph.output(site, self.graph("ReduceMax", self.graph("Abs", x), [0, 1], keepdims=0), [len(matrix)])
        return self.exact(x, matrix, bias)


@dataclass
class Smoothed(Transformer):
    """Dynamic int8, the fastest form.

    Large channels are moved into the weights at no cost (SmoothQuant, Xiao et al. 2023). The MLP's outliers, a
    hundred times the usual size, belong to a few tokens instead, so there each token gets a scale of its own.
    """

    peaks: Mapping[str, Floats]

    def smoothing(self, matrix: Floats, site: str) -> Floats:
        divisor = np.maximum(self.peaks[site], 1e-3) ** SMOOTHING / np.abs(matrix).max(axis=1) ** (1 - SMOOTHING)
        return np.asarray(divisor / np.median(divisor))

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        levels, steps = _quantize(matrix.T)
        return self.graph("DynamicQuantizeMatMul", x, levels.T, steps, "", bias)

    def contraction(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        graph = self.graph
        scales = graph("Max", graph("ReduceMax", x, [-1]), 1.0)
        product = self.linear(graph("Div", x, scales), matrix, np.zeros_like(bias), site)
        return graph("Add", graph("Mul", product, scales), bias)


class Blockwise(Transformer):
    """int8 with a scale for each block of each token: slower than `Smoothed`, but it needs no calibration."""

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        inputs, outputs = matrix.shape
        levels, steps = _quantize(matrix.T.reshape(outputs, -1, BLOCK))
        unsigned = (levels.astype(np.int16) + 128).astype(np.uint8)
        product = self.graph(
            "MatMulNBits", x, unsigned, steps.ravel(), K=inputs, N=outputs, bits=8, block_size=BLOCK, accuracy_level=4
        )
        return self.graph("Add", product, bias)


def _quantize(values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Symmetric levels, with one step size along the last axis."""
    steps = np.abs(values).max(axis=-1) / 127 + 1e-12
    return np.round(values / steps[..., None]).astype(np.int8), steps
