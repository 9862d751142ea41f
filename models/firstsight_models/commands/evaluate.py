"""`firstsight evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from firstsight.cli.options import CollectionName, Concurrency, MaybeBundle, MaybeTable, MaybeUrl, check_source
from firstsight.errors import InvalidError
from firstsight.terminal import say
from firstsight_models.commands.options import Photos, Splits, needing_extras

if TYPE_CHECKING:
    from firstsight.manifest import Manifest
    from firstsight.replies import Info


def evaluate(
    photos: Photos,
    bundle: MaybeBundle = None,
    classes: MaybeTable = None,
    splits: Splits = None,
    url: MaybeUrl = None,
    collection: CollectionName = "default",
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, Option(help="Also write a report, as one self-contained .html page.", dir_okay=False)
    ] = None,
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
    if url and splits:
        raise InvalidError("--splits goes with features, which only --bundle takes.")
    if store and not (url and target_accuracy):
        raise InvalidError("--store needs --url and --target-accuracy.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InvalidError(f"--report writes a web page. Give it a name such as {report.stem}.html.")
    with needing_extras():
        from firstsight.client import Client
        from firstsight_models.evaluation.figures import summarize
        from firstsight_models.evaluation.local import Judge
        from firstsight_models.evaluation.remote import ask_server

        if report:  # A missing library should not show only after all the photos.
            from firstsight_models.report.page import write_report

        about: Manifest | Info
        if bundle:
            judge = Judge(bundle, classes)
            test = judge.load(photos, splits, outsiders)
            verdicts, about, inside = judge.verdicts(test), judge.engine.manifest, (judge.classifier.scorer, test)
        else:
            with Client(url or "", collection=collection) as client:
                verdicts, about, inside = ask_server(client, concurrency, photos, outsiders), client.info(), None
    figures = summarize(verdicts, target_accuracy)
    print(figures.model_dump_json(indent=1) if as_json else figures.as_text())
    if report:
        write_report(report, photos, about, verdicts, figures, inside)
        say(f"Wrote {report}.")
    if store:
        if not figures.target:
            raise InvalidError(f"No thresholds reach {target_accuracy:g}% on these photos, so none were stored.")
        with Client(url or "", collection=collection) as client:
            client.set_thresholds(figures.target.min_score, figures.target.min_familiarity)
        say(f"Stored the thresholds in the collection {collection!r}.")
