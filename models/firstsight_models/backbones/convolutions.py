"""Static int8 for convolutional graphs."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

from firstsight.images import Pixels
from firstsight.runtime import Floats, Session

# A channel scaled before these operators comes out scaled alike.
HOMOGENEOUS = ("Relu", "MaxPool", "Add")
SMOOTHING = 0.8

Nodes = list[onnx.NodeProto]


def quantize(source: Path, target: Path, photos: Sequence[Pixels]) -> None:
    model = onnx.load(source)
    _equalize(model, photos)
    _correct_biases(model, photos)
    onnx.save(model, target)
    batches = ({"pixels": pixels[None]} for pixels in photos)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Pixels] | None:
            return next(batches, None)

    logging.disable(logging.WARNING)  # It advises, on the root logger, optimisations that the exporter has made.
    try:
        quantization.quantize_static(
            target,
            target,
            Reader(),
            op_types_to_quantize=["Conv", "Clip", *HOMOGENEOUS],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    finally:
        logging.disable(logging.NOTSET)


def _equalize(model: onnx.ModelProto, photos: Sequence[Pixels]) -> None:
    """Even out the channels between convolutions, leaving the function unchanged (after Nagel et al. 2019).

    A whole activation shares one int8 scale, so its small channels would otherwise be rounded away.
    """
    weights = _Weights(model.graph)
    groups = _scalable_groups(model.graph, weights)
    written = [node.output[0] for writers, _ in groups for node in writers]
    peaks = _per_channel(model, written, photos, lambda values, axes: np.abs(values).max(axis=axes))
    for writers, readers in groups:
        peak = np.max([peaks[node.output[0]] for node in writers], axis=0)
        reach = np.max([np.abs(weights[node.input[1]]).max(axis=(0, 2, 3)) for node in readers], axis=0)
        divisor = np.maximum(peak, peak.max() / 100) ** SMOOTHING / np.maximum(reach, 1e-6) ** (1 - SMOOTHING)
        for node in writers:
            weights[node.input[1]] = weights[node.input[1]] / divisor[:, None, None, None]
            weights[node.input[2]] = weights[node.input[2]] / divisor
        for node in readers:
            weights[node.input[1]] = weights[node.input[1]] * divisor[:, None, None]


def _correct_biases(model: onnx.ModelProto, photos: Sequence[Pixels]) -> None:
    """Rounding a kernel shifts its mean output. Take that shift out of its bias beforehand."""
    weights = _Weights(model.graph)
    convolutions = [node for node in model.graph.node if weights.is_plain_convolution(node)]
    means = _per_channel(model, [node.input[0] for node in convolutions], photos, np.mean)
    for node in convolutions:
        kernel = weights[node.input[1]]
        step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 127 + 1e-20
        lost = kernel - np.round(kernel / step) * step
        weights[node.input[2]] = weights[node.input[2]] + lost.sum(axis=(2, 3)) @ means[node.input[0]]


class _Weights:
    """A graph's constants, read and written by name."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._uses = Counter(name for node in graph.node for name in node.input)

    def __getitem__(self, name: str) -> Floats:
        return numpy_helper.to_array(self.tensors[name])

    def __setitem__(self, name: str, values: Floats) -> None:
        self.tensors[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))

    def is_plain_convolution(self, node: onnx.NodeProto) -> bool:
        """Whether it is an ungrouped convolution with a kernel and a bias of its own."""
        own = [name for name in node.input if name in self.tensors and self._uses[name] == 1]
        return node.op_type == "Conv" and len(own) == 2 and all(a.i == 1 for a in node.attribute if a.name == "group")


def _scalable_groups(graph: onnx.GraphProto, weights: _Weights) -> list[tuple[Nodes, Nodes]]:
    """The writers and readers of each set of values that share channels and touch only plain convolutions."""
    linked = {name: {name} for node in graph.node for name in (*node.input, *node.output)}
    for node in graph.node:
        if node.op_type in HOMOGENEOUS:
            joined = set().union(*(linked[name] for name in (*node.input, *node.output)))
            linked.update(dict.fromkeys(joined, joined))
    others = [node for node in graph.node if node.op_type not in HOMOGENEOUS]
    groups = []
    for values in sorted({tuple(sorted(values)) for values in linked.values() if values.isdisjoint(weights.tensors)}):
        writers = [node for node in others if set(node.output).intersection(values)]
        readers = [node for node in others if set(node.input).intersection(values)]
        if writers and readers and all(map(weights.is_plain_convolution, writers + readers)):
            groups.append((writers, readers))
    return groups


def _per_channel(
    model: onnx.ModelProto, values: list[str], photos: Sequence[Pixels], reduce: Callable[..., Floats]
) -> dict[str, Floats]:
    """Each of the graph's `values` reduced to a number a channel, over positions and photos."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(values))
    session = Session(probed.SerializeToString())
    runs = (session.run(pixels=pixels[None]) for pixels in photos)
    reduced = [{name: reduce(run[name], (0, 2, 3)) for name in values} for run in runs]
    return {name: reduce(np.stack([photo[name] for photo in reduced]), 0) for name in values}
