"""Writing a PyTorch module as an ONNX file."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch

from firstsight_models.graph import OPSET


def export_module(
    module: torch.nn.Module, path: Path, inputs: Mapping[str, torch.Tensor], output: str, free_axis: int
) -> None:
    """`inputs` are examples, whose `free_axis` may have any size in the graph."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=[{free_axis: torch.export.Dim.DYNAMIC} for _ in inputs],
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
