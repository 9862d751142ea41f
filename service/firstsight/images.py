"""The one photo decoder: any supported file becomes upright 8-bit sRGB pixels."""

import re
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from io import BytesIO
from math import ceil
from typing import IO, NamedTuple, TypeVar

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import AvifImagePlugin, ExifTags, Image, PngImagePlugin

from firstsight import colour, heif, limits
from firstsight.errors import BadImageError, FirstsightError, TooLargeError
from firstsight.image_formats import image_format, lacks_its_end
from firstsight.manifest import Preprocessing

Pixels = NDArray[np.uint8]
Result = TypeVar("Result")

# Part of the key of cached features: raise it when some photo starts to decode to other pixels.
DECODER_VERSION = 1
EXAMPLE_SIDE = 448
EXAMPLE_LONGER_SIDE = 4 * EXAMPLE_SIDE
# Resizing takes memory by the row and by the column, however few the pixels.
LONGEST_SIDE = 100_000
# Bitmaps of more pixels than this take turns.
LARGE_BITMAP = 26_000_000
STRIP_PIXELS = 1_000_000
FILE_NAME = re.compile(rb"[^\0\n]+\.[A-Za-z]{3,4}")

# By EXIF orientation: the turn that sets a photo upright, and where it takes the box (left, top, right, bottom) from.
TURNS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, (2, 1, 0, 3)),
    3: (Image.Transpose.ROTATE_180, (2, 3, 0, 1)),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, (0, 3, 2, 1)),
    5: (Image.Transpose.TRANSPOSE, (1, 0, 3, 2)),
    6: (Image.Transpose.ROTATE_270, (3, 0, 1, 2)),
    7: (Image.Transpose.TRANSVERSE, (3, 2, 1, 0)),
    8: (Image.Transpose.ROTATE_90, (1, 2, 3, 0)),
}

_large_bitmap_turn = threading.Lock()

# These libraries take settings only for the whole process. Callers bring a thread a core, so decoders start none.
pi_heif.register_heif_opener(decode_threads=0, thumbnails=False, depth_images=False, aux_images=False)
AvifImagePlugin.DEFAULT_MAX_THREADS = 1
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # photo editors write megabytes of history
# glibc keeps freed blocks of up to 32 MiB, separately for each thread: larger ones go back to the system.
Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]
Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS
warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")  # about broken metadata


class Photo(NamedTuple):
    """An upright sRGB image, and the exact box that the photo fills: shrinking rounds sides up to whole pixels."""

    image: Image.Image
    box: tuple[float, float, float, float]


def read_pixels(file: IO[bytes], name: str, preprocessing: Preprocessing) -> Pixels:
    """What a backbone takes: (size, size, 3)."""
    size = preprocessing.size

    def resize(photo: Photo) -> Pixels:
        left, top, right, bottom = box = photo.box
        if preprocessing.crop:
            half = min(right - left, bottom - top) * preprocessing.crop / 2
            x, y = (left + right) / 2, (top + bottom) / 2
            box = (max(x - half, left), max(y - half, top), min(x + half, right), min(y + half, bottom))
        return np.asarray(photo.image.resize((size, size), Image.Resampling[preprocessing.resample.upper()], box))

    # The cheap ways to shrink alias. Stopping at twice the size leaves the rest to a filter that does not.
    return decode(_contents(file), name, 2 * size, resize)


def example_photo(file: IO[bytes], name: str) -> bytes:
    """The photo as a registry keeps it: a small JPEG without metadata. Such a JPEG comes back unchanged."""
    data = _contents(file)
    stored = decode(data, name, 2 * EXAMPLE_SIDE, _small_jpeg)
    return data if _is_written_like(data, stored) else stored


