import json
import shutil
import tracemalloc
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import PositiveInt
from scipy.io import savemat

from firstsight.classifier import Classifier
from firstsight.errors import BadTableError, InvalidError
from firstsight.tables.files import read_classes
from firstsight_models.commands.assignments import parse_settings
from firstsight_models.commands.evaluate import evaluate
from firstsight_models.commands.train import train
from firstsight_models.data.held_back import load_test
from firstsight_models.data.matrices import BLOCK_ROWS, read_features
from firstsight_models.data.precomputed import open_precomputed
from firstsight_models.data.training_set import load_training
from tests import toy
from tests.processes import serving

CLASSES, SEEN, PHOTOS = 24, 18, 6
NUMBERS = np.repeat(np.arange(1, CLASSES + 1), PHOTOS)
ATTRIBUTES = np.random.default_rng(0).uniform(0, 100, (CLASSES, 8))
FEATURES = (ATTRIBUTES[NUMBERS - 1] - 50) @ np.random.default_rng(1).normal(size=(8, 20))
FEATURES += np.random.default_rng(2).normal(size=FEATURES.shape)
UNIT = FEATURES / np.linalg.norm(FEATURES, axis=1, keepdims=True)
TRAINED = (NUMBERS <= SEEN) & (np.arange(len(NUMBERS)) % PHOTOS > 1)
# As in CUB, the file lists its classes in another order than that of the numbers in their names.
COLUMNS = np.random.default_rng(3).permutation(CLASSES)
POSITIONS = np.argsort(COLUMNS)[NUMBERS - 1] + 1
NAMES = np.array([f"Bird {number}" for number in NUMBERS])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    savemat(folder / "res101.mat", {"features": FEATURES.T, "labels": POSITIONS[:, None]}, do_compression=True)
    parts = {"trainval": TRAINED, "test_seen": ~TRAINED & (NUMBERS <= SEEN), "test_unseen": NUMBERS > SEEN}
    splits = {f"{part}_loc": np.flatnonzero(chosen)[::-1, None] + 1 for part, chosen in parts.items()}
    names = np.array([[f"{column + 1:03}.Bird_{column + 1}"] for column in COLUMNS], object)
    savemat(folder / "att_splits.mat", {"allclasses_names": names, "att": ATTRIBUTES[COLUMNS].T, **splits})
    (folder / "words.txt").write_text("bird 1.0 0.5\n")
    return folder


