"""Writing a PyTorch module as an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping

import torch

from firstsight_models.graph import OPSET


def export_module(
    module: torch.nn.Module, inputs: Mapping[str, torch.Tensor], output: str, free_axis: int = 0
) -> bytes:
    """`inputs` are examples, whose `free_axis` may have any size in the graph."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=[{free_axis: torch.export.Dim.DYNAMIC} for _ in inputs],
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    # The exporter notes the source file and line of every node, which is no business of a bundle's.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return bytes(program.model_proto.SerializeToString())
