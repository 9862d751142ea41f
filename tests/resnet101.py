"""Weights that let the ResNet-101 graph see real photos where its own cannot be downloaded.

They are ResNet-50's, with the 17 extra blocks close to identity. Their accuracy is not ResNet-101's.
"""

import timm
import torch
from safetensors.torch import save_file


def write_stand_in_weights(path):
    torch.manual_seed(0)
    model = timm.create_model("resnet101")
    model.load_state_dict(timm.create_model("resnet50", pretrained=True).state_dict(), strict=False)
    for block in model.layer3[6:]:
        torch.nn.init.constant_(block.bn3.weight, 1e-3)
    save_file(model.state_dict(), path)
    return path