@pytest.fixture(scope="module")
def bundle(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRSTSIGHT_CACHE", str(folder / "cache"))
        train(folder, folder / "bundle", word_vectors=folder / "words.txt", use="attributes", assignments=["ridge=.07"])
    return folder / "bundle"


def read(path, part="train", splits=None, names=None):
    precomputed = open_precomputed(path, splits)
    return precomputed.read(part, names or [each.name for each in precomputed.classes()])


def npz(tmp_path, **arrays):
    np.savez(tmp_path / "features.npz", **{"features": FEATURES, "labels": NAMES, **arrays})
    return tmp_path / "features.npz"


@pytest.mark.parametrize(("part", "rows"), [("train", TRAINED), ("test", ~TRAINED)])
@pytest.mark.parametrize("labels", [None, NUMBERS, POSITIONS, NAMES, NAMES.astype("S"), NUMBERS[:, None] * 1.0])
def test_each_part_gives_its_own_rows_at_unit_length_however_they_are_labelled(folder, tmp_path, labels, part, rows):
    path = folder if labels is None else npz(tmp_path, labels=labels)
    features, names = read(path, part, None if labels is None else folder / "att_splits.mat")
    np.testing.assert_allclose(features, UNIT[rows], atol=1e-6)
    assert names.tolist() == NAMES[rows].tolist()


def test_a_class_gets_the_attributes_of_its_own_column(folder):
    classes = {each.name: each for each in open_precomputed(folder / "res101.mat", None).classes()}
    assert list(classes["Bird 7"].attributes.values()) == ATTRIBUTES[6].tolist()


def test_numbers_count_a_tables_rows_from_one_unless_they_are_its_names(tmp_path):
    path = npz(tmp_path, features=FEATURES[:3], labels=[3, 1, 2])
    assert read(path, names=["a", "b", "c"])[1].tolist() == ["c", "a", "b"]
    assert read(path, names=["2", "3", "1"])[1].tolist() == ["3", "1", "2"]


@settings(max_examples=15)
@given(st.integers(4, 3 * BLOCK_ROWS), st.sampled_from(["<f2", ">f4", "f8", "u1"]), st.sampled_from("CFT"))
def test_any_layout_of_the_matrix_gives_the_same_rows(tmp_path_factory, count, kind, layout):
    random, path = np.random.default_rng(count), tmp_path_factory.getbasetemp() / "layout.npz"
    matrix, rows = random.integers(1, 200, (count, 3)), np.flatnonzero(random.random(count) < 0.5)
    np.savez(path, features=matrix.T.astype(kind, "C") if layout == "T" else matrix.astype(kind, layout))
    expected = matrix[rows] / np.linalg.norm(matrix[rows], axis=1, keepdims=True)
    np.testing.assert_allclose(read_features(path, count, rows), expected, atol=1e-6)


def test_features_are_held_once(tmp_path):
    features = np.ones((60_000, 128))
    path = npz(tmp_path, features=features, labels=np.arange(len(features)) % 2 + 1)
    tracemalloc.start()
    read(path, names=["a", "b"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 4 * features.size


@pytest.mark.parametrize(
    ("arrays", "with_splits", "message"),
    [
        ({"labels": NAMES.astype(object)}, False, "pickled objects"),
        ({"features": FEATURES.astype(object)}, False, "pickled objects"),
        ({"labels": NUMBERS}, False, "Give --classes or --splits"),
        ({"labels": NUMBERS - 1}, True, "Add 1 to labels"),
        ({"labels": NUMBERS + 0.5}, True, "whole number"),
        ({"labels": NAMES[1:]}, False, "has 143 labels"),
        ({"labels": NAMES[1:], "features": FEATURES[1:]}, True, "from 1 to 143"),
        ({"labels": np.roll(NAMES, 3)}, True, "both trained on and unseen"),
        ({"labels": NUMBERS[::-1]}, True, "position in att_splits.mat or the number"),
        ({"labels": np.strings.replace(NAMES, "Bird 1", "Brid 1")}, True, "Did you mean 'Bird 1'"),
        ({"features": np.where(NUMBERS[:, None] == 2, np.nan, FEATURES)}, False, "photo 7 are all zero, or hold NaN"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(folder, tmp_path, arrays, with_splits, message):
    with pytest.raises(InvalidError, match=message):
        read(npz(tmp_path, **arrays), splits=folder / "att_splits.mat" if with_splits else None)


@pytest.mark.parametrize("name", ["features.npz", "res101.mat"])
def test_a_file_that_ends_early_is_called_damaged(folder, tmp_path, name):
    npz(tmp_path)
    content = shutil.copytree(folder, tmp_path, dirs_exist_ok=True).joinpath(name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InvalidError, match="is damaged"):
        read(tmp_path / name)


def test_features_take_no_backbone(folder):
    with pytest.raises(InvalidError, match="leave out --backbone"):
        load_training(folder, backbone="resnet50")


def test_a_bundle_from_features_names_unseen_classes_and_keeps_a_setting_given_by_hand(folder, bundle, capsys):
    evaluate(folder, bundle, as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert figures["photos"] == 18 * 2 + 6 * 6
    assert figures["zsl"] > 80
    assert json.loads((bundle / "manifest.json").read_text())["method"]["settings"]["ridge"] == 0.07


def test_features_of_another_width_are_refused(bundle, tmp_path):
    with pytest.raises(InvalidError, match="are 5 wide and the bundle's are 20"):
        evaluate(npz(tmp_path, features=FEATURES[:, :5]), bundle)


def test_a_bundle_from_features_registers_classes_but_refuses_photos(bundle, tmp_path):
    photo = toy.photo("red")
    with serving(bundle, tmp_path / "registry.db") as server:
        backbone = server.http.get("/v1/info").json()["backbone"]
        assert (backbone["name"], backbone.get("preprocessing")) == ("none", None)
        assert server.http.post("/v1/classes", json={"name": "New", "attributes": {"attribute 1": 30}}).is_success
        for route in ("classify", "embed", "examples?class=New"):
            reply = server.http.post(f"/v1/{route}", files={"image": photo})
            assert reply.status_code == 422
            assert "has no backbone" in reply.json()["error"]
    with pytest.raises(InvalidError, match="has no backbone"):
        Classifier(bundle).classify(photo)
    with pytest.raises(InvalidError, match="has no backbone"):
        evaluate(toy.write_photos(tmp_path / "photos", {"Bird 1": "red"}, 1), bundle)


def test_the_real_cub_files_give_the_published_split_and_each_class_its_own_attributes(shared_data):
    path, splits = (
        shared_data / "benchmarks" / name for name in ("cub2011_resnet_logits.npz", "xlsa17/CUB/att_splits.mat")
    )
    classes = {each.name: each for each in open_precomputed(path, splits).classes()}
    test = load_test(path, list(classes), None, splits)
    seen = read(path, splits=splits)[1]
    assert (len(seen), len(test.truths), seen[0]) == (7057, 1764 + 2967, "Black footed Albatross")
    unseen = (shared_data / "birds" / "unseen.txt").read_text().splitlines()
    assert set(test.truths) - set(seen) == set(unseen)
    albatross = read_classes(shared_data / "birds" / "classes.csv")[0]
    found = classes[albatross.name].attributes
    np.testing.assert_allclose(list(found.values()), list(albatross.attributes.values()), atol=0.06)


def test_the_real_awa_table_equals_the_one_in_its_splits(shared_data):
    native = read_classes(shared_data / "benchmarks" / "awa" / "classes.txt")
    path = shared_data / "benchmarks"
    packed = open_precomputed(path / "cub2011_resnet_logits.npz", path / "xlsa17/AWA2/att_splits.mat").classes()
    assert [(each.name, *each.attributes.values()) for each in native] == [
        (each.name, *each.attributes.values()) for each in packed
    ]
    assert (len(native), len(native[0].attributes), native[1].attributes["black"]) == (50, 81, 39.25)


CUB = {
    "CUB/classes.txt": "1 001.Blue_Jay\r\n2 002.Crow\r\n",
    "attributes.txt": "1 has_wing::blue\n2 has_size::small_(5_-_9_in)\n",
    "CUB/attributes/class_attribute_labels_continuous.txt": "90.5 1e1\n0 35\n",
}
AWA = {
    "classes.txt": "\ufeff     2\tmole\n     1\tgrizzly+bear\n\n",
    "predicates.txt": "     1\tblack\n     2\tbig\n",
    "predicate-matrix-continuous.txt": "  -1.00  86.69\n  39.05   0.00\n",
    "predicate-matrix-binary.txt": "0 1\n1 0\n",
}
CUB_CLASSES = {
    "Blue Jay": {"has_wing::blue": 90.5, "has_size::small_(5_-_9_in)": 10},
    "Crow": {"has_wing::blue": 0, "has_size::small_(5_-_9_in)": 35},
}


def read_native(root, files, given):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return {each.name: each.attributes for each in read_classes(root / given)}


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        (CUB, "CUB/classes.txt", CUB_CLASSES),
        (CUB, "CUB/attributes/class_attribute_labels_continuous.txt", CUB_CLASSES),
        (AWA, "classes.txt", {"grizzly bear": {"big": 86.69}, "mole": {"black": 39.05, "big": 0}}),
        (AWA, "predicate-matrix-binary.txt", {"grizzly bear": {"black": 0, "big": 1}, "mole": {"black": 1, "big": 0}}),
        ({"classes.txt": "crow\nmole\n"}, "classes.txt", {"crow": None, "mole": None}),
    ],
)
def test_native_tables_load_by_their_matrix_or_their_list_of_classes(tmp_path, files, path, expected):
    assert read_native(tmp_path, files, path) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predicate-matrix-continuous.txt": "1 2\n3\n"}, "line 2 has 1 values"),
        ({"predicate-matrix-continuous.txt": "1 2\n"}, "has 1 rows, but classes.txt lists 2"),
        ({"predicate-matrix-continuous.txt": "1 2\n3 4,5\n"}, "line 2: .*'4,5'"),
        ({"predicate-matrix-continuous.txt": "1 2\n3 nan\n"}, "class 2: .*finite"),
        ({"classes.txt": "1 bear\n3 mole\n"}, "lacks number 2"),
        ({"predicates.txt": "1 big\n2 Big\n"}, "same name twice"),
    ],
)
def test_a_native_table_whose_files_disagree_is_refused(tmp_path, change, message):
    with pytest.raises(BadTableError, match=message):
        read_native(tmp_path, AWA | change, "classes.txt")


@dataclass(frozen=True)
class Settings:
    error_weight: float = 0.5
    steps: PositiveInt = 10
    direction: Literal["encoder", "decoder"] = "decoder"
    centred: bool = True


def test_settings_given_by_hand_get_their_fields_types():
    parsed = parse_settings(["error-weight = 1e-3", "steps=7", "direction=Encoder", "centred=no"], Settings, "m")
    assert parsed == {"error_weight": 0.001, "steps": 7, "direction": "encoder", "centred": False}


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["step=3"], "Did you mean 'steps'"),
        (["direction=encode"], "Did you mean 'encoder'"),
        (["steps"], "takes NAME=VALUE"),
        (["steps=2.5"], "valid integer"),
        (["steps=0"], "greater than 0"),
        (["error_weight=nan"], "finite"),
        (["error_weight=-1"], "not negative"),
        (["steps=1", "steps=2"], "twice"),
    ],
)
def test_a_bad_setting_is_refused_with_what_to_give(assignments, message):
    with pytest.raises(InvalidError, match=message):
        parse_settings(assignments, Settings, "m")
