"""A whole registry as one JSON Lines file, made and restored through the API.

After a header come, for each collection, its own line, a line for each class, and a line for each example photo.
The last line marks the end, so a cut-off file is never taken for a whole one.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from firstsight.classes import Description, name_key
from firstsight.client import Client, ServerError
from firstsight.cpus import in_parallel
from firstsight.errors import ConflictError, InvalidError, NotFoundError, summarize
from firstsight.registry.records import Thresholds
from firstsight.terminal import say, track

MAGIC = b'{"firstsight_backup":'
ATTEMPTS = 3
CLASSES_AT_ONCE = 200
EXAMPLES_AT_ONCE = 32


class Line(BaseModel):
    """Each line has one of these groups of fields."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    firstsight_backup: Literal[1] | None = None
    collection: str | None = None
    thresholds: Thresholds | None = None
    description: Description | None = None
    example_of: str | None = None
    photo: bytes | None = None
    end: bool | None = None


def is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def write_backup(client: Client, collections: Sequence[str], file: BinaryIO) -> None:
    """Each collection is saved as it was at one revision."""

    def write(line: Line) -> None:
        file.write(line.model_dump_json(exclude_unset=True).encode() + b"\n")

    write(Line(firstsight_backup=1))
    for collection in map(client.in_collection, collections):
        start = file.tell()
        for _ in range(ATTEMPTS):
            revision = collection.class_page(limit=1).revision
            file.seek(start)
            file.truncate()
            try:
                for line in _lines(collection):
                    write(line)
            except ServerError as error:
                if error.status != 404:  # Otherwise something was deleted meanwhile.
                    raise
                continue
            if collection.class_page(limit=1).revision == revision:
                break
        else:
            raise ConflictError(
                f"{collection.collection!r} keeps changing. Pause its writers, or back up its database."
            )
    write(Line(end=True))


def restore_backup(client: Client, path: Path, collection: str | None, dry_run: bool) -> None:
    """Add all that the file holds, to `collection` if one is given. Nothing is removed, so it is safe to repeat."""
    lines = [line for line in _read(path) if line.collection]  # Reads it all, so a damaged file changes nothing.
    if collection and len(lines) > 1:
        raise InvalidError(f"{path} holds {len(lines)} collections. Leave --collection out to restore them all.")
    target = client
    for (has_class, example_of), group in groupby(_read(path), lambda line: (bool(line.description), line.example_of)):
        while batch := list(islice(group, CLASSES_AT_ONCE if has_class else EXAMPLES_AT_ONCE)):
            if has_class:
                target.register([line.description for line in batch if line.description], force=True, dry_run=dry_run)
            elif example_of and not dry_run:
                target.add_examples(example_of, [line.photo for line in batch if line.photo])
            for line in batch:
                if line.collection and line.thresholds:
                    target = client.in_collection(collection or line.collection)
                    say(f"{'Would restore' if dry_run else 'Restoring'} the collection {target.collection!r}.")
                    if not dry_run:
                        target.set_thresholds(**dict(line.thresholds))


def _lines(client: Client) -> Iterator[Line]:
    listed = {name_key(each.name): each for each in client.collections()}
    if not (own := listed.get(name_key(client.collection))):
        raise NotFoundError(f"There is no collection {client.collection!r}.")
    yield Line(collection=own.name, thresholds=Thresholds(min_score=own.min_score, min_familiarity=own.min_familiarity))
    classes = client.classes()
    yield from (Line(description=details.description()) for details in classes)
    examples = [(each.name, id_) for each in classes if each.examples for id_ in client.example_ids(each.name)]
    photos = track(in_parallel(client.example_photo, [id_ for _, id_ in examples], 4), "Saving examples", len(examples))
    yield from (Line(example_of=name, photo=photo) for (name, _), photo in zip(examples, photos, strict=True))


def _read(path: Path) -> Iterator[Line]:
    line = Line()
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield (line := Line.model_validate_json(text))
            except ValidationError as error:
                raise InvalidError(f"{path}, line {number}, is damaged: {summarize(error.errors())}") from error
    if not line.end:
        raise InvalidError(f"{path} ends early: it is not a whole backup.")
