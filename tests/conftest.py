from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

from firstsight_models.data.labelled import Labelled, stack_features
from firstsight_models.recipe import Recipe
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training
from tests import toy
from tests.api import Api
from tests.processes import firstsight, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def toy_backbone(tmp_path_factory):
    return toy.prepare(tmp_path_factory.mktemp("toy") / "backbone")


@pytest.fixture(scope="session")
def toy_bundle(toy_backbone, tmp_path_factory):
    """Without training. It knows the words in `toy.COLOURS`."""
    return toy.export(toy_backbone, tmp_path_factory.mktemp("toy") / "bundle")


@pytest.fixture(scope="session")
def train_toy(toy_backbone, tmp_path_factory):
    """Trains on the first 30 of `toy.shades(36)`, by their attributes unless the recipe says otherwise."""
    seen = toy.shades(36)[:30]
    root = toy.write_photos(tmp_path_factory.mktemp("shades"), {each.name: toy.colour_of(each) for each in seen}, 8)
    labelled = Labelled(seen, {each.name: sorted((root / each.name).iterdir()) for each in seen})
    features = stack_features(labelled, toy_backbone.features(labelled.all_photos))

    def train(classes=None, **recipe):
        out = tmp_path_factory.mktemp("trained") / "bundle"
        recipe = Recipe(**{"use": ["attributes"], **recipe})
        Training(Syllabus(toy_backbone, classes or toy.shades(36), set(features), recipe)).run(features, out)
        return out

    return train


@pytest.fixture(scope="session")
def trained_bundle(train_toy):
    return train_toy()


@pytest.fixture(scope="session")
def siglip_bundle(tmp_path_factory):
    out = tmp_path_factory.mktemp("siglip") / "bundle"
    firstsight("export", "--out", out)
    return out


@pytest.fixture(scope="session")
def toy_server(toy_bundle, tmp_path_factory):
    """Shared between tests, so each must keep to a collection of its own."""
    with serving(toy_bundle, tmp_path_factory.mktemp("registry") / "toy.db") as server:
        yield server


@pytest.fixture(scope="session")
def trained_server(trained_bundle, tmp_path_factory):
    with serving(trained_bundle, tmp_path_factory.mktemp("registry") / "trained.db") as server:
        yield server


@pytest.fixture
def collection():
    return uuid4().hex


@pytest.fixture
def api(toy_server, collection):
    with Api(toy_server.url, collection) as client:
        yield client


@pytest.fixture
def trained_api(trained_server, collection):
    with Api(trained_server.url, collection) as client:
        yield client
