"""What the trainer's commands share."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from firstsight.errors import InvalidError, UnavailableError, did_you_mean
from firstsight.manifest import KINDS, Kind
from firstsight.terminal import say

Photos = Annotated[
    Path,
    Argument(
        help="A folder with a subfolder of photos for each class, or features: res101.mat, its folder, or an .npz.",
        show_default=False,
    ),
]
Table = Annotated[
    Path | None, Option(help="The class table. A row with no photos is an unseen class.", exists=True, dir_okay=False)
]
Splits = Annotated[
    Path | None,
    Option(help="The features' att_splits.mat, if it is not beside them.", exists=True, dir_okay=False),
]
BackboneName = Annotated[str | None, Option(help="siglip2, resnet101 or another timm name.", show_default="siglip2")]
Weights = Annotated[
    Path | None, Option(help="The backbone's weights, in place of a download.", exists=True, dir_okay=False)
]
WordVectors = Annotated[
    Path | None, Option(help="A GloVe or word2vec file to use as the text encoder.", exists=True, dir_okay=False)
]
UnlabelledPhotos = Annotated[
    Path | None,
    Option(help="Photos with no labels, or their features, for gaussian or vaegan-d2 to learn from.", exists=True),
]
WordNetFolder = Annotated[
    Path | None,
    Option(help="WordNet's folder, to give ancestors to classes that have no parent.", exists=True, file_okay=False),
]
Use = Annotated[str, Option(help="The kinds of description to use.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Fix a setting of the method, in place of tuning it. Repeatable."),
]
Out = Annotated[Path, Option(help="The bundle's folder. An old bundle there is replaced once the new one is whole.")]
PrecisionChoice = Annotated[
    Literal["auto", "fp32"], Option(help="auto also makes int8 graphs, and keeps those that agree with fp32.")
]

ALL_KINDS = ",".join(KINDS)
# What the `export` extra installs. Whatever else is missing comes with `train`.
EXPORT_MODULES = ("onnx", "safetensors", "skimage")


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


def parse_kinds(use: str) -> list[Kind]:
    words = use.lower().replace(",", " ").split()
    for word in words or [use]:
        if word not in KINDS:
            raise InvalidError(f"--use takes some of {ALL_KINDS}, not {word!r}.{did_you_mean(word, KINDS)}")
    return [kind for kind in KINDS if kind in words]


def announce(out: Path) -> None:
    say(f"Wrote {out}. Serve it with: firstsight serve --bundle {shlex.quote(str(out))}")
