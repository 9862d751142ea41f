import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from io import BytesIO
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from firstsight import limits
from firstsight.arguments import read_file
from firstsight.errors import BadImageError, TooLargeError
from firstsight.folders import find_photos
from firstsight.images import decode, example_photo, read_pixels
from firstsight.manifest import Preprocessing
from firstsight_models.data.samples import sample
from tests.service import image_files as files
from tests.service.image_files import TILE, box, exif, saved

# The decoder sets this filter for the process, and pytest resets filters for each test.
pytestmark = pytest.mark.filterwarnings(r"ignore::UserWarning:PIL\.\w+ImagePlugin")

FORMATS = Path(__file__).parents[3] / "shared" / "data" / "formats"
needs_formats = pytest.mark.skipif(not FORMATS.is_dir(), reason="../shared/data/formats is absent")

IMAGE = attrgetter("image")
STRETCH = Preprocessing(size=224, resample="bilinear")
CENTRE = Preprocessing(size=224, resample="bicubic", crop=0.875)
KINDS = ["JPEG", "MPO", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000", "ICO"]
CAT = Image.open(BytesIO(sample("chelsea.png").read_bytes())).convert("RGB")
CAT.info.clear()
GREY = np.asarray(CAT.convert("L"))
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda picture: picture,
    2: np.fliplr,
    3: lambda picture: np.rot90(picture, 2),
    4: np.flipud,
    5: lambda picture: picture.swapaxes(0, 1),
    6: np.rot90,
    7: lambda picture: np.rot90(picture, 2).swapaxes(0, 1),
    8: lambda picture: np.rot90(picture, -1),
}


def pixels(data, preprocessing=STRETCH):
    return read_pixels(BytesIO(data), "b.jpg", preprocessing)


def whole(data):
    return np.asarray(decode(data, "b.jpg", 10_000, IMAGE))


def example(data):
    return example_photo(BytesIO(data), "b.jpg")


def gap(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    assert first.shape == second.shape
    return np.abs(first - second).mean()


def reference(image, preprocessing=STRETCH):
    """Resizing as Pillow does it on a full decode."""
    x, y, half = image.width / 2, image.height / 2, min(image.size) * (preprocessing.crop or 0) / 2
    region = (x - half, y - half, x + half, y + half) if half else None
    return np.asarray(image.resize((224, 224), Image.Resampling[preprocessing.resample.upper()], region))


def run_python(code, *arguments):
    result = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@cache
def small_file(kind):
    return files.tile_file(kind) if kind == "HEIF" else saved(CAT.resize((64, 64)), kind)


@cache
def detailed():
    """Fine detail, with sides that no shrinking factor divides."""
    return np.tile(np.asarray(CAT.reduce(2)), (13, 9, 1))[:1801, :1905]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_decoded_by_content_whatever_its_name(kind):
    assert gap(whole(small_file(kind)), TILE if kind == "HEIF" else CAT.resize((64, 64))) < 6


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "MPO"])
def test_an_animation_gives_its_first_frame(kind):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    assert gap(whole(saved(red, kind, save_all=True, append_images=[blue])), red) < 3


@pytest.mark.parametrize("preprocessing", [STRETCH, CENTRE])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("profile", [None, files.SRGB], ids=["bare", "sRGB"])
def test_a_plain_photo_gives_exactly_the_reference_pixels(kind, profile, preprocessing):
    data = saved(detailed()[:895, :1001], kind, icc_profile=profile, compress_level=0)
    assert np.array_equal(pixels(data, preprocessing), reference(Image.open(BytesIO(data)), preprocessing))


@pytest.mark.parametrize("preprocessing", [STRETCH, CENTRE])
@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("BMP", "RGB"), ("TIFF", "RGBA"), ("BMP", "P")])
def test_a_large_detailed_photo_gives_nearly_the_pixels_of_a_full_decode(kind, mode, preprocessing):
    data = saved(Image.fromarray(detailed()).convert(mode), kind)
    assert gap(pixels(data, preprocessing), reference(Image.open(BytesIO(data)).convert("RGB"), preprocessing)) < 1.5


def test_decoding_shrinks_to_no_less_than_the_side():
    assert decode(saved(detailed(), "JPEG"), "a.jpg", 450, IMAGE).size == (477, 451)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_each_orientation_gives_the_upright_photo(kind, orientation):
    upright = np.asarray(CAT.resize((48, 32)))
    options = {"quality": 100, "subsampling": "4:4:4"} if kind in ("JPEG", "AVIF") else {"lossless": True}
    assert gap(whole(saved(STORED[orientation](upright), kind, exif=exif(orientation), **options)), upright) < 1


