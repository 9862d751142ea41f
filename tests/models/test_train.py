import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageColor

from firstsight.answers import Options
from firstsight.bundle import Bundle
from firstsight.classes import Description
from firstsight.classifier import Classifier
from firstsight.errors import BadClassError, InvalidError
from firstsight.gaussian import unit
from firstsight.manifest import KINDS, Manifest
from firstsight.registry.records import Thresholds
from firstsight_models.data import features
from firstsight_models.data.labelled import read_labelled, stack_features
from firstsight_models.export import UNTRAINED, write_bundle
from firstsight_models.recipe import Recipe
from firstsight_models.staging import staged
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training
from tests import toy
from tests.processes import firstsight

SHADES = toy.shades(36)


def write_shades(root, shades, count):
    return toy.write_photos(root, {each.name: toy.colour_of(each) for each in shades}, count, seed=1)


def test_unseen_classes_are_recognised_from_their_attributes(trained_bundle, tmp_path):
    done = firstsight("evaluate", write_shades(tmp_path, SHADES, 5), "--bundle", trained_bundle, "--json")
    figures = json.loads(done.stdout)
    assert figures["zsl"] > 90
    assert min(figures["seen"], figures["unseen"]) > 65
    assert figures["harmonic"] == pytest.approx(2 / (1 / figures["seen"] + 1 / figures["unseen"]), abs=0.01)


def test_unseen_rows_change_nothing_that_is_learned(train_toy, trained_bundle):
    with_rows, without = (Bundle(folder).manifest.checksums for folder in (trained_bundle, train_toy(SHADES[:30])))
    assert [name for name in with_rows if with_rows[name] != without[name]] == ["classes.json"]


def test_a_class_registered_over_http_scores_as_when_it_was_in_the_table(trained_server, trained_api):
    trained_api.register([each.name for each in SHADES[:30]])
    trained_api.register([each.model_dump() for each in reversed(SHADES[30:])])
    photo = toy.photo(toy.colour_of(SHADES[33]))
    assert trained_api.classify(photo) == trained_server.http.post("/v1/classify", content=photo).json()["results"][0]


def test_any_subset_of_descriptions_serves_a_bundle_trained_on_all(train_toy):
    def described(shade):
        strongest = max("rgb", key=shade.attributes.get)
        text = min(toy.COLOURS, key=lambda name: math.dist(ImageColor.getrgb(name), toy.colour_of(shade)))
        return shade.model_copy(update={"text": text, "parent": f"Colours > mostly {strongest}"})

    classifier = Classifier(train_toy(list(map(described, SHADES)), use=KINDS), [])
    assert classifier.engine.manifest.method.reads == list(KINDS)
    classifier.register(
        [
            {"name": "N-1", "text": "red"},
            {"name": "N-2", "parent": "mostly g"},
            {"name": "N-3", "attributes": {"r": 20, "g": 20, "b": 85}},
        ]
    )
    photos = [toy.photo(colour) for colour in [(230, 50, 50), (60, 200, 60), (50, 50, 220)]]
    assert [classifier.classify(photo, unknown=False).label for photo in photos] == ["N-1", "N-2", "N-3"]


def test_scores_are_about_as_confident_as_they_are_right(trained_bundle):
    classifier = Classifier(trained_bundle)
    tried = [
        (each.name, toy.photo(toy.colour_of(each), [7, n, seed])) for n, each in enumerate(SHADES) for seed in range(10)
    ]
    best = [(name, classifier.classify(photo).predictions[0]) for name, photo in tried]
    assert np.mean([each.score for _, each in best]) == pytest.approx(
        np.mean([n == each.label for n, each in best]), abs=0.12
    )


def test_an_unseen_row_on_another_scale_stops_training(train_toy):
    with pytest.raises(BadClassError, match=r"odd.*Multiply"):
        train_toy([*SHADES, Description(name="odd", attributes={"r": 0.5})])


def test_training_with_nothing_to_learn_from_says_what_is_missing(train_toy):
    with pytest.raises(InvalidError, match="need parent"):
        train_toy(use=["parent"])


@pytest.mark.parametrize(
    ("options", "advice"),
    [(["--use", "atributes"], "Did you mean 'attributes'"), (["--method", "gausian"], "Did you mean 'gaussian'")],
)
def test_a_misspelt_option_fails_at_once(options, advice, tmp_path):
    done = firstsight("train", tmp_path, "--out", tmp_path / "out", *options, check=False)
    assert (done.returncode, advice in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_features_are_cached_by_content(toy_backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "cache"))
    first, renamed = tmp_path / "a.png", tmp_path / "b.png"
    first.write_bytes(toy.photo("red"))
    red = toy_backbone.features([first])[first]
    first.rename(renamed)
    first.write_bytes(toy.photo("blue"))
    assert toy_backbone.features([first])[first] @ red < 0.5
    monkeypatch.delattr(features, "read_pixels")
    np.testing.assert_array_equal(toy_backbone.features([renamed])[renamed], red)


def test_a_broken_photo_is_reported_and_left_out(toy_backbone, tmp_path, capsys):
    photos = [tmp_path / "good.png", tmp_path / "broken.png"]
    photos[0].write_bytes(toy.photo("red"))
    photos[1].write_bytes(b"text")
    assert list(toy_backbone.features(photos)) == photos[:1]
    assert "broken.png" in capsys.readouterr().err


