"""Writes the image files and colour profiles that Pillow cannot."""

import struct
import zlib
from base64 import b64decode
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

QUARTERS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 220)]], np.uint8)
TILE = QUARTERS.repeat(256, axis=0).repeat(256, axis=1)
# TILE as x265 encodes it, because pi-heif has no encoder.
HEVC_SETUP = b64decode(
    "AQNwAAAAkAAAAAAAWvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAWroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwBaoAQCAIBZbqSS"
    "mubgIaDAgAAADIAAAAMAhGIAAQAHRAHBcrBiQA=="
)
HEVC_TILE = b64decode(
    "AAABgCgBr1EGutrrvwvg+Q6SX//xPn/9G0kPjtoxsZI/A/XG+XgGqf9Q9dZO/fam/4rRcM3HvZVOCmAAroCl2HfgCTBAr4IrZabUalX4Poc26K1h"
    "3utaBkea4JHQI1+NQkf/quw9sLwAAAhokwJsPANJJ1+C02o1KvwfSEXbQqgM5VoGR5rgkdAjYAS1SA0qth7YXgAAHjCHAAADA3wNZQtN2BqVfg+m"
    "I6dS5KZWzIn4j/0OiPLHt1q1gIg7D2wvAAAwINHLMEH7YWv/9gqRftM/P+jsqAAAAwANIaf/zz6Hz3HjbTv2SDlwkb/+AgAAAwAqYAAAAwDIL2ta"
    "Ikh+dNccWPWdlmay0FNcLctYhcAAbHZt0gBLFlpZlu3wbWlidgAAHdAAAAapJL9/9DX501xxY9Z2WaAkZkkuzsVZBwABsdm3SAEsWWlmW7fZtq1k"
    "8gAAQUAAABKIcW3/0NfnTXHFj1nZZoIp2SWHWxVkHAAGx2bdIASxZaWZbt+Y61DHyAABKQ=="
)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(image, kind="PNG", **options):
    file = BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def png(width, height, depth, colour_type, rows, transparent=b""):
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, depth, colour_type),
        *([b"tRNS" + transparent] if transparent else []),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def box(kind, *parts, version=None):
    body = (b"" if version is None else bytes([version, 0, 0, 0])) + b"".join(parts)
    return (8 + len(body)).to_bytes(4) + kind + body


def size_box(width, height):
    return box(b"ispe", struct.pack(">II", width, height), version=0)


def crop_box(left, top, right, bottom):
    """Crops TILE. The box holds a size and the shift of the centre, as fractions."""
    shifts = (left + right - 512, 2, top + bottom - 512, 2)
    return box(b"clap", struct.pack(">4IiIiI", right - left, 1, bottom - top, 1, *shifts))


def container(brand, items, references):
    """A HEIF file of items (kind, data, properties), numbered from 1. The first is the picture."""
    properties = list(dict.fromkeys(each for _, _, own in items for each in own))
    names, places, links, offset = [], [], [], 0
    for number, (kind, data, own) in enumerate(items, 1):
        names.append(box(b"infe", struct.pack(">HH4sx", number, 0, kind), version=2))
        places.append((number, offset, len(data)))
        indices = [properties.index(each) + 1 | (0 if b"ispe" in each else 0x80) for each in own]
        links.append(number.to_bytes(2) + bytes([len(own), *indices]))
        offset += len(data)

    def header(start):
        extents = [struct.pack(">HHHII", number, 0, 1, start + at, length) for number, at, length in places]
        return box(b"ftyp", brand, bytes(4), b"mif1", brand) + box(
            b"meta",
            box(b"hdlr", bytes(4), b"pict", bytes(13), version=0),
            box(b"pitm", b"\0\1", version=0),
            box(b"iloc", b"\x44\0", len(items).to_bytes(2), *extents, version=0),
            box(b"iinf", len(items).to_bytes(2), *names, version=0),
            box(b"iref", references, version=0),
            box(b"iprp", box(b"ipco", *properties), box(b"ipma", len(items).to_bytes(4), *links, version=0)),
            version=0,
        )

    return header(len(header(0)) + 8) + box(b"mdat", *(data for _, data, _ in items))


def tile_file(kind, *transforms, tags=None):
    """TILE as a HEIF or AVIF file, with the given crop, rotation and mirror boxes and EXIF."""
    if kind == "HEIF":
        brand, codec, data, setup = b"heic", b"hvc1", HEVC_TILE, box(b"hvcC", HEVC_SETUP)
    else:
        plain = saved(TILE, "AVIF", speed=10)
        brand, codec, data = b"avif", b"av01", plain.partition(b"mdat")[2]
        setup = box(b"av1C", plain.partition(b"av1C")[2][:4])
    items = [
        (codec, data, [setup, size_box(512, 512), *transforms]),
        (b"Exif", (6).to_bytes(4) + (tags or exif(1)), []),
    ]
    return container(brand, items, box(b"cdsc", struct.pack(">3H", 2, 1, 1)))


def tiled_heic(width, height):
    """TILE repeated in a grid, which is how phones store large photos."""
    columns, rows = -(-width // 512), -(-height // 512)
    count = columns * rows
    grid = (b"grid", struct.pack(">2xBBHH", rows - 1, columns - 1, width, height), [size_box(width, height)])
    tile = (b"hvc1", HEVC_TILE, [box(b"hvcC", HEVC_SETUP), size_box(512, 512)])
    references = box(b"dimg", struct.pack(f">{count + 2}H", 1, count, *range(2, count + 2)))
    return container(b"heic", [grid, *[tile] * count], references)


def display_p3():
    """The sRGB profile with the primaries of Display P3, which has the same tone curve."""
    profile = bytearray(SRGB)
    primaries = {
        b"rXYZ": (0.51512, 0.24120, -0.00105),
        b"gXYZ": (0.29198, 0.69225, 0.04189),
        b"bXYZ": (0.15710, 0.06657, 0.78407),
    }
    for tag, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def black_ink_only():
    """The profile of a CMYK press on which only the black ink shows."""
    ramp, identity = bytes(range(256)), struct.pack(">9i", *np.eye(3, dtype=int).ravel() * 65536)
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + b"\xff\x80\x80\0\x80\x80" * 8 + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
