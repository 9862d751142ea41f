"""Learning from photos that have no labels."""

import json
from io import BytesIO

import numpy as np
import pytest
from scipy.io import savemat

from firstsight.classes import Description
from firstsight.classifier import Classifier
from firstsight.errors import InvalidError
from firstsight.gaussian import unit
from firstsight_models import adaptation
from firstsight_models.data.precomputed import Precomputed
from firstsight_models.data.unlabelled import open_unlabelled
from firstsight_models.methods.gaussian import GaussianSettings
from firstsight_models.recipe import Recipe
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training
from tests import toy
from tests.api import Api
from tests.processes import serving

SEEN, UNSEEN, PHOTOS = 40, 10, 20


class Scene:
    """Classes whose attributes tell only part of where their photos lie. Ten more are in no table."""

    def __init__(self):
        random = np.random.default_rng(0)
        attributes = random.normal(size=(SEEN + 2 * UNSEEN, 5))
        axes = random.normal(size=(30, toy.WIDTH)) / 30**0.5
        means = attributes @ random.normal(size=(5, 30)) @ axes / 5**0.5
        means += 3 + 0.6 * random.normal(size=(len(means), 30)) @ axes
        noise = random.normal(size=(2, len(means), PHOTOS, 30)) @ axes
        self.photos, self.fresh = unit(means[:, None] + 1.2 * noise).astype("f")
        self.outsiders = unit(random.normal(size=(200, toy.WIDTH))).astype("f")
        self.classes = [
            Description(name=f"C{label}", attributes=dict(zip("abcde", row.tolist(), strict=True)))
            for label, row in enumerate(attributes[: SEEN + UNSEEN])
        ]

    def pool(self, labels):
        return self.photos[labels].reshape(-1, toy.WIDTH)

    def accuracy(self, bundle, labels):
        """On photos that training never had."""
        scorer = Classifier(bundle).scorer
        best = [[np.argmax(sum(scorer.terms(each)[0].values())) for each in self.fresh[label]] for label in labels]
        names = np.array([entry.description.name for entry in scorer.entries])[best]
        return np.mean(names == [[f"C{label}"] for label in labels])


@pytest.fixture(scope="module")
def scene():
    return Scene()


@pytest.fixture(scope="module")
def train(scene, toy_backbone, tmp_path_factory):
    def train(unlabelled=None, method="gaussian", classes=scene.classes, **settings):
        out, features = tmp_path_factory.mktemp("adapted") / "bundle", {f"C{n}": scene.photos[n] for n in range(SEEN)}
        recipe = Recipe(method, ["attributes"], settings=settings or vars(GaussianSettings()))
        given = None if unlabelled is None else lambda: unlabelled
        Training(Syllabus(toy_backbone, classes, set(features), recipe, given)).run(features, out)
        return out

    return train


@pytest.fixture(scope="module")
def plain(train):
    return train()


@pytest.fixture(scope="module")
def adapted(scene, train):
    return train(scene.pool(range(SEEN, SEEN + UNSEEN)))


def manifest_of(bundle):
    return json.loads((bundle / "manifest.json").read_bytes())


def test_unlabelled_photos_raise_accuracy_on_new_photos_of_unseen_classes(scene, plain, adapted):
    unseen = range(SEEN, SEEN + UNSEEN)
    assert scene.accuracy(adapted, unseen) > scene.accuracy(plain, unseen) + 0.05
    assert scene.accuracy(adapted, range(SEEN)) > scene.accuracy(plain, range(SEEN)) - 0.02


def test_a_refined_class_stays_unseen_and_keeps_what_was_learned_when_registered_again(scene, adapted, tmp_path):
    engine, description = Classifier(adapted).engine, scene.classes[SEEN]
    learned, twin = (engine.encode(description.model_copy(update={"name": name})) for name in (f"c{SEEN}", "twin"))
    truth = scene.fresh[SEEN].mean(axis=0)
    assert np.linalg.norm(learned.prototype - truth) < np.linalg.norm(twin.prototype - truth)
    with serving(adapted, tmp_path / "registry.db") as server, Api(server.url, "default") as api:
        predictions = api.classify(toy.photo("red"), top_k=SEEN + UNSEEN)["predictions"]
    assert {each["label"] for each in predictions if not each["seen"]} == {each.name for each in scene.classes[SEEN:]}


def test_many_photos_of_two_classes_do_not_harm_the_others(scene, train, plain):
    bundle = train(np.repeat(scene.pool([SEEN, SEEN + 1]), 10, axis=0))
    for side in (range(SEEN), range(SEEN, SEEN + UNSEEN)):
        assert scene.accuracy(bundle, side) > scene.accuracy(plain, side) - 0.03


