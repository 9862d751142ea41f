"""From any of Pillow's pixel modes and any colour profile to opaque 8-bit sRGB."""

from collections.abc import Iterable
from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

# The modes that can be averaged and that a profile can be applied to.
PLAIN_MODES = ("RGB", "L", "CMYK", "LAB")
WHITE_LEVELS = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)
# Filters leave highlights a little over 1 in floating-point pictures.
FLOAT_OVERSHOOT = 2


def plain_mode(image: Image.Image) -> str:
    """The mode that `flatten` gives."""
    if image.mode in PLAIN_MODES:
        return image.mode
    return "L" if _is_deep(image) or image.mode in ("1", "LA") else "RGB"


def rescale_transparent_colour(png: Image.Image, depth: int) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves the colour that marks transparency at the file's depth."""
    key = png.info.get("transparency")
    if png.mode == "L" and isinstance(key, int):
        png.info["transparency"] = key * 255 // (2**depth - 1)
    elif isinstance(key, tuple) and depth == 16:
        png.info["transparency"] = tuple(value >> 8 for value in key)


def white_level(image: Image.Image, strips: Iterable[Image.Image]) -> float:
    """The value that stands for white in `image`, which is read in `strips` to save memory.

    Deep grey files do not say: cameras put 10 or 12 bits in 16, and floats run to 1 or to 255. The narrowest range
    that holds the picture is taken, so only one that would otherwise be all but black is brightened.
    """
    if not _is_deep(image):
        return 255
    brightest = max(float(values.max(initial=0, where=np.isfinite(values))) for values in map(np.asarray, strips))
    if image.mode == "F" and brightest <= FLOAT_OVERSHOOT:
        return 1
    return next((level for level in WHITE_LEVELS if brightest <= level), brightest)


def flatten(image: Image.Image, white: float) -> Image.Image:
    """The image in 8 bits a channel, laid on white paper."""
    if _is_deep(image):
        values = np.asarray(image)
        grey = np.rint(np.nan_to_num(values.astype(np.float32)).clip(0, white) * (255 / white)).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if not image.has_transparency_data:
        return image.convert(plain_mode(image))
    layer = image.convert("RGBA")
    paper = Image.new(plain_mode(image), image.size, "white")
    paper.paste(layer, mask=layer)
    return paper


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """An image of a plain mode as sRGB. A profile that is broken, or is for another mode, counts as none."""
    transform = _transform(image.mode, profile if isinstance(profile, bytes) else b"")
    if transform:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


@lru_cache(maxsize=16)
def _transform(mode: str, profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.createProfile("LAB") if mode == "LAB" else BytesIO(profile)
        transform = ImageCms.ImageCmsTransform(
            ImageCms.ImageCmsProfile(source), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")), mode, "RGB"
        )
    except (OSError, ValueError):
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """sRGB profiles come in many variants and under many names, so they are known by what they do."""
    colours = (np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)
    moved = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int) - colours
    return bool(np.abs(moved).mean() < 1)
