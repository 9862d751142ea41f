"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

from firstsight.errors import InvalidError

URL_HELP = "A running server. Its key is read from FIRSTSIGHT_ADMIN_KEY or FIRSTSIGHT_API_KEY."

Url = Annotated[str, Option(envvar="FIRSTSIGHT_URL", help=URL_HELP)]
MaybeUrl = Annotated[str | None, Option(help=URL_HELP)]
MaybeBundle = Annotated[Path | None, Option(help="A bundle to run in this process, with no server.")]
MaybeTable = Annotated[
    Path | None, Option(help="With --bundle: a class table, in place of its own classes.", exists=True, dir_okay=False)
]
CollectionName = Annotated[str, Option(help="The server's collection.")]
Concurrency = Annotated[int, Option(min=1, max=100, help="With --url: requests at once.")]


def check_source(url: str | None, bundle: Path | None, classes: Path | None) -> None:
    if bool(url) == bool(bundle):
        raise InvalidError("Give either --url or --bundle.")
    if url and classes:
        raise InvalidError("--classes goes with --bundle. For a server, run `firstsight classes import` first.")
