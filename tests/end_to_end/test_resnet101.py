"""ResNet-101 from `train` to a served answer, on crops of real photos."""

import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from firstsight.engine import Engine
from firstsight_models.data.samples import sample
from tests.processes import firstsight, serving
from tests.resnet101 import write_stand_in_weights

SEEN = {"cat": "chelsea.png", "coffee": "coffee.png", "astronaut": "astronaut.png", "bike": "motorcycle_left.png"}


def write_crops(root, classes, count, seed):
    random = np.random.default_rng(seed)
    for name, file in classes.items():
        (root / name).mkdir(parents=True)
        with Image.open(sample(file)) as image:
            for index in range(count):
                left, top = random.uniform(0, 0.3, 2) * image.size
                box = (left, top, left + 0.7 * image.width, top + 0.7 * image.height)
                image.convert("RGB").crop(box).save(root / name / f"{index}.jpg")
    return root


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet101")
    weights = write_stand_in_weights(folder / "weights.safetensors")
    (folder / "classes.csv").write_text("name,furry,metal\ncat,yes,no\ncoffee,no,no\nastronaut,no,\nbike,no,yes\n")
    write_crops(folder / "test", SEEN, 2, seed=1)
    firstsight(
        *("train", write_crops(folder / "train", SEEN, 5, seed=0), "--classes", folder / "classes.csv"),
        *("--backbone", "resnet101", "--weights", weights, "--out", folder / "bundle"),
    )
    return folder


def test_the_graph_gives_timms_pooled_features(work):
    overlay = {"file": work / "weights.safetensors"}
    model = timm.create_model("resnet101", True, num_classes=0, pretrained_cfg_overlay=overlay).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with Image.open(sample("astronaut.png")) as image, torch.no_grad():
        expected = torch.nn.functional.normalize(model(transform(image)[None]))[0].numpy()
    engine = Engine(work / "bundle", int8=False)
    with sample("astronaut.png").open("rb") as file:
        assert engine.features(engine.pixels(file, "astronaut")) @ expected > 0.99


def test_evaluate_finds_the_seen_classes(work):
    figures = json.loads(firstsight("evaluate", work / "test", "--bundle", work / "bundle", "--json").stdout)
    assert (figures["seen"], figures["zsl"]) == (100, None)


def test_the_server_takes_new_classes_by_description_and_by_example(work):
    rockets = sorted(write_crops(work / "new", {"rocket": "rocket.jpg"}, 3, seed=2).glob("*/*"))
    with serving(work / "bundle", work / "registry.db") as server:

        def label(path):
            return server.http.post("/v1/classify", content=path.read_bytes()).json()["results"][0]["label"]

        assert server.http.get("/v1/info").json()["backbone"]["name"] == "resnet101"
        assert (work / "bundle" / "backbone.int8.onnx").exists()
        server.http.post("/v1/classes", json={"name": "rocket", "attributes": {"metal": True}}).raise_for_status()
        files = [("image", path.read_bytes()) for path in rockets[:2]]
        server.http.post("/v1/examples", data={"class": "rocket"}, files=files).raise_for_status()
        assert [label(rockets[2]), label(work / "test/cat/0.jpg")] == ["rocket", "cat"]
