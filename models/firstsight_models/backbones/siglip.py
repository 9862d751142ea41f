"""SigLIP 2 (Tschannen et al. 2025), written to ONNX straight from its weights, so that it needs no PyTorch."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer, normalizers

from firstsight.errors import InvalidError
from firstsight.manifest import TOKENIZER, Backbone, Preprocessing, TextEncoder, graph_file
from firstsight.runtime import Floats, Session
from firstsight_models.backbones.hub import download
from firstsight_models.backbones.merging import Tokens
from firstsight_models.backbones.pruning import pruned
from firstsight_models.backbones.transformer import HEADS, LAYERS, Blockwise, Probed, Smoothed, Transformer
from firstsight_models.data.samples import calibration_pixels

SOURCE = "google/siglip2-base-patch16-224"
WIDTH = 768
SIZE = 224
PATCH = 16
TOKENS = 64
# How many of a photo's 196 tokens go on to these layers' MLPs in the int8 graph. Merging sooner or further is a few
# percent faster, for several times the error.
KEPT = {9: 112}

BACKBONE = Backbone(
    name="siglip2",
    source=SOURCE,
    licence="apache-2.0",
    width=WIDTH,
    preprocessing=Preprocessing(size=SIZE, resample="bilinear"),
    openvino=True,
)
TEXT = TextEncoder(source=SOURCE, licence="apache-2.0", width=WIDTH, max_tokens=TOKENS, joint=True)


def write(folder: Path, weights_file: Path | None) -> tuple[Backbone, TextEncoder]:
    """Write both towers, each in fp32 and int8, and the tokenizer."""
    file = weights_file or download(SOURCE, "model.safetensors")
    _write_image_tower(folder, _read_tower(file, "vision_model."))
    _write_text_tower(folder, _read_tower(file, "text_model."))
    _write_tokenizer(folder)
    return BACKBONE, TEXT


def _read_tower(file: Path, prefix: str) -> dict[str, Floats]:
    with safe_open(file, "np") as tensors:
        names = [name for name in tensors.keys() if name.startswith(prefix)]  # noqa: SIM118
        if not names:
            raise InvalidError(f"{file} does not hold weights in the layout of {SOURCE}.")
        return {name.removeprefix(prefix): tensors.get_tensor(name).astype(np.float32, copy=False) for name in names}


def _write_image_tower(folder: Path, weights: Mapping[str, Floats]) -> None:
    probe = Session(_image_graph(Probed(weights)))
    runs = [probe.run(pixels=pixels[None]) for pixels in calibration_pixels(BACKBONE.for_photos())]
    samples = {site: np.concatenate([run.pop(site)[0] for run in runs]) for site in probe.outputs if site != "features"}
    (folder / graph_file("backbone")).write_bytes(_image_graph(Transformer(weights)))
    (folder / graph_file("backbone", "int8")).write_bytes(_image_graph(Smoothed(weights, samples), KEPT))


def _image_graph(model: Transformer, kept: Mapping[int, int] | None = None) -> bytes:
    """With `kept`, it merges tokens, and takes one photo at a time."""
    graph, weights = model.graph, model.weights
    grid, batch = SIZE // PATCH, 1 if kept else "batch"
    pixels = graph.input("pixels", [batch, SIZE, SIZE, 3], np.uint8)
    tiles = graph("Transpose", graph("Reshape", pixels, [-1, grid, PATCH, grid, PATCH * 3]), perm=[0, 1, 3, 2, 4])
    patches = graph("Reshape", tiles, [-1, grid * grid, PATCH * PATCH * 3])

    # The scaling of pixels to [-1, 1] is folded into the patch embedding.
    embedding = weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0).reshape(-1, WIDTH)
    offsets = weights["embeddings.position_embedding.weight"] + weights["embeddings.patch_embedding.bias"]
    tokens = Tokens(graph, model.embedded(patches, embedding / 127.5, offsets - embedding.sum(axis=0)), grid * grid)
    for index in range(LAYERS):
        tokens = replace(tokens, values=model.attended(tokens.values, index, tokens.attention_bias()))
        if kept and index in kept:
            tokens = tokens.merged(kept[index], _head_attention(model, tokens)[1])
        tokens = replace(tokens, values=model.transformed(tokens.values, index))

    pooled = _pool(model, *_head_attention(model, tokens))
    hidden = graph("FastGelu", model.careful(model.norm(pooled, "head.layernorm"), *model.parameters("head.mlp.fc1")))
    features = graph("Add", pooled, model.careful(hidden, *model.parameters("head.mlp.fc2")))
    graph.output("features", graph.unit(features), [batch, WIDTH])
    return graph.serialize()


def _head_attention(model: Transformer, tokens: Tokens) -> tuple[str, str]:
    """The tokens as the pooling head takes them, and its attention to each: (batch, tokens, heads).

    It has one fixed query, so the keys fold into that.
    """
    weights, normed = model.weights, model.norm(tokens.values, "post_layernorm")
    queries, keys, _ = weights["head.attention.in_proj_weight"].reshape(3, HEADS, -1, WIDTH)
    query_bias = weights["head.attention.in_proj_bias"].reshape(3, HEADS, -1)[0]
    query = (queries @ weights["head.probe"].ravel() + query_bias) / (WIDTH // HEADS) ** 0.5
    return normed, tokens.softmax(model.graph("MatMul", normed, np.einsum("hd,hdw->wh", query, keys)))


def _pool(model: Transformer, tokens: str, attention: str) -> str:
    """Values are projected after averaging, which is the same and far cheaper."""
    graph, weights = model.graph, model.weights
    values = weights["head.attention.in_proj_weight"].reshape(3, HEADS, -1, WIDTH)[2]
    value_bias = weights["head.attention.in_proj_bias"].reshape(3, HEADS, -1)[2]
    averages = graph("MatMul", graph("Transpose", attention, perm=[0, 2, 1]), tokens)
    heads = graph("MatMul", graph("Unsqueeze", averages, [2]), values.transpose(0, 2, 1))
    joined = graph("Add", graph("Reshape", heads, [-1, WIDTH]), value_bias.ravel())
    return model.exact(joined, *model.parameters("head.attention.out_proj"))


def _write_text_tower(folder: Path, weights: Mapping[str, Floats]) -> None:
    table = weights["embeddings.token_embedding.weight"].astype(np.float16)
    for file, model in ((graph_file("text"), Transformer(weights)), (graph_file("text", "int8"), Blockwise(weights))):
        graph = model.graph
        ids = graph.input("tokens", ["batch", TOKENS], np.int64)
        embedded = graph("Cast", graph("Gather", graph.external(folder / "text.tokens.bin", table), ids), to=1)
        encoded = model.encode(graph("Add", embedded, weights["embeddings.position_embedding.weight"]))
        last = model.norm(graph("Gather", encoded, TOKENS - 1, axis=1), "final_layer_norm")
        graph.output("vector", graph.unit(model.exact(last, *model.parameters("head"))), ["batch", WIDTH])
        (folder / file).write_bytes(graph.serialize())


def _write_tokenizer(folder: Path) -> None:
    """SigLIP 2 was trained on lower-case text padded to 64 tokens. Both rules go into the tokenizer's own file."""
    tokenizer = Tokenizer.from_file(str(download(SOURCE, TOKENIZER)))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase(), tokenizer.normalizer])
    tokenizer.no_truncation()
    tokenizer.enable_padding(length=TOKENS, pad_id=tokenizer.token_to_id("<pad>"), pad_token="<pad>")
    (folder / TOKENIZER).write_text(pruned(tokenizer), encoding="utf-8")
