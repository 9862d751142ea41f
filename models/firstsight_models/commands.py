"""The trainer's commands. Each imports its libraries only when it runs, so `--help` answers at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from firstsight.cli.options import CollectionName, Concurrency, MaybeBundle, MaybeTable, MaybeUrl, check_source
from firstsight.errors import InvalidError, UnavailableError, did_you_mean
from firstsight.manifest import KINDS, Kind
from firstsight.terminal import say

Photos = Annotated[Path, Argument(help="A folder with a subfolder of photos for each class.", show_default=False)]
Out = Annotated[Path, Option(help="The bundle's folder. An old bundle there is replaced once the new one is whole.")]
PrecisionChoice = Annotated[
    Literal["auto", "fp32"], Option(help="auto also makes int8 graphs, and keeps those that agree with fp32.")
]

# What the `export` extra installs. Whatever else is missing comes with `train`.
EXPORT_MODULES = ("onnx", "safetensors", "scipy", "skimage")


@contextmanager
def needing_extras() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        extra = "export" if error.name in EXPORT_MODULES else "train"
        raise UnavailableError(
            f"This needs {error.name}, which comes with the `{extra}` extra. "
            f"In a clone of firstsight, run: pip install '.[{extra}]'"
        ) from error


def export(out: Out, precision: PrecisionChoice = "auto") -> None:
    """Make a SigLIP 2 bundle, which needs no training."""
    with needing_extras():
        from firstsight_models.export import export

        export(out, int8=precision == "auto")
    _announce(out)


def train(
    photos: Photos,
    out: Out,
    classes: Annotated[
        Path | None,
        Option(help="The class table. A row with no folder is an unseen class.", exists=True, dir_okay=False),
    ] = None,
    backbone: Annotated[str, Option(help="siglip2, resnet101 or another timm name.")] = "siglip2",
    weights: Annotated[
        Path | None, Option(help="The backbone's weights, in place of a download.", exists=True, dir_okay=False)
    ] = None,
    method: Annotated[str, Option(help="How descriptions become classifiers.")] = "gaussian",
    use: Annotated[str, Option(help="The kinds of description to use.")] = ",".join(KINDS),
    precision: PrecisionChoice = "auto",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train a bundle on photos of seen classes."""
    with needing_extras():
        from firstsight_models.backbones.prepared import prepare
        from firstsight_models.data.labelled import read_labelled, stack_features
        from firstsight_models.export import check_target
        from firstsight_models.methods import find_method
        from firstsight_models.train import Recipe, Training

        recipe = Recipe(method, _kinds(use), seed)
        find_method(method)
        check_target(out)
        labelled = read_labelled(photos, classes)
        prepared = prepare(backbone, weights, int8=precision == "auto").checked_on(labelled.all_photos)
        training = Training(prepared, labelled.classes, set(labelled.photos), recipe)
        training.run(stack_features(labelled, prepared.features(labelled.all_photos)), out)
    _announce(out)


def evaluate(
    photos: Photos,
    bundle: MaybeBundle = None,
    classes: MaybeTable = None,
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
    """Measure accuracy on labelled photos, through a bundle or a running server."""
    check_source(url, bundle, classes)
    if store and not (url and target_accuracy):
        raise InvalidError("--store needs --url and --target-accuracy.")
    from firstsight.bulk.sources import Remote, open_source
    from firstsight_models.evaluation.figures import summarize
    from firstsight_models.evaluation.verdicts import collect

    with open_source(url or bundle or "", classes, collection, concurrency) as source:
        figures = summarize(collect(source, photos, outsiders), target_accuracy)
        print(figures.model_dump_json(indent=1) if as_json else figures.as_text())
        if store and isinstance(source, Remote):
            if not figures.target:
                raise InvalidError(f"No thresholds reach {target_accuracy:g}% on these photos, so none were stored.")
            source.client.set_thresholds(figures.target.min_score, figures.target.min_familiarity)
            say(f"Stored the thresholds in the collection {collection!r}.")


def _kinds(use: str) -> list[Kind]:
    words = use.lower().replace(",", " ").split()
    for word in words or [use]:
        if word not in KINDS:
            raise InvalidError(f"--use takes some of {','.join(KINDS)}, not {word!r}.{did_you_mean(word, KINDS)}")
    return [kind for kind in KINDS if kind in words]


def _announce(out: Path) -> None:
    say(f"Wrote {out}. Serve it with: firstsight serve --bundle {out}")
