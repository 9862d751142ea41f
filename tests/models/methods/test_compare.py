import json

import numpy as np
import pytest

from firstsight.tables import write_table
from firstsight_models.comparison import Result, Run, as_table
from tests import toy
from tests.processes import firstsight

SHADES = toy.shades(24)


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Training features, test features, and the options that go with them."""
    folder, random = tmp_path_factory.mktemp("compare"), np.random.default_rng(0)
    mixing = random.normal(size=(3, 16))
    for part, shades in (("train", SHADES[:18] * 8), ("test", SHADES * 8)):
        colours = random.normal([toy.colour_of(each) for each in shades], 25)
        np.savez(folder / f"{part}.npz", features=np.cos(colours @ mixing / 150), labels=[each.name for each in shades])
    (folder / "classes.csv").write_text(write_table(SHADES), encoding="utf-8")
    (folder / "words.txt").write_text("red 1 0 0\nblue 0 0 1\n", encoding="utf-8")
    options = ["--classes", folder / "classes.csv", "--word-vectors", folder / "words.txt", "--use", "attributes"]
    return folder / "train.npz", folder / "test.npz", options


def test_a_run_has_the_figures_of_train_and_evaluate_and_leaves_no_bundle(arguments, tmp_path):
    train, test, options = arguments
    cache = {"FIRSTSIGHT_CACHE": str(tmp_path / "cache")}
    methods = ["--methods", "dap, sae:direction=encoder", "--seeds", 2, "--json"]
    dap, sae = json.loads(firstsight("compare", train, test, *options, *methods, **cache).stdout)
    by_hand = ["--method", "sae", "--set", "direction=encoder", "--seed", 1, "--out", tmp_path / "bundle"]
    firstsight("train", train, *options, *by_hand, **cache)
    evaluated = json.loads(firstsight("evaluate", test, "--bundle", tmp_path / "bundle", "--json").stdout)
    assert (dap["method"], sae["method"]) == ("dap", "sae:direction=encoder")
    for name in ("zsl", "seen", "unseen", "harmonic"):
        assert sae["runs"][1][name] == evaluated[name]
    assert not list((tmp_path / "cache").glob("compare-*"))


def test_a_method_with_nothing_to_learn_from_fails_before_any_is_trained(arguments, tmp_path):
    train, test, options = arguments
    (tmp_path / "words.txt").write_text("".join(f"{number} {number} 1 0\n" for number in range(24)), encoding="utf-8")
    words = ["--word-vectors", tmp_path / "words.txt", "--use", "name", "--methods", "eszsl,dap"]
    done = firstsight(
        "compare", train, test, *options[:2], *words, check=False, FIRSTSIGHT_CACHE=str(tmp_path / "cache")
    )
    assert done.returncode == 1
    assert "dap has nothing to learn from" in done.stderr
    assert "Training" not in done.stderr


def test_the_table_gives_mean_and_spread_and_a_dash_for_what_no_photo_measures():
    shared = {"seen": None, "harmonic": None, "unseen": 5, "cpu_seconds": 1, "settings": {}, "validation": {}}
    runs = [Run(seed=seed, zsl=zsl, **shared) for seed, zsl in enumerate([40, 42, 44])]
    assert as_table([Result.of("eszsl", runs), Result.of("dap", runs[:1])]).splitlines() == [
        "Method           ZSL   Seen       Unseen   H        CPU s",
        "eszsl    42.0 +- 2.0      -   5.0 +- 0.0   -   1.0 +- 0.0",
        "dap             40.0      -          5.0   -          1.0",
    ]
