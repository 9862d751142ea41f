"""Folders that appear whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from firstsight_models.cache import cache_folder


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `target` only if the block succeeds.

    What a killed run left behind is put right by the next one.
    """
    target = target.resolve()
    partial, previous = (target.with_name(f".{target.name}.{end}") for end in ("partial", "previous"))
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / f"{hashlib.sha256(bytes(target)).hexdigest()[:32]}.lock"):
        try:
            _settle(target, partial, previous)
            partial.mkdir()
            yield partial
            for path in partial.iterdir():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            if target.exists():
                target.rename(previous)
            partial.rename(target)
        finally:
            _settle(target, partial, previous)


def _settle(target: Path, partial: Path, previous: Path) -> None:
    if previous.exists() and not target.exists():
        previous.rename(target)
    shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(previous, ignore_errors=True)
