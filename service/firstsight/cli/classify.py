"""`firstsight classify`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from firstsight.cli.options import CollectionName, Concurrency, MaybeBundle, MaybeTable, MaybeUrl, check_source
from firstsight.terminal import say


def classify(
    paths: Annotated[list[Path], Argument(help="Photos, or folders of them at any depth.", show_default=False)],
    url: MaybeUrl = None,
    bundle: MaybeBundle = None,
    classes: MaybeTable = None,
    collection: CollectionName = "default",
    out: Annotated[
        Path | None, Option(help="A .csv or .jsonl file, which a second run resumes. By default, CSV is printed.")
    ] = None,
    label: Annotated[list[str] | None, Option(help="A candidate for this run alone. Repeat it for each.")] = None,
    top_k: Annotated[int, Option(help="Predictions for each photo in JSON Lines.")] = 5,
    among: Literal["all", "seen", "unseen"] = "all",
    unknown: Annotated[bool, Option(help="--no-unknown always names the best class.")] = True,
    min_score: Annotated[float | None, Option(help="A best score below this is unknown.")] = None,
    concurrency: Concurrency = 8,
) -> None:
    """Label photos in bulk. A file that cannot be read gets an error row."""
    check_source(url, bundle, classes)
    from firstsight.answers import Options
    from firstsight.bulk.run import classify_files
    from firstsight.bulk.sources import open_source
    from firstsight.folders import find_photos

    options = Options(top_k=top_k, among=among, labels=label or [], unknown=unknown, min_score=min_score)
    photos = list(dict.fromkeys(photo for path in paths for photo in find_photos(path)))
    with open_source(url or bundle or "", classes, collection, concurrency) as source:
        tally = classify_files(photos, source, options, out)
    say(", ".join(f"{count:,} {outcome}" for outcome, count in tally.items()) + (f". Wrote {out}." if out else "."))
