"""ZSL on CUB-200-2011's proposed split, with the settings that validation chooses there."""

import numpy as np
import pytest
from scipy.io import loadmat

from firstsight.gaussian import unit
from firstsight_models.compiled import Compiled
from firstsight_models.data.seen import Seen
from firstsight_models.methods import find_method
from firstsight_models.metrics import mean_class_accuracy


@pytest.fixture(scope="module")
def cub(shared_data):
    """The seen classes, and the unseen ones' descriptions, features and labels."""
    splits = loadmat(shared_data / "benchmarks/xlsa17/CUB/att_splits.mat", squeeze_me=True)
    with np.load(shared_data / "benchmarks/cub2011_resnet_logits.npz") as file:
        features, numbers = unit(file["features"].astype("f")), file["labels"].ravel()
    columns = {
        int(name[:3]): column
        for name, column in zip(splits["allclasses_names"], splits["original_att"].T.astype("f"), strict=True)
    }

    def part(name):
        rows = splits[name].astype(int) - 1
        classes, labels = np.unique(numbers[rows], return_inverse=True)
        shared = {"present": np.array([0, 0, 1, 0], "f"), "attribute_variances": np.zeros(312, "f")}
        return rows, labels, [{"attributes": columns[number], **shared} for number in classes]

    rows, labels, descriptions = part("test_unseen_loc")
    return Seen(features, *part("trainval_loc"), ["attributes"]), descriptions, features[rows], labels


@pytest.mark.parametrize(
    ("name", "settings", "published"),
    [
        ("dap", {"ridge": 0.1}, 40.0),
        ("eszsl", {"feature_ridge": 1, "description_ridge": 1}, 53.9),
        ("sae", {"direction": "encoder", "encoding_weight": 1000}, 39.5),
        ("sae", {"direction": "decoder", "encoding_weight": 10}, 46.7),
    ],
)
def test_accuracy_is_at_most_two_points_under_the_published_figure(cub, name, settings, published):
    (data, descriptions, features, labels), method = cub, find_method(name)
    model = Compiled(method(data).fit(method.Settings(**settings)), features.shape[1])
    rows, biases = model.rows(descriptions)
    answers = np.argmax(model.queries(features) @ rows.T + biases, axis=1)
    assert mean_class_accuracy(answers == labels, labels) >= published - 2
