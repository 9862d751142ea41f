"""`vae-stackgan`, `imagine`, and the report's experiments on generated pictures."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from firstsight.classes import Description
from firstsight.classifier import Classifier
from firstsight.engine import Engine
from firstsight.tables import write_table
from firstsight.tables.files import read_classes
from firstsight_models.data.labelled import read_labelled, stack_features
from firstsight_models.data.training_set import TrainingSet
from firstsight_models.imagining import Imagination
from firstsight_models.recipe import Recipe
from firstsight_models.report.inception import inception_score
from firstsight_models.report.noisy_text import garbled
from firstsight_models.train import train
from tests import shapes
from tests.processes import firstsight

BRIEF = {"size": 32, "sketch_size": 16, "width": 64, "latent": 16, "batch": 16, "samples": 8, "class_weight": 0}
BRIEF |= {"sketch_steps": 500, "refine_steps": 25, "classifier_steps": 25, "ridge": 0.3, "shrinkage": 0.5}
LATE = "yellow square"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shapes.write(tmp_path_factory.mktemp("shapes"), photos=8)


@pytest.fixture(scope="module")
def painter(data):
    """Its table lacks one of the unseen classes."""
    table = data / "early.csv"
    table.write_text(write_table(each for each in read_classes(data / "classes.csv") if each.name != LATE))
    settings = [f"--set={name}={value}" for name, value in BRIEF.items()]
    firstsight("train", data / "train", "--classes", table, "--method=vae-stackgan", *settings, "--out", data / "gan")
    return data / "gan"


def described(name):
    return Description(name=name, text=f"a {name} on a dark ground")


@pytest.mark.slow
def test_pictures_of_a_combination_that_was_never_seen_look_like_it(painter):
    imagination = Imagination(Engine(painter))
    right = [np.array(shapes.nearest(imagination.generated(described(name)))) == name for name in shapes.UNSEEN]
    assert np.mean(right) > 0.4  # Chance is 1 in 24.


@pytest.mark.slow
def test_unseen_combinations_are_classified_even_when_registered_later(painter, data):
    classifier = Classifier(painter)
    classifier.register([described(LATE)])
    right = {
        name: [classifier.classify(photo, among="unseen", unknown=False).label == name for photo in folder.iterdir()]
        for name in shapes.UNSEEN
        for folder in [data / "test" / name]
    }
    assert np.mean(list(right.values())) >= 3 / len(shapes.UNSEEN)
    assert np.mean(right[LATE]) >= 0.5


@pytest.mark.slow
def test_imagine_draws_a_new_class_and_keeps_a_file_of_its_name(painter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "green-circle.png").write_text("a photo")
    firstsight("imagine", "--bundle", painter, "green circle")
    assert (tmp_path / "green-circle.png").read_text() == "a photo"
    with Image.open(tmp_path / "green-circle-imagined.png") as sheet:
        red, green, blue = sheet.getpixel((68, 88))
    assert green > 1.2 * max(red, blue)


@pytest.mark.slow
def test_the_report_rates_the_pictures_beside_real_photos(painter, data, tmp_path):
    report = tmp_path / "report.html"
    options = ["--classes", data / "classes.csv", "--report", report, "--json"]
    assert json.loads(firstsight("evaluate", data / "test", "--bundle", painter, *options).stdout)["zsl"] > 3 * 100 / 7
    page = report.read_text()
    (real, real_agreement), (generated, _) = re.findall(r"<td>([\d.]+) ± [\d.]+<td>([\d.]+)", page)
    assert 1 < float(generated) <= 7
    assert 1 < float(real) <= 7
    assert float(real_agreement) > 80
    assert page.count('alt="Generated for') == 7
    assert len(re.findall(r"\d0% (dropped|swapped|reordered)<", page)) == 9


def test_a_generator_of_features_is_shown_in_pictures_and_words(data, toy_backbone, tmp_path):
    labelled = read_labelled(data / "train", data / "classes.csv")
    colours = {name: dict(zip("rgb", shapes.COLOURS[name.split()[0]], strict=True)) for name in shapes.NAMES}
    classes = [each.merge(Description(name=each.name, attributes=colours[each.name])) for each in labelled.classes]
    features = stack_features(labelled, toy_backbone.features(labelled.all_photos))
    given = TrainingSet(toy_backbone, classes, set(features), lambda: features, labelled=labelled)
    small = {"components": 8, "hidden": 48, "latent": 6, "steps": 200, "batch": 32, "rate": 0.005, "blur": 0.1}
    train(given, Recipe("vaegan", ["attributes"], settings=small, imagine=True), tmp_path / "bundle")

    imagination, by_name = Imagination(Engine(tmp_path / "bundle")), {each.name: each for each in classes}
    unseen, seen = imagination.see(by_name["blue circle"]), imagination.see(by_name["green cross"])
    assert list(unseen.rows) == ["Generated features, inverted"]
    assert unseen.phrases[0].startswith("a blue ")
    assert {pictures[0][32, 32].argmax() for pictures in unseen.rows.values()} == {2}
    assert [pictures[0][32, 32].argmax() for pictures in seen.rows.values()] == [1, 1, 1]


def test_what_has_no_generator_says_how_to_get_one(toy_bundle):
    assert "--imagine" in firstsight("imagine", "--bundle", toy_bundle, "red", check=False).stderr


def test_the_inception_score_counts_the_classes_that_are_told_apart():
    assert inception_score(np.full((400, 4), 0.25)) == pytest.approx((1, 0))
    assert inception_score(np.eye(4)[[2] * 400]) == pytest.approx((1, 0))
    assert inception_score(np.tile(np.eye(4), (1000, 1)))[0] == pytest.approx(4, abs=0.05)


def test_garbling_hits_about_its_share_of_the_words():
    words = [f"w{number}" for number in range(1000)]
    dropped, swapped, reordered = (
        garbled([Description(name="x", text=" ".join(words))], fault, 0.2)[0].texts[0].split()
        for fault in ("dropped", "swapped", "reordered")
    )
    assert len(dropped) == pytest.approx(800, abs=40)
    assert sum(new != old for new, old in zip(swapped, words, strict=True)) == pytest.approx(200, abs=40)
    assert reordered != words
    assert sorted(reordered) == sorted(words)
