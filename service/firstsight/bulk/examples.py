"""Sending a folder of example photos, a subfolder for each class, to a server."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from firstsight.client import Client
from firstsight.cpus import in_parallel
from firstsight.errors import FirstsightError, InvalidError
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.terminal import say, track

# Each request is one write, which refits the collection.
PHOTOS_AT_ONCE = 16


def import_examples(client: Client, root: Path, create: bool, dry_run: bool) -> None:
    """In a collection that has classes, a folder must match one unless `create` is given: it may be a misspelling."""
    folders, names = read_photo_folders(root), [details.name for details in client.classes()]
    try:
        photos = match_folders(folders, names, otherwise=class_name if create or not names else None)
    except InvalidError as error:
        raise InvalidError(f"{error} To make new classes of them, pass --create.") from error
    count, new = sum(map(len, photos.values())), sorted(photos.keys() - set(names))
    say(f"{count:,} photos of {len(photos):,} classes." + (f" New classes: {', '.join(new)}." if new else ""))
    if not dry_run:
        say(f"{_send(client, photos):,} photos are now examples.")


def _send(client: Client, photos: Mapping[str, Sequence[Path]]) -> int:
    def add(batch: tuple[str, Sequence[Path]]) -> int:
        name, paths = batch
        try:
            return len(client.add_examples(name, paths).ids)
        except FirstsightError as error:
            if not error.is_about_one_photo:
                raise
            if len(paths) > 1:  # A request is all or nothing, so find the bad photo.
                return sum(add((name, [path])) for path in paths)
            say(f"Skipped in {paths[0].parent}: {error}")
            return 0

    batches = [
        (name, paths[start : start + PHOTOS_AT_ONCE])
        for name, paths in photos.items()
        for start in range(0, len(paths), PHOTOS_AT_ONCE)
    ]
    return sum(track(in_parallel(add, batches, 2), "Adding examples", len(batches)))
