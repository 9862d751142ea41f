import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import eig, solve_sylvester

from firstsight.gaussian import unit
from firstsight_models.methods.eszsl import Eszsl, EszslSettings
from firstsight_models.methods.sae import Sae, SaeSettings, Sylvester
from firstsight_models.methods.sae_xqda import SaeXqda, XqdaSettings, difference_moments
from tests.models.methods.world import WIDTH, World, assert_same_choices

WORLD = World()


def test_eszsl_is_the_papers_closed_form():
    x, y, a = WORLD.x.T, np.eye(WORLD.seen)[WORLD.labels], WORLD.a[: WORLD.seen].T
    v = np.linalg.inv(x @ x.T + 0.2 * np.eye(len(x))) @ x @ y @ a.T @ np.linalg.inv(a @ a.T + 3 * np.eye(len(a)))
    scores = WORLD.scores(Eszsl(WORLD.data).fit(EszslSettings(feature_ridge=0.2, description_ridge=3)))
    assert_same_choices(scores, WORLD.all_x @ v @ WORLD.a.T)


def test_a_kind_that_a_class_lacks_counts_as_the_average_of_the_seen_classes():
    model, described = Eszsl(WORLD.data).fit(EszslSettings()), WORLD.descriptions[-1]
    nameless = {**described, "name": 0 * described["name"], "present": np.array([0, 0, 1, 0], "f")}
    average = {**described, "name": WORLD.data.stacked("name").mean(axis=0)}
    assert WORLD.scores(model, [nameless]) == pytest.approx(WORLD.scores(model, [average]), abs=1e-6)


@settings(max_examples=25)
@given(st.integers(1, 8), st.integers(1, 8), st.integers(-2, 6), st.integers(0, 100))
def test_the_sylvester_solution_is_scipys(attributes, width, power, seed):
    random, weight = np.random.default_rng(seed), 10.0**power
    s, x = random.normal(size=(attributes, 3))[:, random.integers(3, size=30)], random.normal(size=(width, 30))
    solved = Sylvester(np.linalg.eigh(s @ s.T), np.linalg.eigh(x @ x.T), s @ x.T).solve(weight)
    assert solved == pytest.approx(solve_sylvester(s @ s.T, weight * x @ x.T, (1 + weight) * s @ x.T), abs=1e-7)


def embedded(direction, weight):
    """Every photo and every class, where SAE compares them."""
    x, s = WORLD.x.T, WORLD.a[WORLD.labels].T
    w = solve_sylvester(s @ s.T, weight * x @ x.T, (1 + weight) * s @ x.T)
    return (unit(WORLD.all_x @ w.T), WORLD.a) if direction == "encoder" else (unit(WORLD.all_x), unit(WORLD.a @ w))


@pytest.mark.parametrize("direction", ["encoder", "decoder"])
def test_sae_scores_are_cosines_under_scipys_solution(direction):
    photos, classes = embedded(direction, 5)
    assert WORLD.scores(Sae(WORLD.data).fit(SaeSettings(direction, 5))) == pytest.approx(photos @ classes.T, abs=1e-3)


def listed_moments(points, labels, classes):
    pairs = [
        (point - row, label == number)
        for point, label in zip(points, labels, strict=True)
        for number, row in enumerate(classes)
    ]
    return [
        np.mean([np.outer(each, each) for each, same in pairs if same == wanted], axis=0) for wanted in (True, False)
    ]


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(1, 5), st.integers(0, 100))
def test_xqda_moments_are_those_of_listed_pairs(count, width, seed):
    random = np.random.default_rng(seed)
    points, labels, classes = (
        random.normal(1, 1, (20, width)),
        random.integers(count, size=20),
        random.normal(size=(count, width)),
    )
    moments = difference_moments([(points[:7], labels[:7]), (points[7:], labels[7:])], classes)
    np.testing.assert_allclose(moments, listed_moments(points, labels, classes), atol=1e-10)


@pytest.mark.parametrize("most", [3, 256])
@pytest.mark.parametrize("direction", ["encoder", "decoder"])
def test_xqda_scores_are_liaos_distances(direction, most):
    photos, classes = embedded(direction, 5)
    matching, differing = listed_moments(photos[WORLD.data.rows], WORLD.labels, classes[: WORLD.seen])
    matching += 0.002 * np.eye(len(matching))
    ratios, vectors = (each.real for each in eig(np.linalg.inv(matching) @ differing))
    q = vectors[:, np.argsort(-ratios)[: min(most, np.sum(ratios > 1))]]
    m = np.linalg.inv(q.T @ matching @ q) - np.linalg.inv(q.T @ differing @ q)
    differences = (photos[:, None] - classes) @ q
    model = SaeXqda(WORLD.data).fit(XqdaSettings(direction, 5, ridge=0.002, most_directions=most))
    assert_same_choices(WORLD.scores(model), -0.5 * np.sum(differences @ m * differences, axis=2))


@pytest.mark.parametrize("method", [Eszsl, Sae, SaeXqda])
def test_a_closed_form_fit_never_copies_the_features(method):
    random = np.random.default_rng(0)
    pool, labels = random.random((200_000, WIDTH), "f"), random.integers(WORLD.seen, size=200_000)
    data = replace(WORLD.data, pool=pool, rows=np.arange(len(pool)), labels=labels)
    tracemalloc.start()
    try:
        method(data).fit(method.Settings())
        assert tracemalloc.get_traced_memory()[1] < pool.nbytes / 2
    finally:
        tracemalloc.stop()
