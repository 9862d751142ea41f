"""`firstsight compare`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from firstsight.errors import InvalidError
from firstsight_models.commands import options


def compare(
    photos: options.Photos,
    test: Annotated[
        Path, Argument(help="The test photos or features. For features with splits, the same file again.", exists=True)
    ],
    classes: options.Table = None,
    splits: options.Splits = None,
    backbone: options.BackboneName = None,
    weights: options.Weights = None,
    word_vectors: options.WordVectors = None,
    unlabelled: options.UnlabelledPhotos = None,
    wordnet: options.WordNetFolder = None,
    methods: Annotated[
        str, Option(help="Separated by commas. Settings to fix follow a colon each, as in sae:direction=encoder.")
    ] = "gaussian,eszsl,sae",
    use: options.Use = options.ALL_KINDS,
    precision: options.PrecisionChoice = "auto",
    seeds: Annotated[int, Option(min=1, max=100, help="How many times each method is trained.")] = 1,
    outsiders: Annotated[bool, Option("--outsiders", help="Leave out a test folder that matches no class.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print every run's figures and settings as JSON.")] = False,
) -> None:
    """Train several methods on the same features, and measure each on test photos."""
    with options.needing_extras():
        from firstsight_models.comparison import Comparison, as_table, parse_recipe
        from firstsight_models.data.held_back import load_test
        from firstsight_models.data.training_set import load_training

        labels = filter(None, map(str.strip, methods.split(",")))
        recipes = {label: parse_recipe(label, options.parse_kinds(use)) for label in labels}
        if not recipes:
            raise InvalidError("--methods names no method. Give some, such as gaussian,eszsl.")
        given = load_training(
            photos, classes, splits, backbone, weights, word_vectors, precision == "auto", unlabelled, wordnet
        )
        comparison, names = Comparison(given, recipes, seeds), [description.name for description in given.classes]
        results = comparison.run(load_test(test, names, given.prepared.features, splits, outsiders))
    print(json.dumps([result.model_dump() for result in results], indent=1) if as_json else as_table(results))