@pytest.mark.parametrize("orientation", STORED)
def test_a_large_turned_photo_is_not_shifted_by_shrinking(orientation):
    data = saved(STORED[orientation](detailed()), "JPEG", exif=exif(orientation), quality=90)
    assert gap(pixels(data), reference(Image.fromarray(detailed()))) < 1


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("transforms", "orientation", "expected"),
    [
        ([box(b"irot", b"\3")], 1, np.rot90(TILE, 3)),
        ([box(b"irot", b"\3")], 6, np.rot90(TILE, 3)),
        ([], 6, TILE),
        ([box(b"imir", b"\1")], 2, np.fliplr(TILE)),
        ([files.crop_box(200, 20, 500, 300)], 1, TILE[20:300, 200:500]),
        (
            [files.crop_box(200, 20, 500, 300), box(b"irot", b"\1"), box(b"imir", b"\0")],
            1,
            np.flipud(np.rot90(TILE[20:300, 200:500])),
        ),
    ],
    ids=["rotation", "rotation repeated in EXIF", "EXIF alone does not count", "mirror", "crop", "all three"],
)
def test_heif_and_avif_transforms_are_applied_once(kind, transforms, orientation, expected):
    assert gap(whole(files.tile_file(kind, *transforms, tags=exif(orientation))), expected) < 2


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("side", [64, 900])
def test_what_lies_under_transparent_pixels_does_not_matter(side, channels):
    first = np.random.default_rng(0).integers(0, 256, (side, side, channels), np.uint8)
    hidden = first[..., -1] < 128
    first[hidden, -1] = 0
    second = first.copy()
    second[hidden, :-1] = 7
    assert np.array_equal(pixels(saved(first, compress_level=0)), pixels(saved(second, compress_level=0)))


def test_transparency_is_laid_on_white():
    picture = np.array([[(200, 0, 0, 255), (0, 0, 0, 51), (0, 9, 0, 0)]], np.uint8)
    assert whole(saved(picture)).tolist() == [[[200, 0, 0], [204, 204, 204], [255, 255, 255]]]


@pytest.mark.parametrize(
    "data",
    [
        files.png(2, 1, 2, 0, [b"\x40"], b"\0\1"),
        files.png(2, 1, 4, 0, [b"\x50"], b"\0\5"),
        files.png(2, 1, 8, 0, [b"\x50\0"], b"\0\x50"),
        files.png(2, 1, 16, 0, [b"\x50\1\0\0"], b"\x50\1"),
        files.png(2, 1, 8, 2, [b"\1\2\3\0\0\0"], b"\0\1\0\2\0\3"),
        files.png(2, 1, 16, 2, [b"\x50\0" * 3 + bytes(6)], b"\x50\0" * 3),
        saved(Image.fromarray(np.array([[80, 0]], np.uint8)).convert("P"), transparency=80),
        saved(Image.fromarray(np.array([[80, 0]], np.uint8)).convert("P"), "GIF", transparency=80),
    ],
    ids=["grey 2", "grey 4", "grey 8", "grey 16", "colour 8", "colour 16", "palette", "GIF"],
)
def test_a_transparent_colour_becomes_white(data):
    assert whole(data).tolist() == [[[255, 255, 255], [0, 0, 0]]]


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", "u2", 65535),
        ("PPM", "u2", 65535),
        ("TIFF", ">u2", 65535),
        ("TIFF", "u2", 4095),
        ("TIFF", "i4", 255),
        ("TIFF", "f4", 1),
        ("TIFF", "f4", 255),
    ],
)
def test_deep_grey_equals_its_8_bit_twin(kind, dtype, white):
    assert gap(whole(saved((GREY * (white / 255)).astype(dtype), kind)), np.dstack([GREY] * 3)) == 0


def test_floats_that_are_not_numbers_do_not_darken_the_rest():
    picture = np.array([[np.nan, np.inf, -1, 0.2, 1.1]], np.float32)
    assert whole(saved(picture, "TIFF"))[0, :, 0].tolist() == [0, 255, 0, 51, 255]


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "LAB"), ("PNG", "P")])
def test_other_colour_modes_match_their_rgb_twin(kind, mode):
    data = saved(CAT.quantize() if mode == "P" else CAT.convert(mode), kind)
    assert gap(decode(data, "a", 100, IMAGE), CAT.reduce(2 if kind == "JPEG" else 3)) < 2


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB")])
def test_a_wide_gamut_photo_matches_its_srgb_twin(kind, mode):
    # sRGB's primaries in Display P3, as CSS Color 4 converts them.
    in_p3 = np.array([[(234, 51, 35), (117, 251, 76), (0, 0, 245)]], np.uint8).repeat(16, axis=1)
    data = saved(Image.fromarray(in_p3).convert(mode), kind, icc_profile=files.display_p3())
    assert gap(whole(data)[0, 8::16], np.eye(3) * 255) < 3


