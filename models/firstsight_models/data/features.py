"""Backbone features of photos, cached by the content of the photo and by what made them."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np

from firstsight.arguments import read_file
from firstsight.bundle import checksum
from firstsight.cpus import in_parallel, usable_cpus
from firstsight.encoders import Opened
from firstsight.errors import BadImageError, TooLargeError
from firstsight.images import DECODER_VERSION, Pixels, read_pixels
from firstsight.manifest import Preprocessing
from firstsight.runtime import Floats
from firstsight.terminal import say, track
from firstsight_models.cache import cache_folder

T = TypeVar("T")


def extract(backbone: Opened, preprocessing: Preprocessing, photos: Sequence[Path]) -> dict[Path, Floats]:
    """The features of each photo. One that cannot be read is reported and left out."""
    maker = f"{checksum(backbone.file)} {backbone.runtime} {DECODER_VERSION} {preprocessing.model_dump_json()}"
    lock = Lock()

    with closing(_open_store(hashlib.sha256(maker.encode()).hexdigest())) as store:

        def features(photo: Path) -> Floats:
            content = read_file(photo)
            key = hashlib.sha256(content).digest()
            with lock:
                if row := store.execute("SELECT features FROM photos WHERE key = ?", [key]).fetchone():
                    return np.frombuffer(row[0], np.float32)
            computed = backbone.encode(read_pixels(BytesIO(content), photo.name, preprocessing))
            with lock:
                store.execute("INSERT OR IGNORE INTO photos VALUES (?, ?)", [key, computed.tobytes()])
            return computed

        return _of_each(features, photos)


def pictures(photos: Sequence[Path], size: int) -> dict[Path, Pixels]:
    """The middle square of each photo that can be read."""
    return _of_each(lambda photo: pixels_of(photo, square(size)), photos)


def pixels_of(photo: Path, preprocessing: Preprocessing) -> Pixels:
    return read_pixels(BytesIO(read_file(photo)), photo.name, preprocessing)


def square(size: int) -> Preprocessing:
    return Preprocessing(size=size, resample="bicubic", crop=1.0)


def _of_each(read: Callable[[Path], T], photos: Sequence[Path]) -> dict[Path, T]:
    def attempt(photo: Path) -> T | None:
        try:
            return read(photo)
        except (BadImageError, TooLargeError) as error:
            say(f"Skipped in {photo.parent}: {error}")
            return None

    results = track(in_parallel(attempt, photos, usable_cpus()), "Reading photos", len(photos))
    return {photo: found for photo, found in zip(photos, results, strict=True) if found is not None}


def _open_store(name: str) -> sqlite3.Connection:
    path = cache_folder() / f"features-{name[:32]}.db"
    store = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    store.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS photos (key BLOB PRIMARY KEY, features BLOB NOT NULL)"
    )
    return store
