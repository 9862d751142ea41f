"""Every method, from training to a server."""

import subprocess
import sys
from dataclasses import fields
from io import BytesIO

import pytest

from firstsight.classes import Description
from firstsight.classifier import Classifier
from firstsight.manifest import graph_file
from firstsight.runtime import Session
from firstsight_models.methods import find_method
from firstsight_models.recipe import Recipe
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training
from tests import toy
from tests.api import Api
from tests.processes import serving

SHADES = [
    each.model_copy(update={"parent": "shade > mostly " + max(each.attributes, key=each.attributes.get)})
    for each in toy.shades(36)
]
CLOSED_FORM = ["dap", "iap", "eszsl", "sae", "sae-xqda"]
FUSIONS = ["fusion-early", "fusion-late", "fusion-score", "fusion-pso"]
GENERATING = ["cada-vae", "kg-vae", "clswgan", "vaegan"]


def quick(method, **settings):
    """Every setting is fixed, so nothing is searched."""
    defaults = {field.name: field.default for field in fields(find_method(method).Settings)}
    if method in GENERATING:
        defaults |= {"components": 16, "hidden": 32, "latent": 6, "batch": 32, "steps": 150, "rate": 0.005}
    return defaults | ({"hidden": 32, "steps": 60} if method in FUSIONS else {}) | settings


@pytest.mark.parametrize("method", CLOSED_FORM + FUSIONS + GENERATING)
def test_a_class_registered_over_http_scores_as_when_it_was_in_the_table(train_toy, tmp_path, monkeypatch, method):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "cache"))
    settings = quick(method, direction="encoder") if method == "sae-xqda" else quick(method)
    use = ["attributes", "parent"] if method in GENERATING else ["name", "attributes"]
    bundle = train_toy(SHADES, method=method, use=use, settings=settings)
    photos = [toy.photo(toy.colour_of(each), seed) for seed, each in enumerate(SHADES[30:])]
    with (
        serving(bundle, tmp_path / "registry.db") as server,
        Api(server.url, "late") as late,
        Api(server.url, "default") as table,
    ):
        late.register([each.model_dump() for each in reversed(SHADES)])
        for photo in photos:
            assert late.classify(photo, top_k=36) == table.classify(photo, top_k=36)
        labels = [late.classify(photo, among="unseen", unknown=False)["label"] for photo in photos]
    assert sum(label == each.name for label, each in zip(labels, SHADES[30:], strict=True)) >= 3


@pytest.mark.parametrize("method", CLOSED_FORM + FUSIONS + GENERATING)
def test_three_classes_of_two_photos_train_though_two_are_described_alike(toy_backbone, tmp_path, monkeypatch, method):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "cache"))
    classes = [*SHADES[:2], Description(name="twin", attributes=SHADES[0].attributes)]
    classes = [each.model_copy(update={"parent": "shade"}) for each in classes]
    root = toy.write_photos(tmp_path / "photos", {each.name: toy.colour_of(each) for each in classes}, 2)
    features = {
        each.name: list(toy_backbone.features(sorted((root / each.name).iterdir())).values()) for each in classes
    }
    recipe = Recipe(method, ["attributes", "parent"], settings=quick(method))
    Training(Syllabus(toy_backbone, classes, set(features), recipe)).run(features, tmp_path / "bundle")
    answer = Classifier(tmp_path / "bundle").classify(toy.photo(toy.colour_of(SHADES[1])))
    assert answer.predictions[0].label == SHADES[1].name
    assert sum(each.score for each in answer.predictions) == pytest.approx(1)


def test_the_embedding_of_sae_xqda_is_that_of_plain_sae(train_toy):
    settings = {"direction": "encoder", "encoding_weight": 3.0}
    plain, metric = (train_toy(method=method, settings=quick(method, **settings)) for method in ("sae", "sae-xqda"))
    engine = Classifier(plain).engine
    features, inputs = engine.example_features(BytesIO(toy.photo("teal")))[None], engine.reader.inputs(SHADES[-1])
    query = Session(metric / graph_file("query"))
    assert query.outputs == ["query", "embedding"]
    assert query.run(features=features)["embedding"][0] == pytest.approx(engine.query(features[0]), abs=1e-5)
    embedding = Session(metric / graph_file("describe")).run(**inputs)["embedding"]
    assert embedding / engine.manifest.method.settings["temperature"] == pytest.approx(
        engine.describe(inputs)["row"], rel=1e-4
    )


def test_closed_form_methods_do_not_import_torch():
    code = f"""
import sys, firstsight_models.comparison, firstsight_models.methods as methods
list(map(methods.find_method, {CLOSED_FORM}))
sys.exit("torch" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