def _small_jpeg(photo: Photo) -> bytes:
    left, top, right, bottom = photo.box
    width, height = right - left, bottom - top
    scale = min(1, EXAMPLE_SIDE / min(width, height), EXAMPLE_LONGER_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    stored = BytesIO()
    photo.image.resize(size, Image.Resampling.LANCZOS, photo.box).save(stored, "JPEG", quality=92)
    return stored.getvalue()


def _is_written_like(data: bytes, jpeg: bytes) -> bool:
    """Whether `data` has the very header of `jpeg`, then one scan of a likely length, and nothing more."""
    header = jpeg[: jpeg.index(b"\xff\xda") + 2]
    return (
        data.startswith(header)
        and len(data) <= 2 * len(jpeg)
        and data.endswith(b"\xff\xd9")
        and not re.search(rb"\xff[^\0]", data[len(header) : -2])
    )


def _contents(file: IO[bytes]) -> bytes:
    if file.seekable():
        file.seek(0)
    return file.read()


def decode(data: bytes, name: str, side: int, finish: Callable[[Photo], Result]) -> Result:
    """What `finish` makes of the photo, shrunk as far as is cheap while both sides stay at least `side`."""
    if not data:
        raise BadImageError(f"{name} is empty")
    kind = image_format(data)
    if not kind:
        hint = ". It holds only a file's name: with curl, put @ before it" if FILE_NAME.fullmatch(data[:500]) else ""
        raise BadImageError(
            f"{name} is not an image of a supported kind: use JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP{hint}"
        )
    with ExitStack() as turn:
        try:
            return finish(_load(data, kind, side, turn))
        except Exception as error:  # decoders raise all sorts
            traceback.clear_frames(error.__traceback__)  # or whoever keeps the error keeps the bitmap
            raise _refusal(error, data, name) from error


def _refusal(error: Exception, data: bytes, name: str) -> FirstsightError:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return TooLargeError(
            f"{name} is over {limits.IMAGE_PIXELS // 10**6} megapixels, or {LONGEST_SIDE:,} pixels on a side: "
            "save a smaller copy"
        )
    if isinstance(error, MemoryError):
        return TooLargeError(f"{name} does not fit in memory: save a smaller copy")
    if lacks_its_end(data) or "truncated" in str(error).lower():
        return BadImageError(f"{name} ends early: the upload is incomplete")
    return BadImageError(f"{name} is damaged, or is a variant of {image_format(data)} that cannot be read")


def _load(data: bytes, kind: str, side: int, turn: ExitStack) -> Photo:
    """Decodes the first frame. For a large bitmap it first waits for its turn, which lasts until `turn` closes."""
    if kind == "ICO":  # decoded on opening, and its header may hide the size
        turn.enter_context(_large_bitmap_turn)
    image, (left, top, right, bottom) = _open(data, kind)
    width, height = image.size
    if width * height > limits.IMAGE_PIXELS or max(width, height) > LONGEST_SIDE:
        raise Image.DecompressionBombError
    scaled = image.draft("RGB", (side, side))
    # A progressive JPEG is held at full size even when it is decoded smaller.
    held = width * height if image.info.get("progressive") else image.width * image.height
    if held > LARGE_BITMAP and kind != "ICO":
        turn.enter_context(_large_bitmap_turn)
    image.load()

    region = (left, top, image.width - right, image.height - bottom)
    across, down = scaled[1][2:] if scaled else (region[2] - left, region[3] - top)
    factor = max(1, int(min(across, down) // side))
    small = colour.to_srgb(_shrink(image, region, factor), image.info.get("icc_profile"))
    small.info = {}
    return _upright(Photo(small, (0, 0, across / factor, down / factor)), _orientation(image))


def _open(data: bytes, kind: str) -> tuple[Image.Image, heif.Margins]:
    """The image, not yet decoded, and the margins to cut from it once it is."""
    margins = heif.NO_MARGINS
    if kind in ("AVIF", "HEIF"):
        data, margins = heif.without_crop(heif.without_exif(data), turned=kind == "HEIF")
    image = Image.open(BytesIO(data), formats=[kind])
    if kind == "PNG":
        colour.rescale_transparent_colour(image, depth=data[24])
    return image, margins


def _shrink(image: Image.Image, region: tuple[int, int, int, int], factor: int) -> Image.Image:
    """The region in a plain mode, `factor` times smaller. Strip by strip, so no second full-size bitmap is made."""
    if image.mode in colour.PLAIN_MODES and not image.has_transparency_data:
        return image.reduce(factor, region)
    left, top, right, bottom = region
    rows = factor * ceil(STRIP_PIXELS / image.width / factor)

    def strips() -> Iterator[Image.Image]:
        return (image.crop((left, y, right, min(y + rows, bottom))) for y in range(top, bottom, rows))

    white = colour.white_level(image, strips())
    small = Image.new(colour.plain_mode(image), (ceil((right - left) / factor), ceil((bottom - top) / factor)))
    for number, strip in enumerate(strips()):
        small.paste(colour.flatten(strip, white).reduce(factor), (0, number * rows // factor))
    return small


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied."""
    if image.format in ("HEIF", "TIFF"):  # turned by their decoders
        return 1
    if image.format == "AVIF":  # Pillow reports the container's rotation as EXIF; XMP only repeats it
        image.info.pop("xmp", None)
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken metadata does not spoil the picture
        return 1


def _upright(photo: Photo, orientation: int) -> Photo:
    if orientation not in TURNS:
        return photo
    method, sources = TURNS[orientation]
    margins = (0, 0, photo.image.width - photo.box[2], photo.image.height - photo.box[3])
    left, top, right, bottom = (margins[source] for source in sources)
    image = photo.image.transpose(method)
    return Photo(image, (left, top, image.width - right, image.height - bottom))
