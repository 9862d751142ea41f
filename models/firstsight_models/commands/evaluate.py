"""`firstsight evaluate`."""

from typing import Annotated

from typer import Option

from firstsight.cli.options import CollectionName, Concurrency, MaybeBundle, MaybeTable, MaybeUrl, check_source
from firstsight.errors import InvalidError
from firstsight.terminal import say
from firstsight_models.commands.options import Photos, Splits, needing_extras


def evaluate(
    photos: Photos,
    bundle: MaybeBundle = None,
    classes: MaybeTable = None,
    splits: Splits = None,
    url: MaybeUrl = None,
    collection: CollectionName = "default",
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    outsiders: Annotated[
        bool, Option("--outsiders", help="Take a folder that matches no class as photos that should be unknown.")
    ] = False,
    target_accuracy: Annotated[
        float | None, Option(min=1, max=100, help="Find the thresholds at which this percentage of answers is right.")
    ] = None,
    store: Annotated[bool, Option("--store", help="Store those thresholds in the server's collection.")] = False,
    concurrency: Concurrency = 8,
) -> None:
    """Measure accuracy on labelled photos or their features, through a bundle or a running server."""
    check_source(url, bundle, classes)
    if store and not (url and target_accuracy):
        raise InvalidError("--store needs --url and --target-accuracy.")
    with needing_extras():
        from firstsight.client import Client
        from firstsight_models.evaluation.figures import summarize
        from firstsight_models.evaluation.local import Judge
        from firstsight_models.evaluation.remote import ask_server

        if bundle:
            judge = Judge(bundle, classes)
            verdicts = judge.verdicts(judge.load(photos, splits, outsiders))
        else:
            with Client(url or "", collection=collection) as client:
                verdicts = ask_server(client, concurrency, photos, outsiders)
        figures = summarize(verdicts, target_accuracy)
        print(figures.model_dump_json(indent=1) if as_json else figures.as_text())
    if store:
        if not figures.target:
            raise InvalidError(f"No thresholds reach {target_accuracy:g}% on these photos, so none were stored.")
        with Client(url or "", collection=collection) as client:
            client.set_thresholds(figures.target.min_score, figures.target.min_familiarity)
        say(f"Stored the thresholds in the collection {collection!r}.")
