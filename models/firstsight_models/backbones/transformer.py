"""SigLIP's transformer as ONNX nodes, with interchangeable arithmetic for its linear layers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from firstsight.runtime import Floats
from firstsight_models.backbones.rounding import round_for_inputs, round_nearest
from firstsight_models.graph import Graph

LAYERS = 12
HEADS = 12
SMOOTHING = 0.8
BLOCK = 128
# The level of 0 among 255, which leaves room for GELU's lowest value, -0.17, when its highest is 1.
GELU_ZERO = np.uint8(37)
# A small layer whose errors all the later ones enlarge.
MOST_SENSITIVE = "encoder.layers.0.out"
PATCHES = "patches"
GREY = np.uint8(128)

Product = Callable[[NDArray[np.int8], Floats, Floats], str]
"""A linear layer of an input that is already quantised, from its levels, step sizes and bias."""


@dataclass
class Transformer:
    """The layers in fp32. Subclasses change how a linear layer is computed."""

    weights: Mapping[str, Floats]
    graph: Graph = field(default_factory=Graph, kw_only=True)

    def encode(self, tokens: str) -> str:
        """(batch, tokens, width) through every layer."""
        for index in range(LAYERS):
            tokens = self.transformed(self.attended(tokens, index), index)
        return tokens

    def attended(self, tokens: str, index: int, bias: str | None = None) -> str:
        """After a layer's first half. `bias` is added to the attention logits: (1, 1, tokens, tokens)."""
        return self.graph("Add", tokens, self._attention(tokens, f"encoder.layers.{index}", bias))

    def transformed(self, tokens: str, index: int) -> str:
        """After its second half."""
        return self.graph("Add", tokens, self._mlp(tokens, f"encoder.layers.{index}"))

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        """A linear layer's matrix, as (inputs, outputs), and its bias."""
        return self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]

    def norm(self, x: str, name: str, divisor: Floats | float = 1.0) -> str:
        gain, bias = self.parameters(name)
        return self.graph("LayerNormalization", x, gain / divisor, bias / divisor, epsilon=1e-6)

    def exact(self, x: str, matrix: Floats, bias: Floats) -> str:
        return self.graph("Add", self.graph("MatMul", x, matrix), bias)

    def embedded(self, patches: str, matrix: Floats, bias: Floats) -> str:
        """The first layer, whose input is bytes."""
        return self.exact(self.graph("Cast", patches, to=1), matrix, bias)

    def careful(self, x: str, matrix: Floats, bias: Floats) -> str:
        """A layer that must lose little, and has no calibration."""
        return self.exact(x, matrix, bias)

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        return self.careful(x, matrix, bias)

    def thirds(self, x: str, matrix: Floats, bias: Floats, site: str) -> list[str]:
        """A linear layer whose outputs are the queries, the keys and the values."""
        return self.graph.several(3, "Split", self.linear(x, matrix, bias, site), axis=-1, num_outputs=3)

    def contraction(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        """The MLP's second layer, whose input has the outliers."""
        return self.linear(x, matrix, bias, site)

    def smoothing(self, matrix: Floats, site: str) -> Floats:
        """What to divide a layer's inputs by, and multiply its matrix by."""
        return np.ones(len(matrix), np.float32)

    def _attention(self, tokens: str, layer: str, logit_bias: str | None) -> str:
        queries, keys, values, (out, out_bias) = (
            self.parameters(f"{layer}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        )
        out_divisor = self.smoothing(out, f"{layer}.out")
        joined, bias = (np.hstack([q, k, v / out_divisor]) for q, k, v in zip(queries, keys, values, strict=True))
        parts = self.thirds(*self._normed(tokens, f"{layer}.layer_norm1", joined, bias))
        attended = self.graph(
            "MultiHeadAttention", *parts, *(("", "", logit_bias) if logit_bias else ()), num_heads=HEADS
        )
        return self.linear(attended, out * out_divisor[:, None], out_bias, f"{layer}.out")

    def _mlp(self, tokens: str, layer: str) -> str:
        hidden = self.linear(*self._normed(tokens, f"{layer}.layer_norm2", *self.parameters(f"{layer}.mlp.fc1")))
        return self.contraction(self.graph("FastGelu", hidden), *self.parameters(f"{layer}.mlp.fc2"), f"{layer}.fc2")

    def _normed(self, x: str, norm: str, matrix: Floats, bias: Floats) -> tuple[str, Floats, Floats, str]:
        """The arguments of the linear layer that follows a norm, into which its smoothing is folded."""
        divisor = self.smoothing(matrix, norm)
        return self.norm(x, norm, divisor), matrix * divisor[:, None], bias, norm


class Probed(Transformer):
    """fp32 that also outputs what `Smoothed` needs to know of each linear layer's input."""

    def embedded(self, patches: str, matrix: Floats, bias: Floats) -> str:
        return self.linear(self.graph("Cast", patches, to=1), matrix, bias, PATCHES)

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        self.graph.output(site, x, ["batch", "tokens", len(matrix)])
        return self.exact(x, matrix, bias)

    def contraction(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        return self.exact(x, matrix, bias)


class Blockwise(Transformer):
    """int8 with a scale for each block of each token: slower than `Smoothed`, but it needs no calibration."""

    def careful(self, x: str, matrix: Floats, bias: Floats) -> str:
        inputs, outputs = matrix.shape
        levels, steps = round_nearest(matrix.T.reshape(outputs, -1, BLOCK))
        unsigned = (levels.astype(np.int16) + 128).astype(np.uint8)
        product = self.graph(
            "MatMulNBits", x, unsigned, steps.ravel(), K=inputs, N=outputs, bits=8, block_size=BLOCK, accuracy_level=4
        )
        return self.graph("Add", product, bias)


@dataclass
class Smoothed(Blockwise):
    """int8 with a scale for each token, in nodes that both runtimes fuse.

    Large channels are moved into the weights at no cost (SmoothQuant, Xiao et al. 2023). The MLP's outliers, a hundred
    times the usual size, belong to a few tokens, whose own scales keep them from the rest.
    """

    samples: Mapping[str, Floats]
    """What `Probed` gave for each site: (tokens of all photos, channels)."""
    _divisors: dict[str, Floats] = field(default_factory=dict)

    def smoothing(self, matrix: Floats, site: str) -> Floats:
        peaks = np.maximum(np.abs(self.samples[site]).max(axis=0), 1e-3)
        divisor = peaks**SMOOTHING / np.abs(matrix).max(axis=1) ** (1 - SMOOTHING)
        return self._divisors.setdefault(site, divisor / np.median(divisor))

    def embedded(self, patches: str, matrix: Floats, bias: Floats) -> str:
        """Pixels are exact as they are. Only the weights are rounded, for pixels' differences from mid-grey."""
        inputs = self.samples[PATCHES].astype(np.float64) - GREY
        levels, steps = round_for_inputs(matrix, inputs.T @ inputs)
        # OpenVINO multiplies in int8 only what it has seen quantised.
        pixels = self.graph("QuantizeLinear", self.graph("Cast", patches, to=1), 1.0, np.uint8(0))
        product = self.graph("MatMulIntegerToFloat", pixels, levels, 1.0, steps, np.uint8(0))
        return self.graph("Add", product, bias + GREY * (matrix - levels * steps).sum(axis=0))

    def linear(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        if site == MOST_SENSITIVE:
            return self.careful(x, matrix, bias)
        return self._signed(x)(*self._rounded(matrix, site), bias)

    def thirds(self, x: str, matrix: Floats, bias: Floats, site: str) -> list[str]:
        """Three products, which spares copying one apart."""
        product = self._signed(x)
        parts = (np.split(each, 3, axis=-1) for each in (*self._rounded(matrix, site), bias))
        return [product(*part) for part in zip(*parts, strict=True)]

    def contraction(self, x: str, matrix: Floats, bias: Floats, site: str) -> str:
        peaks, (levels, steps) = self.graph("Max", self.graph("ReduceMax", x, [-1]), 1.0), round_nearest(matrix.T)
        return self._quantized(x, peaks, GELU_ZERO)(levels.T, steps, bias)

    def _signed(self, x: str) -> Product:
        peaks = self.graph("Max", self.graph("ReduceMax", self.graph("Abs", x), [-1]), 1e-6)
        return self._quantized(x, peaks, np.uint8(128))

    def _quantized(self, x: str, peaks: str, zero: np.uint8) -> Product:
        """Each token is brought to one fixed scale and back, since OpenVINO is fast only with a fixed one."""
        graph, top = self.graph, 255.0 - int(zero)
        rounded = graph("QuantizeLinear", graph("Mul", x, graph("Div", top, peaks)), 1.0, zero)

        def product(levels: NDArray[np.int8], steps: Floats, bias: Floats) -> str:
            scaled = graph("MatMulIntegerToFloat", rounded, levels, 1.0, steps / top, zero)
            return graph("Add", graph("Mul", scaled, peaks), bias)

        return product

    def _rounded(self, matrix: Floats, site: str) -> tuple[NDArray[np.int8], Floats]:
        inputs = self.samples[site].astype(np.float64) / self._divisors[site]
        return round_for_inputs(matrix, inputs.T @ inputs)
