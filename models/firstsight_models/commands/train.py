"""`firstsight train`."""

from typing import Annotated

from typer import Option

from firstsight_models.commands import options
from firstsight_models.commands.assignments import parse_settings


def train(
    photos: options.Photos,
    out: options.Out,
    classes: options.Table = None,
    splits: options.Splits = None,
    backbone: options.BackboneName = None,
    weights: options.Weights = None,
    word_vectors: options.WordVectors = None,
    unlabelled: options.UnlabelledPhotos = None,
    wordnet: options.WordNetFolder = None,
    method: Annotated[str, Option(help="How descriptions become classifiers.")] = "gaussian",
    assignments: options.Assignments = None,
    use: options.Use = options.ALL_KINDS,
    precision: options.PrecisionChoice = "auto",
    seed: Annotated[int, Option(min=0)] = 0,
    imagine: Annotated[
        bool, Option("--imagine", help="Also learn to turn generated features into pictures and words.")
    ] = False,
) -> None:
    """Train a bundle on photos of seen classes, or on their features."""
    with options.needing_extras():
        from firstsight_models.data.training_set import load_training
        from firstsight_models.export import check_target
        from firstsight_models.methods import find_method
        from firstsight_models.recipe import Recipe
        from firstsight_models.train import train

        settings = parse_settings(assignments or [], find_method(method).Settings, method)
        recipe = Recipe(method, options.parse_kinds(use), seed, settings, imagine)
        check_target(out)
        given = load_training(
            photos, classes, splits, backbone, weights, word_vectors, precision == "auto", unlabelled, wordnet
        )
        train(given, recipe, out)
    options.announce(out)
