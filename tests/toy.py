"""A tiny but real bundle for quick tests: it sees only the mean colour of a photo, and reads colour words."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageColor
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from firstsight.classes import Description
from firstsight.gaussian import unit
from firstsight.manifest import TOKENIZER, Backbone, Manifest, Preprocessing, TextEncoder, graph_file, reference_file
from firstsight.runtime import Session
from firstsight_models.backbones.prepared import Encoders, Prepared
from firstsight_models.export import UNTRAINED, write_bundle
from firstsight_models.graph import Graph

COLOURS = ("red", "lime", "blue", "yellow", "cyan", "magenta", "white", "black", "orange", "purple", "teal", "olive")
WIDTH = 256
SIZE = 16


def photo(colour, seed=0, kind="PNG"):
    """A plain photo near `colour`, a name or (red, green, blue). Each seed gives another."""
    rgb = ImageColor.getrgb(colour) if isinstance(colour, str) else colour
    random = np.random.default_rng(seed)
    pixels = np.clip(np.add(rgb, random.normal(0, 10, 3)) + random.normal(0, 2, (24, 24, 3)), 0, 255)
    file = BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, kind)
    return file.getvalue()


def write_photos(root, colours, count, seed=0):
    """A subfolder for each colour. `colours` is a list of names, or a mapping from class names to colours."""
    colours = colours if isinstance(colours, dict) else {name: name for name in colours}
    for number, (name, colour) in enumerate(colours.items()):
        (root / name).mkdir(parents=True)
        for index in range(count):
            (root / name / f"{index}.png").write_bytes(photo(colour, [seed, number, index]))
    return root


def shades(count, seed=0):
    """Classes named by codes, whose attributes `r`, `g` and `b` (0 to 100) give their colours."""
    values = np.random.default_rng(seed).uniform(0, 100, (count, 3)).round(1)
    return [
        Description(name=f"S-{number}", attributes=dict(zip("rgb", row.tolist(), strict=True)))
        for number, row in enumerate(values)
    ]


def colour_of(shade):
    return [2.55 * shade.attributes[channel] for channel in "rgb"]


def prepare(folder, seed=0):
    """The backbone's files. Another seed gives another model of the same width."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(seed)
    frequencies, phases = random.normal(0, 1 / 90, (3, WIDTH)), random.uniform(0, 2 * np.pi, WIDTH)

    image = Graph()
    pixels = image("Cast", image.input("pixels", ["batch", SIZE, SIZE, 3], np.uint8), to=1)
    waves = image("Add", image("MatMul", image("ReduceMean", pixels, [1, 2], keepdims=0), frequencies), phases)
    image.output("features", image.unit(image("Cos", waves)), ["batch", WIDTH])
    (folder / graph_file("backbone")).write_bytes(image.serialize())

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_tokens(list(COLOURS))
    tokenizer.save(str(folder / TOKENIZER))

    # As in SigLIP, a word has a cosine of about 0.15 with its photos, and most of it lies where no photo does.
    span = np.linalg.svd(np.cos(random.uniform(0, 255, (2000, 3)) @ frequencies + phases), full_matrices=False)[2]
    table = unit(random.normal(size=(len(letters) + len(COLOURS), WIDTH - 128)) @ span[128:])
    table[: len(letters)] *= 0.05
    table[len(letters) :] += 0.15 * unit(np.cos([ImageColor.getrgb(name) for name in COLOURS] @ frequencies + phases))
    text = Graph()
    words = text("Gather", table, text.input("tokens", ["batch", "length"], np.int64))
    text.output("vector", text.unit(text("ReduceSum", words, [1], keepdims=0)), ["batch", WIDTH])
    (folder / graph_file("text")).write_bytes(text.serialize())

    origin = {"source": "toy", "licence": "none", "width": WIDTH}
    encoders = Encoders(
        backbone=Backbone(name="toy", preprocessing=Preprocessing(size=SIZE, resample="bilinear"), **origin),
        text=TextEncoder(max_tokens=64, joint=True, **origin),
    )
    return Prepared(encoders, {path.name: path for path in folder.iterdir()})


def with_int8(prepared, graph, openvino=False):
    """`graph` takes the place of an int8 backbone, with the references of this one."""
    pixels = np.random.default_rng(0).integers(0, 256, (3, 1, 1, 3), np.uint8) * np.ones((SIZE, SIZE, 1), np.uint8)
    references, exact = graph.with_name(reference_file("backbone")), Session(prepared.files[graph_file("backbone")])
    np.savez(references, inputs=pixels, outputs=list(map(exact, pixels)), tolerance=0.1)
    backbone = prepared.encoders.backbone.model_copy(update={"openvino": openvino})
    files = prepared.files | {graph_file("backbone", "int8"): graph, references.name: references}
    return Prepared(prepared.encoders.model_copy(update={"backbone": backbone}), files)


def export(prepared, out):
    """A bundle without training."""
    write_bundle(out, prepared, Manifest(**dict(prepared.encoders), calibration=UNTRAINED), {})
    return out
