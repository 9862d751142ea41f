"""ResNet-101 and every other timm model: pooled features, with static int8 for the convolutions."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from firstsight.errors import InvalidError, UnavailableError, did_you_mean
from firstsight.manifest import Backbone, Preprocessing, TextEncoder, graph_file
from firstsight_models.backbones import convolutions, minilm
from firstsight_models.backbones.torch_export import export_module
from firstsight_models.data.samples import calibration_pixels


class FeatureExtractor(torch.nn.Module):
    """uint8 pixels (batch, size, size, 3) to features of unit length."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        config = model.pretrained_cfg
        # A whole row of pixels: broadcasting three numbers at a time is many times slower.
        self.mean = torch.tensor(config["mean"]).repeat(config["input_size"][-1], 1) * 255
        self.std = torch.tensor(config["std"]).repeat(config["input_size"][-1], 1) * 255

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.model(((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)))


def write(folder: Path, name: str, weights_file: Path | None) -> tuple[Backbone, TextEncoder]:
    model = load(name, weights_file)
    config = model.pretrained_cfg
    preprocessing = Preprocessing(
        size=config["input_size"][-1],
        resample="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        crop=None if config.get("crop_mode") == "squash" else min(config["crop_pct"], 1.0),
    )
    photos = calibration_pixels(preprocessing)
    extractor, example = FeatureExtractor(model).eval(), torch.from_numpy(np.stack(photos[:2]))
    (folder / graph_file("backbone")).write_bytes(export_module(extractor, {"pixels": example}, "features"))
    convolutions.quantize(folder / graph_file("backbone"), folder / graph_file("backbone", "int8"), photos)
    backbone = Backbone(
        name=name,
        source=weights_file.name if weights_file else config.get("hf_hub_id") or name,
        licence="that of the weights file" if weights_file else config.get("license") or "see the model's page",
        width=extractor(example).shape[1],
        preprocessing=preprocessing,
        openvino=True,
    )
    return backbone, minilm.write(folder)


def load(name: str, weights_file: Path | None) -> Any:
    if not timm.is_model(name):
        raise InvalidError(f"{name!r} is not siglip2 or a timm model.{did_you_mean(name, timm.list_models())}")
    overlay = {"file": str(weights_file), "custom_load": False} if weights_file else None
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay)
    except Exception as error:  # timm passes on whatever its downloader or its file readers raise.
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        if weights_file:
            raise InvalidError(f"{weights_file} does not hold weights for {name} ({cause})") from error
        raise UnavailableError(
            f"Could not download the weights of {name} ({cause}). Pass weights that you have with --weights FILE."
        ) from error
