import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from firstsight_models.compiled import Compiled
from firstsight_models.methods.dap import Dap, DapSettings
from firstsight_models.methods.iap import Iap, IapSettings
from tests.models.methods.world import WIDTH, World, assert_same_choices

WORLD = World(["attributes"])
BITS = WORLD.attributes > WORLD.attributes[: WORLD.seen].mean(axis=0)
# The fits stop a little short of the optimum that scikit-learn is made to reach.
EARLY_STOP = 0.04


def lampert_scores(probabilities):
    q, prior = probabilities.clip(1e-5, 1 - 1e-5), BITS[: WORLD.seen].mean(axis=0)
    return np.log(q / prior) @ BITS.T + np.log((1 - q) / (1 - prior)) @ ~BITS.T


def regression(targets, ridge):
    return LogisticRegression(C=1 / ridge, tol=1e-8, max_iter=1000).fit(WORLD.x, targets)


def test_dap_is_lamperts_rule_on_scikit_learns_probabilities():
    present = [regression(bits[WORLD.labels], 0.3).predict_proba(WORLD.all_x)[:, 1] for bits in BITS.T]
    scores = WORLD.scores(Dap(WORLD.data).fit(DapSettings(ridge=0.3)))
    assert_same_choices(scores, lampert_scores(np.transpose(present)), tolerance=EARLY_STOP)


def test_iap_is_lamperts_rule_on_scikit_learns_softmax():
    classes = softmax(regression(WORLD.labels, 0.3).decision_function(WORLD.all_x) / 2, axis=1)
    scores = WORLD.scores(Iap(WORLD.data).fit(IapSettings(softness=2, ridge=0.3)))
    assert_same_choices(scores, lampert_scores(classes @ BITS[: WORLD.seen]), tolerance=EARLY_STOP)


def test_an_attribute_that_was_not_given_counts_as_its_chance_of_being_present():
    variances = WORLD.attributes.var(axis=0)
    guessed = {**WORLD.descriptions[-1], "attribute_variances": variances}
    rows, _ = Compiled(Dap(WORLD.data).fit(DapSettings()), WIDTH).rows([guessed])
    chances = norm.sf(WORLD.attributes[: WORLD.seen].mean(axis=0), WORLD.attributes[-1], variances**0.5)
    assert rows[0] == pytest.approx(chances, abs=1e-5)


@pytest.mark.parametrize("method", [Dap, Iap])
def test_an_attribute_that_all_seen_classes_share_counts_for_nothing(method):
    world = World(["attributes"])
    world.attributes[: world.seen, 0] = 0.1
    world.attributes[-2:] = world.attributes[-1]
    world.attributes[-2:, 0] = 0, 1
    scores = world.scores(method(world.data).fit(method.Settings()))
    assert np.isfinite(scores).all()
    assert scores[:, -1] == pytest.approx(scores[:, -2], abs=1e-5)
