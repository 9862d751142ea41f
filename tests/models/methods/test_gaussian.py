"""`gaussian`'s graphs against its formulas."""

from dataclasses import replace

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from firstsight.gaussian import unit
from firstsight_models.compiled import Compiled, run_on
from firstsight_models.methods.gaussian import FittedGaussian, Gaussian, GaussianSettings
from tests.models.methods.world import NAME_WIDTH, WIDTH, World, assert_same_choices

WORLD = World()


def test_an_unseen_mean_is_a_stretched_kernel_regression_on_top_of_the_names_own_vector():
    data = replace(WORLD.data, pool=WORLD.features[:, :NAME_WIDTH])
    settings = GaussianSettings(ridge=0.1, sharpness=0.5, word_weight=0.3, name_slope=0.2, stretch=1.3)
    names = np.array([each["name"] for each in WORLD.descriptions])
    prior = 0.2 * (names - names[: WORLD.seen].mean(axis=0))
    kernels = {kind: np.exp(0.5 * (view @ view.T - 1)) / 0.5 for kind, view in WORLD.views.items()}
    gram, centre = (0.3 * kernels["name"] + kernels["attributes"])[:, : WORLD.seen], data.means.mean(axis=0)
    regression = KernelRidge(alpha=0.1 * 1.3, kernel="precomputed")
    regression.fit(gram[: WORLD.seen], data.means - centre - prior[: WORLD.seen])

    fitted = FittedGaussian(Gaussian(data), settings)
    means = run_on(WORLD.descriptions, fitted.prototype)
    np.testing.assert_allclose(means, centre + 1.3 * (regression.predict(gram) + prior), atol=1e-4)
    rows = Compiled(fitted.model(), NAME_WIDTH).rows(WORLD.descriptions)[0]
    np.testing.assert_allclose(rows, means @ fitted.precision, rtol=1e-3, atol=1e-2)


def test_with_root_it_scores_as_it_would_on_features_that_were_rooted_beforehand():
    rooted = unit(np.sign(WORLD.features) * np.abs(WORLD.features) ** 0.5)
    beforehand = Compiled(Gaussian(replace(WORLD.data, pool=rooted)).fit(GaussianSettings()), WIDTH)
    rows, biases = beforehand.rows(WORLD.descriptions)
    assert_same_choices(WORLD.scores(Gaussian(WORLD.data).fit(GaussianSettings(root=True))), rooted @ rows.T + biases)