def test_cmyk_follows_its_profile():
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert whole(saved(cyan, "JPEG", icc_profile=files.black_ink_only())).min() > 250


@pytest.mark.parametrize("profile", [b"nonsense", files.display_p3()[:200], files.black_ink_only()], ids=len)
def test_a_broken_or_unsuitable_profile_is_ignored(profile):
    assert np.array_equal(whole(saved(CAT, "JPEG", icc_profile=profile)), whole(saved(CAT, "JPEG")))


@pytest.mark.parametrize("tags", [b"Exif\0\0nonsense", exif(6)[:19], b"Exif\0\0II*\0\xff\xff\0\0", exif(99)], ids=len)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
def test_broken_exif_is_ignored(kind, tags):
    data = files.tile_file(kind, tags=tags) if kind in ("HEIF", "AVIF") else saved(TILE, kind, exif=tags)
    assert gap(whole(data), TILE) < 2


def test_broken_exif_raises_no_warning(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(CAT, "JPEG", exif=exif(6)[:19]))
    run_python("import sys, firstsight.images as i; i.example_photo(open(sys.argv[1], 'rb'), 'a')", tmp_path / "a.jpg")


def test_a_png_with_megabytes_of_editing_history_decodes():
    history = PngImagePlugin.PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "edited " * 500_000, zip=True)
    assert np.array_equal(whole(saved(TILE, pnginfo=history)), TILE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"BMW,Audi\n1,2\n" * 5, "is not an image of a supported kind"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "is not an image of a supported kind"),
        (saved(TILE[:4, :4], "EPS"), "is not an image of a supported kind"),
        (saved(TILE[:4, :4], "PDF"), "is not an image of a supported kind"),
        (saved(TILE[:4, :4], "PCX"), "is not an image of a supported kind"),
        (small_file("PNG")[:60] + bytes(500) + small_file("PNG")[560:], "is damaged"),
        (small_file("JPEG").replace(b"\xff\xc4\0\x1f\0\0", b"\xff\xc4\0\x1f\0\xff"), "is damaged"),
    ],
    ids=["empty", "text", "SVG", "EPS", "PDF", "PCX", "damaged PNG", "damaged JPEG"],
)
def test_a_bad_file_is_refused_by_name_and_cause(data, cause):
    with pytest.raises(BadImageError, match=rf"^b\.jpg {cause}"):
        pixels(data)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_part_of_a_file_ends_early(kind, share):
    data = small_file(kind)
    with pytest.raises(BadImageError, match=r"^b\.jpg ends early: the upload is incomplete$"):
        pixels(data[: int(len(data) * share)])