@pytest.mark.parametrize(("seed", "precision"), [(0, "int8"), (1, "fp32")])
def test_an_int8_graph_is_kept_only_if_it_agrees_with_fp32(tmp_path, seed, precision):
    prepared, other = toy.prepare(tmp_path / "own"), toy.prepare(tmp_path / "other", seed)
    prepared = toy.with_int8(prepared, other.files["backbone.onnx"])
    photos = sorted(toy.write_photos(tmp_path / "photos", toy.COLOURS, 1).glob("*/*"))
    assert prepared.checked_on(photos).precision("backbone") == precision


def test_a_failed_run_leaves_the_old_bundle_and_nothing_else(toy_backbone, tmp_path):
    out = toy.export(toy_backbone, tmp_path / "bundle")
    before = Bundle(out).manifest
    with pytest.raises(FileNotFoundError):
        write_bundle(
            out, toy_backbone, Manifest(**dict(toy_backbone.encoders), calibration=UNTRAINED), {"no/such": b""}
        )
    assert Bundle(out).manifest == before
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_a_killed_run_harms_no_bundle_and_the_next_one_tidies_up(toy_backbone, tmp_path):
    out = toy.export(toy_backbone, tmp_path / "bundle")
    script = (
        "import os, pathlib, sys; from firstsight_models.staging import staged\n"
        "with staged(pathlib.Path(sys.argv[1])) as folder: (folder / 'half').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, out]).returncode == 9
    assert Classifier(out, ["red"]).classify(toy.photo("red")).label == "red"
    with staged(out) as folder:
        (folder / "whole").touch()
    assert [str(path.relative_to(tmp_path)) for path in sorted(tmp_path.rglob("*"))] == ["bundle", "bundle/whole"]


def test_a_folder_that_holds_anything_else_is_never_replaced(toy_backbone, tmp_path):
    out = toy.export(toy_backbone, tmp_path / "bundle")
    (out / "firstsight.db").write_text("precious")
    with pytest.raises(InvalidError, match=r"firstsight\.db"):
        toy.export(toy_backbone, out)
    assert (out / "firstsight.db").read_text() == "precious"


def test_classes_named_by_codes_keep_their_photos_when_named_classes_join(toy_backbone, tmp_path):
    codes = {f"SKU-{number}": colour for number, colour in enumerate(["red", "lime", "blue", "yellow"])}
    labelled = read_labelled(toy.write_photos(tmp_path / "photos", codes, 6), None)
    found = stack_features(labelled, toy_backbone.features(labelled.all_photos))
    Training(Syllabus(toy_backbone, labelled.classes, set(found), Recipe())).run(found, tmp_path / "bundle")
    classifier = Classifier(tmp_path / "bundle")
    classifier.register(["orange", "purple", "cyan"])
    labels = [classifier.classify(toy.photo(colour, 50)).label for colour in [*codes.values(), "cyan", "white"]]
    assert labels == [*codes, "cyan", None]


def test_what_cannot_be_learned_of_unseen_classes_is_reported(train_toy, capsys):
    zebra, blank = Description(name="zebra", attributes={"r": 50, "stripes": True}), Description(name="blank")
    assert Bundle(train_toy([*SHADES, zebra, blank])).classes()[-2].attributes == {"r": 50}
    said = capsys.readouterr().err
    assert "left out: stripes" in said
    assert "never be predicted: 'blank'" in said


def test_a_seen_class_with_one_photo_leans_on_its_description(toy_backbone, tmp_path):
    seen, odd = SHADES[:30], SHADES[0]
    labelled = read_labelled(write_shades(tmp_path / "photos", seen, 12), None)
    found = dict(stack_features(labelled, toy_backbone.features(labelled.all_photos)))
    usual = found[odd.name].mean(axis=0)
    found[odd.name] = stray = found[odd.name][[np.argmin(found[odd.name] @ usual)]]
    Training(Syllabus(toy_backbone, seen, set(found), Recipe(use=["attributes"]))).run(found, tmp_path / "bundle")
    prototype = Classifier(tmp_path / "bundle").scorer.entries.find(odd.key).vectors.prototype
    assert np.linalg.norm(prototype - usual) < 0.95 * np.linalg.norm(stray[0] - usual)


@pytest.mark.parametrize("method", ["gaussian", "vaegan"])
def test_seen_classes_with_one_photo_keep_their_other_photos(toy_backbone, tmp_path, method):
    random, scarce = np.random.default_rng(0), range(6)
    means = np.array([list(each.attributes.values()) for each in SHADES[:30]]) @ random.normal(0, 0.01, (3, 256))
    photos = unit(means[:, None] + random.normal(0, 0.6, (30, 50, 256))).astype("f")
    found = {each.name: photos[at, : 1 if at in scarce else 30] for at, each in enumerate(SHADES[:30])}
    settings = {"hidden": 48, "latent": 6, "steps": 300, "rate": 0.005, "blur": 0.1} if method == "vaegan" else {}
    recipe = Recipe(method, ["attributes"], settings=settings)
    Training(Syllabus(toy_backbone, SHADES[:30], set(found), recipe)).run(found, tmp_path / "bundle")
    scorer = Classifier(tmp_path / "bundle").scorer
    right = [
        [scorer.answer(photo, Options(unknown=False), Thresholds()).label == each.name for photo in own[30:]]
        for each, own in zip(SHADES, photos, strict=False)
    ]
    assert np.mean(right[: len(scarce)]) > np.mean(right[len(scarce) :]) / 2
