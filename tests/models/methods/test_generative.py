"""The methods that generate features, and what they share."""

import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.distributions import Normal as Reference
from torch.distributions import kl_divergence

from firstsight.classifier import Classifier
from firstsight.errors import InvalidError
from firstsight_models.commands.assignments import parse_settings
from firstsight_models.compiled import Compiled, run_on
from firstsight_models.data.seen import Unlabelled
from firstsight_models.generative import learner
from firstsight_models.generative.layers import Critic, Normal
from firstsight_models.generative.lessons import Lessons
from firstsight_models.methods import find_method
from firstsight_models.methods.cada_vae import CadaVae
from firstsight_models.methods.kg_vae import KgVae
from firstsight_models.methods.vaegan import Vaegan, VaeganD2, VaeganNetworks
from tests import toy
from tests.models.methods.world import WIDTH, World, assert_same_choices

SMALL = {"components": 16, "hidden": 48, "latent": 6, "steps": 150, "batch": 32, "rate": 0.005, "samples": 40}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "cache"))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def world():
    return World(["attributes"], seen=30, name_effect=0)


def unseen_accuracy(world, model):
    tried = world.all_labels >= world.seen
    return np.mean(world.scores(model)[tried, world.seen :].argmax(axis=1) + world.seen == world.all_labels[tried])


def test_examples_correct_a_generated_class_with_no_torch(train_toy):
    bundle = train_toy(method="vaegan", settings=SMALL | {"shrinkage": 0.3})
    classifier, teal = Classifier(bundle), [toy.photo("teal", seed) for seed in range(6)]
    classifier.register([{"name": "misdescribed", "attributes": {"r": 50, "g": 50, "b": 50}}])

    def score():
        answer = classifier.classify(teal[0], top_k=37)
        return next(each.score for each in answer.predictions if each.label == "misdescribed")

    before = score()
    classifier.add_examples("misdescribed", teal[1:])
    assert before < 0.5 < score()
    code = f"import sys, firstsight.classifier as c; c.Classifier({str(bundle)!r}); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_row_is_the_discriminant_of_what_the_network_generates(world):
    method, settings = Vaegan(world.data), Vaegan.Settings(**SMALL, shrinkage=1e-9)
    networks = method.trained(settings)[0]
    lessons, noise = networks.lessons, torch.tensor(networks.fixed_noise(40, 6))
    described = lessons.described(world.descriptions)
    means = np.array([networks.generator(noise, each.expand(40, -1)).mean(dim=0).numpy() for each in described])
    photos = lessons.project(world.features)
    pooled = LinearDiscriminantAnalysis(store_covariance=True).fit(photos[world.data.rows], world.labels).covariance_
    pooled *= len(world.labels) / (len(world.labels) - world.seen)
    gaps = photos[:, None] - means
    expected = -0.5 * np.einsum("pci,ij,pcj->pc", gaps, np.linalg.inv(pooled), gaps)
    assert_same_choices(world.scores(method.fit(settings)), expected)


def test_the_critics_loss_and_its_gradient_are_those_of_automatic_differentiation():
    torch.manual_seed(0)
    critic, (real, fake), conditions = Critic(8, 16), torch.randn(2, 20, 5), torch.randn(20, 3)
    torch.manual_seed(1)
    ours = critic.loss(real, fake, conditions)
    torch.manual_seed(1)
    share = torch.rand(20, 1)
    between = (share * real + (1 - share) * fake).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between, conditions).sum(), between, create_graph=True)
    expected = (critic(fake, conditions) - critic(real, conditions)).mean() + 10 * (
        (slopes.norm(dim=1) - 1) ** 2
    ).mean()
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, list(critic.parameters())) for each in (ours, expected)))


def test_divergence_and_distance_of_gaussians():
    normal = Normal(torch.tensor([[3.0, 0.0, 0.0, 2 * np.log(5)]], dtype=torch.float32))
    expected = kl_divergence(Reference(torch.tensor([3.0, 0.0]), torch.tensor([1.0, 5.0])), Reference(0, 1)).sum()
    torch.testing.assert_close(normal.divergence(), expected)
    assert float(normal.distance(Normal(torch.zeros(1, 4)))) == pytest.approx(5)


def test_a_class_of_one_photo_is_drawn_as_often_as_the_others(world):
    data = world.data.part((world.labels > 0) | (np.arange(len(world.labels)) == 0), np.ones(world.seen, bool))
    lessons = Lessons(data, 8, 0.5)
    torch.manual_seed(0)
    features, labels = lessons.photos.batch(6000)
    assert (labels == 0).sum() == pytest.approx(200, abs=45)
    assert np.allclose(features[labels == 0], lessons.project(world.features[:1]), atol=1e-4)