def test_a_bad_photo_fails_alone():
    good = saved(CAT, "JPEG", icc_profile=files.display_p3())
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(pixels, data) for data in [good[: len(good) // 2], good] * 8]
    assert all(isinstance(job.exception(), BadImageError) for job in jobs[::2])
    assert all(np.array_equal(job.result(), pixels(good)) for job in jobs[1::2])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(KINDS), st.dictionaries(st.integers(0, 500), st.integers(0, 255), max_size=4))
def test_corrupt_bytes_give_pixels_or_a_refusal(kind, changes):
    data = bytearray(small_file(kind))
    for position, value in changes.items():
        data[position % len(data)] = value
    with suppress(BadImageError, TooLargeError):
        assert pixels(bytes(data)).shape == (224, 224, 3)


@pytest.mark.parametrize("preprocessing", [STRETCH, CENTRE])
@pytest.mark.parametrize("size", [(1, 1), (1, 3), (1, 10_000), (10_000, 1)])
def test_a_sliver_gives_an_answer(size, preprocessing):
    assert (pixels(saved(Image.new("RGB", size, (9, 99, 199))), preprocessing) == (9, 99, 199)).all()


@pytest.mark.parametrize("size", [(16_000, 16_000), (60_000, 60_000), (1, 200_000_000)])
def test_too_many_pixels_are_refused_from_the_header(size):
    with pytest.raises(TooLargeError, match=r"^b\.jpg is over 250 megapixels"):
        pixels(files.png(*size, 8, 2, []))


def test_a_heic_with_too_many_pixels_is_refused():
    with pytest.raises(TooLargeError):
        pixels(files.tiled_heic(16_000, 15_800))


def test_a_200_megapixel_jpeg_passes():
    assert (pixels(saved(Image.new("L", (16_320, 12_240), 90), "JPEG")) == 90).all()


def test_a_200_megapixel_heic_passes():
    assert gap(pixels(files.tiled_heic(16_320, 12_240)).mean(axis=(0, 1)), TILE.mean(axis=(0, 1))) < 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_many_large_photos_at_once_take_the_memory_of_about_one(tmp_path):
    (tmp_path / "a.png").write_bytes(saved(Image.new("RGBA", (6000, 5000), "red"), compress_level=1))
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
from firstsight.images import example_photo
print(open("/proc/self/status").read())
list(ThreadPoolExecutor(5).map(lambda _: example_photo(open(sys.argv[1], "rb"), "a.png"), range(5)))
print(open("/proc/self/status").read())
"""
    before, after = map(int, re.findall(r"VmHWM:\s*(\d+)", run_python(code, tmp_path / "a.png")))
    assert (after - before) * 1024 < 2 * 6000 * 5000 * 4


def test_a_file_is_read_up_to_the_limit(tmp_path):
    path = tmp_path / "a.jpg"
    with path.open("wb", buffering=0) as file:
        file.truncate(limits.IMAGE_BYTES)
        assert len(read_file(path)) == limits.IMAGE_BYTES
        file.truncate(limits.IMAGE_BYTES + 1)
    with pytest.raises(TooLargeError, match=r"^a\.jpg is over 50 MB"):
        read_file(path)


def test_an_unreadable_file_is_a_bad_image(tmp_path):
    with pytest.raises(BadImageError, match=r"^a\.jpg cannot be read: No such file"):
        read_file(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("size", "expected"),
    [((2000, 1500), (597, 448)), ((500, 1000), (448, 896)), ((30, 20), (30, 20)), ((1, 10_000), (1, 1792))],
)
def test_an_example_is_shrunk_and_never_enlarged(size, expected):
    stored = Image.open(BytesIO(example(saved(Image.new("L", size), "JPEG"))))
    assert (stored.format, stored.mode, stored.size) == ("JPEG", "RGB", expected)


def test_an_example_is_upright_and_without_metadata():
    tags = Image.Exif()
    tags.update({0x0112: 6, 0x010F: "secret", 0x8825: {18: "secret"}})
    options = {"exif": tags, "xmp": b"secret", "comment": "secret", "icc_profile": files.SRGB}
    stored = example(saved(np.rot90(CAT), "JPEG", quality=92, **options) + b"secret")
    assert b"secret" not in stored
    assert [marker for marker, _ in Image.open(BytesIO(stored)).applist] == ["APP0"]
    assert gap(Image.open(BytesIO(stored)), CAT) < 3


@pytest.mark.parametrize("ending", [b"\xff\xd9secret", b"\xff\xd9secret\xff\xd9", b"\xff\xfe\0\x08secret\xff\xd9"])
def test_data_added_to_the_end_of_an_example_is_dropped(ending):
    assert b"secret" not in example(example(saved(TILE))[:-2] + ending)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 2500), st.integers(1, 600), st.sampled_from(["RGB", "L", "1", "RGBA"]))
def test_an_example_of_an_example_is_the_same_bytes(width, height, mode):
    noise = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    stored = example(saved(Image.fromarray(noise).convert(mode), "TIFF"))
    assert example(stored) == stored


@cache
def shared_pixels(path):
    return pixels(read_file(path))


@needs_formats
def test_every_sample_file_is_found_and_decodes():
    photos = [path for path in FORMATS.rglob("*.*") if path.suffix != ".txt"]
    assert sorted(photos) == find_photos(FORMATS)
    assert {shared_pixels(path).shape for path in photos} == {(224, 224, 3)}


@needs_formats
@pytest.mark.parametrize(
    ("twins", "tolerance"),
    [
        (r"Landscape_\d\.jpg", 2),
        (r"kimono(?!.*crop).*", 3),
        (r"kimono.*crop\.avif", 3),
        (r"hopper(_orientation_\d|\.Lab|\.iccprofile)?\.(?!ico)\w+", 6),
        (r"hopper_(16bit|gray).*", 3),
        (r"16bit\..*", 0),
        (r"flower\..*", 3),
        (r"flower2\..*", 5),
        (r"iss634\..*", 3),
        (r"pil123.*", 3),
        (r"pil_sample.*", 6),
        (r"transparent\..*", 3),
        (r"L_\d+__.*", 2),
        (r"RGB_1\d__.*", 2),
        (r"RGBA_1\d__.*", 2),
        *((rf"bas[in]{kind}\.png", 0) for kind in ("0g01", "0g16", "2c16", "3p04", "4a16", "6a08", "6a16")),
    ],
)
def test_sample_twins_agree(twins, tolerance):
    first, *others = (shared_pixels(path) for path in find_photos(FORMATS) if re.fullmatch(twins, path.name))
    assert max(gap(first, other) for other in others) <= tolerance
