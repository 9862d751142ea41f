import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from firstsight.answers import Answer, Prediction
from firstsight_models.evaluation.answering import Answering
from firstsight_models.evaluation.robustness import gaussian, salt_and_pepper
from firstsight_models.evaluation.verdicts import Verdict
from firstsight_models.metrics import mean_class_accuracy
from tests import toy
from tests.processes import firstsight

TENTHS = st.integers(0, 10).map(lambda tenths: tenths / 10)


def verdict(truth, score, familiarity):
    predictions = [Prediction(label="a", score=score, seen=False)]
    answer = Answer(label="a", unknown=False, familiarity=familiarity, predictions=predictions)
    return Verdict(photo=Path(), truth=truth, seen=False, answer=answer, best_unseen="a", rejected=False)


def evaluate(*arguments):
    return json.loads(firstsight("evaluate", *arguments, "--json").stdout)


def test_accuracy_is_the_mean_over_classes():
    truths, guesses = np.random.default_rng(0).choice(3, (2, 200), p=[0.7, 0.2, 0.1])
    assert mean_class_accuracy(truths == guesses, truths) == pytest.approx(
        100 * balanced_accuracy_score(truths, guesses)
    )


@given(st.lists(st.tuples(st.sampled_from("ab"), TENTHS), min_size=1, max_size=30), st.integers(1, 100))
def test_the_threshold_answers_as_many_photos_as_any_that_reaches_the_accuracy(photos, wanted):
    kept = [[truth == "a" for truth, score in photos if score >= cut] for _, cut in photos]
    most = max((len(right) for right in kept if 100 * sum(right) >= wanted * len(right)), default=0)
    point = Answering([verdict(truth, score, 1) for truth, score in photos]).reaching(wanted)
    assert (point.answered if point else 0) == pytest.approx(100 * most / len(photos), abs=0.01)


@given(st.lists(TENTHS, min_size=1), st.lists(TENTHS, min_size=1))
def test_the_outsider_auroc_equals_scikit_learns(own, outsiders):
    verdicts = [verdict("a", 1, each) for each in own] + [verdict(None, 1, each) for each in outsiders]
    expected = roc_auc_score([each.truth is not None for each in verdicts], own + outsiders)
    assert Answering(verdicts).outsider_auroc() == pytest.approx(expected, abs=1e-4)


def test_a_server_and_its_bundle_get_the_same_figures(trained_bundle, trained_server, tmp_path):
    toy.write_photos(tmp_path, {each.name: toy.colour_of(each) for each in toy.shades(36)}, 3, seed=2)
    (tmp_path / "S-0" / "broken.jpg").write_text("text")
    served, local = evaluate(tmp_path, "--url", trained_server.url), evaluate(tmp_path, "--bundle", trained_bundle)
    assert served == local
    assert (served["photos"], served["skipped"]) == (108, 1)


def test_noise_has_its_stated_strength():
    grey, random = np.full((300, 300, 3), 128, np.uint8), np.random.default_rng(0)
    assert np.var(gaussian(grey, 0.02, random) / 255) == pytest.approx(0.02, rel=0.03)
    colours, counts = np.unique(salt_and_pepper(grey, 0.2, random).reshape(-1, 3), axis=0, return_counts=True)
    assert colours.tolist() == [[0] * 3, [128] * 3, [255] * 3]
    assert counts / 300**2 == pytest.approx([0.1, 0.8, 0.1], abs=0.005)


def test_a_server_and_its_bundle_lose_the_same_accuracy_to_noise(trained_bundle, trained_server, tmp_path):
    toy.write_photos(tmp_path, {each.name: toy.colour_of(each) for each in toy.shades(36)}, 1, seed=2)
    served, local = (
        evaluate(tmp_path, *source, "--robustness")["robustness"]
        for source in (["--url", trained_server.url], ["--bundle", trained_bundle])
    )
    assert served == local
    assert [row["noise"] for row in served] == ["none", *["gaussian"] * 4, *["salt-and-pepper"] * 4]
    assert served[0]["accuracy"] > served[-1]["accuracy"]


def test_stored_thresholds_reach_the_wanted_accuracy(api, toy_server, tmp_path):
    api.register(["red", "orange"])
    toy.write_photos(tmp_path, {"red": (255, 72, 0), "orange": (255, 95, 0), "stranger": (255, 0, 90)}, 15)
    where = (tmp_path, "--url", toy_server.url, "--collection", api.collection)
    assert "--outsiders" in firstsight("evaluate", *where, check=False).stderr
    before = evaluate(*where, "--outsiders", "--target-accuracy", 95, "--store")
    assert before["current"]["accuracy"] < 95 <= before["target"]["accuracy"]

    labels = [(path.parent.name, api.classify(path.read_bytes())["label"]) for path in tmp_path.glob("*/*")]
    right = [truth == label for truth, label in labels if label]
    assert 100 * np.mean(right) == pytest.approx(before["target"]["accuracy"], abs=0.01)
    assert evaluate(*where, "--outsiders")["current"] == before["target"]
