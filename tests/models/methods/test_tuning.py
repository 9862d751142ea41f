from itertools import product

import pytest

from firstsight_models.compiled import Compiled
from firstsight_models.methods.eszsl import Eszsl, EszslSettings
from firstsight_models.methods.sae import Sae, SaeSettings
from firstsight_models.tuning import CLEAR_GAIN, Tuner
from firstsight_models.validation import judge, make_folds
from tests.models.methods.world import WIDTH, World

WORLD = World(["attributes"], seen=30, noise=3)
NOTHING = dict.fromkeys(["name", "text", "parent"])
FOLDS = make_folds(WORLD.data)


def tune(method, **fixed):
    return Tuner(method, FOLDS, NOTHING, with_phrases=False).tune(fixed)


def zsl(method, settings):
    return judge(FOLDS, [fold.scores(Compiled(method(fold.train).fit(settings), WIDTH)) for fold in FOLDS]).zsl


def test_two_ridges_that_interact_end_near_the_best_of_their_whole_grid():
    every = [zsl(Eszsl, EszslSettings(*pair)) for pair in product(*Eszsl.grid.values())]
    assert tune(Eszsl).outcome.zsl > max(every) - 1 > min(every) + 10


def test_lambda_is_searched_for_each_direction():
    tuned = tune(Sae)
    best = [
        max(zsl(Sae, SaeSettings(each, weight)) for weight in Sae.grid["encoding_weight"])
        for each in tuned.curves["direction"].x
    ]
    assert tuned.curves["direction"].y == pytest.approx(best, abs=CLEAR_GAIN)
    assert tuned.outcome.zsl == max(tuned.curves["direction"].y)


def test_a_setting_that_is_set_by_hand_stays_and_the_others_are_swept_around_it():
    tuned = tune(Sae, direction="encoder")
    assert tuned.settings.direction == "encoder"
    ((name, curve),) = tuned.curves.items()
    assert name == "encoding_weight"
    assert curve.y == [zsl(Sae, SaeSettings("encoder", weight)) for weight in curve.x]