def test_training_resumes_to_the_same_networks(world, tmp_path, monkeypatch):
    settings, steps = Vaegan.Settings(**SMALL), []

    class Interrupted(VaeganNetworks):
        def step(self, optimisers, progress):
            steps.append(progress)
            if len(steps) == 60:
                raise KeyboardInterrupt
            return super().step(optimisers, progress)

    def teach():
        return learner.teach(lambda: Interrupted(Lessons(world.data, 16, 0.5), settings), 0)

    monkeypatch.setattr(learner, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        teach()
    resumed, loss = teach()
    assert len(steps) == 60 + 100
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "empty"))
    unbroken, unbroken_loss = teach()
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert loss == unbroken_loss


def test_other_data_or_settings_do_not_resume_a_checkpoint(world, tmp_path):
    settings = CadaVae.Settings(**SMALL | {"steps": 2})
    for data, changed in [
        (world.data, {}),
        (world.data, {"shrinkage": 0.9}),
        (world.data, {"cross_weight": 0}),
        (replace(world.data, seed=1), {}),
        (replace(world.data, pool=world.features[::-1]), {}),
    ]:
        CadaVae(data).fit(replace(settings, **changed))
    assert len(list((tmp_path / "cache/checkpoints").iterdir())) == 4


def test_training_that_diverges_says_what_to_change(world):
    with pytest.raises(InvalidError, match=r"diverged .* rate"):
        CadaVae(world.data).fit(CadaVae.Settings(**SMALL | {"rate": 1000.0}))


def test_only_alignment_lets_cada_vae_tell_unseen_classes_apart(world):
    method, settings = CadaVae(world.data), CadaVae.Settings(**SMALL)
    assert unseen_accuracy(world, method.fit(settings)) > 0.8
    assert unseen_accuracy(world, method.fit(replace(settings, cross_weight=0, distance_weight=0))) < 0.6


def test_the_second_critic_draws_an_unseen_class_towards_unlabelled_photos(world):
    photos = world.features[world.all_labels == world.seen]
    misdescribed = world.descriptions[world.seen + 1]
    method = VaeganD2(replace(world.data, unlabelled=Unlabelled(photos, [misdescribed])))

    def distance(weight):
        networks = method.trained(VaeganD2.Settings(**SMALL | {"steps": 300}, unlabelled_weight=weight))[0]
        mean = run_on([misdescribed], lambda graph: graph("ReduceMean", networks.generated(graph, 40), [0], keepdims=0))
        return np.linalg.norm(mean - networks.lessons.project(photos).mean(axis=0))

    assert distance(0.5) < distance(0.0) / 2


def test_a_new_class_joins_the_graph_under_its_nearest_linked_ancestor(world):
    # The root, its two halves, and a genus of one class.
    parents = [[1, label < 15, label >= 15, label == 0] for label in range(world.seen)]
    classes = [each | {"parent": np.array(row, "f")} for each, row in zip(world.descriptions, parents, strict=False)]
    classes[-1]["parent"] = np.zeros(4, "f")
    method, settings = KgVae(replace(world.data, descriptions=classes)), KgVae.Settings(**SMALL | {"steps": 10})
    networks = method.trained(settings)[0]
    hierarchy = networks.hierarchy
    assert [hierarchy.links[node].nonzero().ravel().tolist() for node in (0, 20, 29, 30, 33)] == [
        [0, 31],
        [20, 32],
        [29],
        [30, 31, 32],
        [33],
    ]
    in_graph = hierarchy(hierarchy.descriptions)[: world.seen]
    np.testing.assert_allclose(run_on(classes, networks.class_code), in_graph, atol=1e-4)
    moved = [classes[0] | {"parent": np.array(row, "f")} for row in ([0, 1, 0, 0], [0, 0, 1, 0])]
    rows = Compiled(method.fit(settings), WIDTH).rows([classes[0], *moved])[0]
    assert np.array_equal(rows[0], rows[1])
    assert not np.allclose(rows[0], rows[2])


def test_kg_vae_without_ancestors_says_where_to_get_them(train_toy):
    with pytest.raises(InvalidError, match=r"`parent` column .* --wordnet"):
        train_toy(method="kg-vae", use=["attributes", "parent"])


@pytest.mark.parametrize("name", ["cada-vae", "kg-vae", "clswgan", "vaegan", "vaegan-d2"])
def test_the_paper_preset_gives_way_to_settings_given_by_hand(name):
    kind = find_method(name).Settings
    chosen = asdict(kind(**parse_settings(["steps=7", "preset=paper"], kind, name)))
    assert (chosen["steps"], chosen["hidden"]) == (7, 1560 if name.endswith("-vae") else 4096)
    with pytest.raises(InvalidError, match="one of none, paper"):
        parse_settings(["preset=huge"], kind, name)
