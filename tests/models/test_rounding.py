import numpy as np

from firstsight_models.backbones.rounding import round_for_inputs, round_nearest


def test_rounding_for_correlated_inputs_keeps_the_product_closer_than_rounding_to_nearest():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 10)) @ random.normal(size=(10, 150)) + 0.3 * random.normal(size=(2000, 150))
    matrix, (known, new) = random.normal(size=(150, 40)), np.split(inputs, 2)
    nearest, steps = round_nearest(matrix.T)
    errors = [
        np.std(new @ (levels * steps - matrix)) for levels in (nearest.T, round_for_inputs(matrix, known.T @ known)[0])
    ]
    assert errors[1] < errors[0] / 2


def test_with_independent_inputs_it_is_rounding_to_nearest():
    matrix = np.random.default_rng(0).normal(size=(100, 7))
    np.testing.assert_array_equal(round_for_inputs(matrix, np.eye(100))[0], round_nearest(matrix.T)[0].T)