def test_distrusting_a_surprising_mean_limits_the_harm_of_unlisted_lookalikes(scene, train, monkeypatch):
    lookalikes, unseen = scene.pool(range(SEEN + UNSEEN, SEEN + 2 * UNSEEN)), range(SEEN, SEEN + UNSEEN)
    monkeypatch.setattr(adaptation, "PULLS", [adaptation.Pull(0.3, 0.3)])
    guarded = train(lookalikes)
    monkeypatch.setattr(adaptation, "SURPRISE_POWER", 0)
    assert scene.accuracy(guarded, unseen) > scene.accuracy(train(lookalikes), unseen) + 0.05


def test_photos_like_no_class_change_nothing(scene, train, plain):
    bundle = train(scene.outsiders)
    assert manifest_of(bundle)["adapted"] == []
    with np.load(bundle / "arrays.npz") as after, np.load(plain / "arrays.npz") as before:
        for name in before:
            np.testing.assert_allclose(after[name], before[name], rtol=1e-3, atol=1e-2)


def test_a_table_without_unseen_classes_refines_the_seen_ones(scene, train):
    with np.load(train(scene.fresh[0], classes=scene.classes[:SEEN]) / "arrays.npz") as arrays:
        assert arrays["worth"].argmax() == 0


def test_vaegan_d2_trains_on_a_pool_of_all_classes(scene, train, tmp_path, monkeypatch):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path))
    pool = scene.pool(range(SEEN + UNSEEN))
    bundle = train(pool, "vaegan-d2", components=32, hidden=48, latent=6, steps=150, batch=32, rate=0.005, blur=0.1)
    assert scene.accuracy(bundle, range(SEEN, SEEN + UNSEEN)) > 0.4


def test_a_method_refuses_photos_that_it_cannot_use_and_asks_for_those_it_needs(scene, train):
    with pytest.raises(InvalidError, match="eszsl does not learn from --unlabelled"):
        train(scene.outsiders, "eszsl")
    with pytest.raises(InvalidError, match="vaegan-d2 needs --unlabelled"):
        train(None, "vaegan-d2")
    with pytest.raises(InvalidError, match="unseen classes"):
        train(scene.outsiders, "vaegan-d2", scene.classes[:SEEN])


def test_photos_are_found_at_any_depth_and_a_broken_one_is_skipped(toy_backbone, toy_bundle, tmp_path):
    with pytest.raises(InvalidError, match="holds no photos"):
        open_unlabelled(tmp_path, toy_backbone, None)
    (tmp_path / "broken.png").write_bytes(b"not a photo")
    with pytest.raises(InvalidError, match="No photo"):
        open_unlabelled(tmp_path, toy_backbone, None)()
    toy.write_photos(tmp_path / "2026", ["red"], 2)
    (tmp_path / "loose.png").write_bytes(toy.photo("blue"))
    features, engine = open_unlabelled(tmp_path, toy_backbone, None)(), Classifier(toy_bundle).engine
    assert len(features) == 3
    assert features[-1] == pytest.approx(engine.example_features(BytesIO(toy.photo("blue"))), abs=1e-5)


def test_features_need_no_labels_but_the_right_width(scene, toy_backbone, tmp_path):
    np.savez(tmp_path / "rows.npz", features=7 * scene.outsiders)
    savemat(tmp_path / "columns.mat", {"features": scene.outsiders.T})
    for name in ("rows.npz", "columns.mat"):
        np.testing.assert_allclose(open_unlabelled(tmp_path / name, toy_backbone, None)(), scene.outsiders, atol=1e-6)
    np.savez(tmp_path / "narrow.npz", features=np.ones((5, 9)))
    with pytest.raises(InvalidError, match="a row of 256 numbers"):
        open_unlabelled(tmp_path / "narrow.npz", toy_backbone, None)


def test_the_training_file_stands_for_its_test_rows(scene, toy_backbone, tmp_path):
    file, splits = tmp_path / "all.npz", tmp_path / "splits.mat"
    np.savez(file, features=scene.outsiders[:4], labels=[1, 1, 2, 1])
    rows = {"trainval_loc": [1, 4], "test_seen_loc": [2], "test_unseen_loc": [3]}
    savemat(splits, {"allclasses_names": np.array(["a", "b"], object), "att": np.eye(2), **rows})
    features = open_unlabelled(file, toy_backbone, Precomputed(file, splits))()
    np.testing.assert_allclose(features, scene.outsiders[1:3], atol=1e-6)
    with pytest.raises(InvalidError, match="is trained on"):
        open_unlabelled(file, toy_backbone, Precomputed(file, None))
    with pytest.raises(InvalidError, match="features too"):
        open_unlabelled(tmp_path, toy_backbone, Precomputed(file, None))
