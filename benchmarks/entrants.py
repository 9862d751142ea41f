"""The servers of the race: how each is started, and how it is asked for a photo's label."""

import json
import subprocess
import sys
import venv
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import httpx
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import AutoModel

from firstsight.gaussian import unit
from firstsight_models.cache import cache_folder
from tests.processes import FIRSTSIGHT, firstsight
from tests.resnet101 import write_stand_in_weights

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "INFINITY_ANONYMOUS_USAGE_STATS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
INFINITY = ("infinity-emb[torch,server,vision]==0.0.78", "aiohttp", "protobuf", "sentencepiece")
# Infinity runs the first SigLIP, which has the same layers and sizes.
SIGLIP = "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class Grounds:
    data: Path
    names: Sequence[str]
    work: Path

    @cached_property
    def names_file(self):
        (self.work / "names.json").write_text(json.dumps(self.names))
        return self.work / "names.json"

    @cached_property
    def resnet_weights(self):
        return write_stand_in_weights(self.work / "resnet101.safetensors")

    def making(self, backbone):
        """The command that makes a bundle, but for `--out`."""
        if backbone == "siglip2":
            return ["export"]
        return ["train", self.data / "train", "--backbone", backbone, "--weights", self.resnet_weights]


@dataclass(frozen=True)
class Dialect:
    ask: Callable[[bytes], httpx.Request]
    """For a photo."""
    label: Callable[[dict], str]
    """From the reply."""


CLASSIFY = Dialect(
    lambda content: httpx.Request("POST", "/v1/classify", files={"image": ("photo.jpg", content)}),
    lambda reply: reply["results"][0]["predictions"][0]["label"],
)


@dataclass(frozen=True)
class Entrant:
    command: Sequence[object]
    """All but `--port`."""
    prepare: Callable[[httpx.Client], Dialect] = lambda _: CLASSIFY
    ready: str = "/readyz"
    is_accurate: bool = True
    """Stand-in weights are good for speed alone."""


def ours(grounds, backbone, runtime="auto"):
    bundle, database = grounds.work / backbone, grounds.work / f"{backbone}-{runtime}.db"
    if not bundle.exists():
        firstsight(*grounds.making(backbone), "--out", bundle)

    def register(http):
        http.post("/v1/classes", json=grounds.names).raise_for_status()
        return CLASSIFY

    command = [*FIRSTSIGHT, "serve", "--bundle", bundle, "--database", database, "--runtime", runtime]
    return Entrant(command, register, is_accurate=backbone == "siglip2")


def pytorch(grounds, model):
    weights = [grounds.resnet_weights] if model == "resnet101" else []
    command = [sys.executable, "-m", "benchmarks.baseline", model, grounds.names_file, *weights]
    return Entrant(command, is_accurate=not weights)


@torch.inference_mode()
def siglip_vectors(names):
    """Not from Infinity, which cuts a text at 20 tokens where SigLIP needs it padded to 64."""
    tokenizer = Tokenizer.from_file(hf_hub_download(SIGLIP, "tokenizer.json"))
    tokenizer.enable_padding(length=64, pad_id=tokenizer.token_to_id("</s>"))
    tokens = torch.tensor([each.ids for each in tokenizer.encode_batch([name.lower() for name in names])])
    return unit(AutoModel.from_pretrained(SIGLIP).text_model(tokens).pooler_output.numpy())


def infinity(grounds):
    """It gives only vectors, so the client keeps those of the names and picks the nearest."""
    home = cache_folder() / "infinity"
    if not (home / "bin/infinity_emb").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *INFINITY], check=True)

    def ask(content):
        photo = f"data:image/jpeg;base64,{b64encode(content).decode()}"
        return httpx.Request("POST", "/embeddings", json={"model": SIGLIP, "input": [photo], "modality": "image"})

    names = siglip_vectors(grounds.names)
    dialect = Dialect(ask, lambda reply: grounds.names[np.argmax(names @ reply["data"][0]["embedding"])])
    options = ["--model-id", SIGLIP, "--host", "127.0.0.1", "--device", "cpu", "--engine", "torch"]
    options += ["--no-bettertransformer", "--no-model-warmup"]
    return Entrant([home / "bin/infinity_emb", "v2", *options], lambda _: dialect, "/health")


ENTRANTS = {
    "firstsight": partial(ours, backbone="siglip2"),
    "firstsight-onnxruntime": partial(ours, backbone="siglip2", runtime="onnxruntime"),
    "baseline": partial(pytorch, model="siglip2"),
    "pipeline": partial(pytorch, model="pipeline"),
    "infinity": infinity,
    "firstsight-resnet101": partial(ours, backbone="resnet101"),
    "baseline-resnet101": partial(pytorch, model="resnet101"),
}
