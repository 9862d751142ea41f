"""Accuracy on noisy copies of photos. The noise is seeded, so every bundle meets the very same copies."""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from firstsight.arguments import read_file
from firstsight.errors import InvalidError
from firstsight.images import Pixels, example_photo
from firstsight.terminal import say
from firstsight_models.evaluation.figures import UnderNoise, summarize
from firstsight_models.evaluation.verdicts import Verdicts

MOST_PHOTOS = 600
# Shrinking a photo averages its noise away, so noise is added at about the size that backbones take.
LONGEST_SIDE = 256


def gaussian(pixels: Pixels, variance: float, random: np.random.Generator) -> Pixels:
    """`variance` is for pixels that run from 0 to 1."""
    return np.clip(random.normal(pixels, 255 * variance**0.5), 0, 255).round().astype(np.uint8)


def salt_and_pepper(pixels: Pixels, share: float, random: np.random.Generator) -> Pixels:
    draws = random.random((*pixels.shape[:2], 1))
    return np.where(draws < share, np.uint8(255) * (draws < share / 2), pixels)


LEVELS = [
    ("none", gaussian, 0.0),
    *(("gaussian", gaussian, variance) for variance in (0.01, 0.02, 0.05, 0.1)),
    *(("salt-and-pepper", salt_and_pepper, share) for share in (0.02, 0.05, 0.1, 0.2)),
]


def under_noise(root: Path, clean: Verdicts, measure: Callable[[Path], Verdicts]) -> Iterator[UnderNoise]:
    """`clean` is what `measure` said of the photos in `root`."""
    photos = sorted(verdict.photo for verdict in clean.verdicts if verdict.photo and verdict.truth)
    if not photos:
        raise InvalidError("--robustness needs photos of the registered classes, not their features.")
    chosen = [photos[at] for at in np.linspace(0, len(photos) - 1, min(len(photos), MOST_PHOTOS)).round().astype(int)]
    originals = list(map(_shrunk, chosen))
    for noise, corrupt, strength in LEVELS:
        say(f"Noise: {noise} {strength:g}")
        with TemporaryDirectory() as copies:
            for number, (photo, pixels) in enumerate(zip(chosen, originals, strict=True)):
                (folder := Path(copies, photo.relative_to(root).parts[0])).mkdir(exist_ok=True)
                noisy = corrupt(pixels, strength, np.random.default_rng(number))
                Image.fromarray(noisy).save(folder / f"{number}.png", compress_level=0)
            yield UnderNoise(noise=noise, strength=strength, **dict(summarize(measure(Path(copies)))))


def _shrunk(photo: Path) -> Pixels:
    with Image.open(BytesIO(example_photo(BytesIO(read_file(photo)), photo.name))) as image:
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return np.asarray(image)
