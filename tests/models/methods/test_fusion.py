from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from firstsight_models.compiled import Compiled
from firstsight_models.methods.fusion import EarlyFusion, FusionSettings, LateFusion, ScoreFusion
from firstsight_models.methods.fusion_pso import SWARM_FOLDS, SwarmFusion, SwarmSettings
from firstsight_models.methods.swarm import maximise
from firstsight_models.metrics import mean_class_accuracy
from firstsight_models.validation import make_folds
from tests.models.methods.world import WIDTH, World, assert_same_choices

WORLD = World()
SMALL = {"hidden": 32, "steps": 60}


def predicted(tower, descriptions, weights=(1, 1)):
    """Every class's centred features, from the torch layers."""
    hidden = 0
    for branch, source, vectors, weight in zip(tower.branches, tower.sources, descriptions, weights, strict=False):
        coordinates = vectors @ np.linalg.pinv(vectors[: WORLD.seen], 1e-6) @ source.vectors
        hidden += weight * torch.relu(branch(torch.tensor(coordinates, dtype=torch.float32)))
    return tower.last(hidden).detach().numpy() @ tower.axes


def squared_distances(prototypes, precision=None):
    differences = WORLD.all_x[:, None] - prototypes
    return np.sum((differences if precision is None else differences @ precision) * differences, axis=2)


def covariance():
    means = np.array([WORLD.x[WORLD.labels == label].mean(axis=0) for label in range(WORLD.seen)])
    return np.cov((WORLD.x - means[WORLD.labels]).T, ddof=WORLD.seen)


@pytest.mark.parametrize(
    ("method", "inputs"),
    [
        (EarlyFusion, [[WORLD.a]]),
        (LateFusion, [[WORLD.views["attributes"], WORLD.views["name"]]]),
        (ScoreFusion, [[WORLD.views["attributes"]], [WORLD.views["name"]]]),
    ],
)
def test_without_shrinkage_a_score_is_the_euclidean_distance_from_the_networks_predictions(method, inputs):
    fusion, settings = method(WORLD.data), FusionSettings(**SMALL, shrinkage=1)
    distances = sum(squared_distances(predicted(*each)) for each in zip(fusion.towers(settings), inputs, strict=True))
    assert_same_choices(WORLD.scores(fusion.fit(settings)), -0.5 * distances * WIDTH / np.trace(covariance()))


def test_the_swarms_weights_are_those_of_the_exported_network():
    fusion, settings = SwarmFusion(WORLD.data), SwarmSettings(**SMALL, shrinkage=0.3)
    model = fusion.fit(settings)
    weights = model.curves["weights"].y
    assert weights != [1, 1]
    prototypes = predicted(*fusion.towers(settings), [WORLD.views["attributes"], WORLD.views["name"]], weights)
    precision = np.linalg.inv(0.7 * covariance() + 0.3 * np.trace(covariance()) / WIDTH * np.eye(WIDTH))
    assert_same_choices(WORLD.scores(model), -0.5 * squared_distances(prototypes, precision))


def test_training_reaches_the_least_squared_error_over_photos():
    settings = FusionSettings(hidden=64, steps=300, decay=0)
    (tower,) = EarlyFusion(WORLD.data).towers(settings)
    error = np.sum((WORLD.x - predicted(tower, [WORLD.a])[WORLD.labels]) ** 2)
    assert error == pytest.approx(np.trace(covariance()) * (len(WORLD.x) - WORLD.seen), rel=0.01)


def test_the_seed_alone_decides_the_network():
    first, again, other = (
        WORLD.scores(LateFusion(replace(WORLD.data, seed=seed)).fit(FusionSettings(**SMALL))) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_fitness_is_the_accuracy_of_networks_on_classes_that_they_never_trained_on():
    world, settings, weights = World(seen=30, noise=2), SwarmSettings(**SMALL), [1.6, 0.4]
    accuracies = []
    for fold in make_folds(world.data)[:SWARM_FOLDS]:
        scores = fold.scores(Compiled(LateFusion(fold.train).model(settings, weights), WIDTH))
        known, labels = len(fold.train.descriptions), fold.labels[fold.is_unseen]
        accuracies.append(mean_class_accuracy(scores[fold.is_unseen, known:].argmax(axis=1) + known == labels, labels))
    assert SwarmFusion(world.data).fitness(settings)(np.array(weights)) == pytest.approx(np.mean(accuracies), abs=0.02)


def test_the_swarm_does_as_well_as_a_grid_and_turns_down_names_that_mean_nothing():
    fusion, settings = SwarmFusion(World(seen=30, name_effect=0, noise=2).data), SwarmSettings(**SMALL)
    curves, fitness = fusion.fit(settings).curves, fusion.fitness(settings)
    grid = max(fitness(np.array(point)) for point in product(np.linspace(0, 4, 20), repeat=2))
    attributes, names = curves["weights"].y
    assert fitness(np.array([attributes, names])) == curves["swarm"].y[-1] > max(grid - 0.5, fitness(np.ones(2)))
    assert names < attributes


@pytest.mark.parametrize("seed", range(5))
def test_the_swarm_passes_lesser_peaks_to_one_higher_than_any_point_of_a_grid(seed):
    def hills(point):
        offset = point - [3.1, 0.37]
        return float(np.sum(0.3 * np.cos(5 * offset) - offset**2))

    best, history = maximise(hills, np.ones(2), 4, particles=20, moves=20, seed=seed)
    assert best == pytest.approx([3.1, 0.37], abs=0.03)
    assert history == sorted(history)
    assert history[-1] >= max(hills(np.array(point)) for point in product(np.linspace(0, 4, 20), repeat=2))
