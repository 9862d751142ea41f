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
    from firstsight_models.evaluation.verdicts import Verdicts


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
    robustness: Annotated[
        bool, Option("--robustness", help="Also measure under Gaussian and salt-and-pepper noise.")
    ] = False,
    beside: Annotated[
        list[Path] | None, Option(help="Another vae-stackgan bundle, whose pictures the report rates too. Repeatable.")
    ] = None,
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
    if beside and not (report and bundle):
        raise InvalidError("--beside needs --bundle and --report.")
    with needing_extras():
        from firstsight.client import Client
        from firstsight_models.evaluation.figures import summarize
        from firstsight_models.evaluation.local import Judge
        from firstsight_models.evaluation.remote import ask_server
        from firstsight_models.evaluation.robustness import under_noise

        if report:  # A missing library should not show only after all the photos.
            from firstsight_models.report.page import Inside, open_painters, write_report

        about: Manifest | Info
        inside = None
        if bundle:
            judge = Judge(bundle, classes)
            painters = open_painters(judge.engine, beside or []) if report else {}
            test = judge.load(photos, splits, outsiders)
            verdicts, about = judge.verdicts(test), judge.engine.manifest
            if report:
                inside = Inside(judge.classifier.scorer, test, painters)
        else:
            with Client(url or "", collection=collection) as client:
                verdicts, about = ask_server(client, concurrency, photos, outsiders), client.info()

    def measure(copies: Path) -> "Verdicts":
        if bundle:
            return judge.verdicts(judge.load(copies))
        with Client(url or "", collection=collection) as client:
            return ask_server(client, concurrency, copies, outsiders=False)

    figures = summarize(verdicts, target_accuracy)
    if robustness:
        figures.robustness = list(under_noise(photos, verdicts, measure))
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
