"""`firstsight classes`: a server's classes from the command line."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from firstsight import LOCAL_URL
from firstsight.cli.options import CollectionName, Url
from firstsight.errors import InvalidError
from firstsight.files import replacing
from firstsight.terminal import say

if TYPE_CHECKING:
    from firstsight.replies import Registration

LISTED_NAMES = 20

app = Typer(help="Import, export and list a server's classes.", no_args_is_help=True)


@app.command("import")
def import_classes(
    source: Annotated[
        Path,
        Argument(
            help="A class table, a backup, a bundle, or a folder with a subfolder of examples for each class.",
            exists=True,
        ),
    ],
    url: Url = LOCAL_URL,
    collection: Annotated[str | None, Option(help="By default `default`, or a backup's own collections.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    sync: Annotated[bool, Option("--sync", help="Remove the classes that a table or a bundle does not list.")] = False,
    discard_examples: Annotated[
        bool, Option("--discard-examples", help="Let --sync remove classes that have examples too.")
    ] = False,
    create: Annotated[bool, Option("--create", help="Make a class of each folder that matches none.")] = False,
) -> None:
    """Add classes or examples. Classes that are there already are merged by name."""
    from firstsight.backup import is_backup, restore_backup
    from firstsight.bulk.examples import import_examples
    from firstsight.client import Client
    from firstsight.manifest import MANIFEST

    is_bundle = (source / MANIFEST).is_file()
    with Client(url, collection=collection or "default") as client:
        if is_bundle or (source.is_file() and not is_backup(source)):
            from firstsight.bundle import Bundle
            from firstsight.tables.native import read_native

            native = read_native(source)
            classes = native.classes if native else Bundle(source).classes() if is_bundle else source
            _report(client.register(classes, dry_run=dry_run, sync=sync, discard_examples=discard_examples), dry_run)
        elif sync:
            raise InvalidError("--sync goes with a table or a bundle.")
        elif source.is_file():
            restore_backup(client, source, collection, dry_run)
        else:
            import_examples(client, source, create, dry_run)


@app.command("export")
def export_classes(
    file: Annotated[Path | None, Argument(help="The same as --out.", dir_okay=False)] = None,
    url: Url = LOCAL_URL,
    out: Annotated[Path | None, Option(help="Where to write. By default, standard output.", dir_okay=False)] = None,
    collection: Annotated[str | None, Option(help="By default a backup has all, and a table `default`.")] = None,
) -> None:
    """Write a whole backup, examples included. A file that ends in .csv gets a class table instead."""
    from firstsight.backup import write_backup
    from firstsight.client import Client
    from firstsight.tables import write_table

    out = out or file
    if out and out.suffix.lower() in (".xlsx", ".xls", ".ods", ".tsv", ".zip", ".gz", ".db"):
        raise InvalidError(f"firstsight does not write {out.suffix}. Use .jsonl for a backup or .csv for a table.")
    with (
        Client(url, collection=collection or "default") as client,
        replacing(out) if out else TemporaryFile() as written,
    ):
        if out and out.suffix.lower() == ".csv":
            if not (classes := client.classes()):
                raise InvalidError(f"The collection {client.collection!r} has no classes.")
            written.write(write_table(details.description() for details in classes).encode("utf-8-sig"))
            if any(details.examples for details in classes):
                say("A table has no example photos. For a whole backup, export to a .jsonl file.")
        else:
            write_backup(client, [collection] if collection else [each.name for each in client.collections()], written)
        if not out:
            written.seek(0)
            shutil.copyfileobj(written, sys.stdout.buffer)


@app.command("list")
def list_classes(
    url: Url = LOCAL_URL,
    collection: CollectionName = "default",
    search: Annotated[str, Option(help="Only names that contain this.")] = "",
) -> None:
    """Print each class: its name, whether it is seen, its number of examples, and any problem."""
    from firstsight.client import Client

    with Client(url, collection=collection) as client:
        for each in client.classes(search):
            print(each.name, "seen" if each.seen else "unseen", each.examples, *filter(None, [each.problem]), sep="\t")


def _report(reply: "Registration", dry_run: bool) -> None:
    from firstsight.tables import describe_columns

    if reply.columns:
        say(f"Columns: {describe_columns(reply.columns)}.")
    for what in ("added", "changed", "removed", "kept"):
        if names := getattr(reply, what):
            shown = names if dry_run else names[:LISTED_NAMES]
            more = ", ..." if len(shown) < len(names) else ""
            say(f"{len(names):,} {'would be ' if dry_run else ''}{what}: {', '.join(shown)}{more}")
    pairs = {frozenset((pair.name, pair.like)): pair for pair in reply.similar}
    for pair in list(pairs.values())[:LISTED_NAMES]:
        say(f"{pair.name!r} can hardly be told from {pair.like!r}. Describe what sets them apart, or add examples.")
    for warning in reply.warnings:
        say(warning)
    say(f"{len(reply.classes):,} classes listed. The collection is at revision {reply.revision}.")
