"""The one photo decoder: any supported file becomes upright 8-bit sRGB pixels."""

from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from firstsight.errors import BadImageError
from firstsight.manifest import Preprocessing

Pixels = NDArray[np.uint8]

# Part of the key of cached features: raise it when some photo starts to decode to other pixels.
DECODER_VERSION = 1
EXAMPLE_SIDE = 448


def read_file(path: Path) -> bytes:
    """The bytes of a photo on disk."""
    return path.read_bytes()


def decode(file: IO[bytes], name: str, side: int) -> Image.Image:
    """The photo in `file`, shrunk as far as is cheap while both sides stay at least `side`."""
    try:
        image = Image.open(file)
        image.draft("RGB", (side, side))
        return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise BadImageError(f"{name} is not an image") from error


def read_pixels(file: IO[bytes], name: str, preprocessing: Preprocessing) -> Pixels:
    """What a backbone takes: (size, size, 3)."""
    size = preprocessing.size
    image = decode(file, name, 2 * size)
    box = None
    if preprocessing.crop:
        half = min(image.size) * preprocessing.crop / 2
        box = (image.width / 2 - half, image.height / 2 - half, image.width / 2 + half, image.height / 2 + half)
    return np.asarray(image.resize((size, size), Image.Resampling[preprocessing.resample.upper()], box))


def example_photo(file: IO[bytes], name: str) -> bytes:
    """The photo as a registry keeps it: a small JPEG without metadata."""
    image = decode(file, name, EXAMPLE_SIDE)
    image.thumbnail((2 * EXAMPLE_SIDE, 2 * EXAMPLE_SIDE))
    stored = BytesIO()
    image.save(stored, "JPEG", quality=92)
    return stored.getvalue()
