"""Reads the container that HEIF and AVIF share (ISO/IEC 23008-12), where their decoders fall short.

Pillow's AVIF reader ignores the crop and fails on broken EXIF; libheif refuses a crop of over 64 pixels.
So each is handed a file without the troublesome part, and the caller crops.
"""

import struct
from collections.abc import Iterator

from firstsight.image_formats import boxes

# Pixels to cut from the left, top, right and bottom.
Margins = tuple[int, int, int, int]
NO_MARGINS = (0, 0, 0, 0)
CROP = struct.Struct(">4IiIiI")  # fractions: width, height, and the shift of the centre


def without_exif(data: bytes) -> bytes:
    """The file with its EXIF item renamed, so that no reader looks at it. The rotation is kept elsewhere."""
    items = bytes(_child(_meta(data), b"iinf"))
    return data.replace(items, items.replace(b"Exif", b"skip"), 1)


def without_crop(data: bytes, *, turned: bool) -> tuple[bytes, Margins]:
    """The file uncropped, and the margins to cut from what a decoder gives: the picture as stored, or `turned`."""
    try:
        properties = list(_primary_properties(_meta(data)))
        width, height = struct.unpack(">4xII", dict(properties)[b"ispe"])
        margins = NO_MARGINS
        for kind, body in properties:
            left, top, right, bottom = margins
            if kind == b"clap":
                margins = _margins(body, width, height)
                data = data.replace(kind + body, kind + CROP.pack(width, 1, height, 1, 0, 1, 0, 1))
            elif kind == b"imir" and turned:
                margins = (right, top, left, bottom) if body[0] & 1 else (left, bottom, right, top)
            elif kind == b"irot" and turned:
                for _ in range(body[0] & 3):
                    left, top, right, bottom = margins = top, right, bottom, left
                    width, height = height, width
    except (LookupError, ZeroDivisionError, struct.error):  # the decoder will judge the file
        return data, NO_MARGINS
    return data, margins


def _margins(crop: memoryview, width: int, height: int) -> Margins:
    numbers = CROP.unpack(crop)
    across, down, shift_x, shift_y = (a / b for a, b in zip(numbers[::2], numbers[1::2], strict=True))
    left, top = int(shift_x + (width - across) / 2), int(shift_y + (height - down) / 2)
    margins = left, top, width - left - int(across), height - top - int(down)
    return margins if min(margins) >= 0 and min(across, down) >= 1 else NO_MARGINS


def _child(parent: bytes | memoryview, kind: bytes) -> memoryview:
    return next((box.body for box in boxes(parent) if box.kind == kind), memoryview(b""))


def _meta(data: bytes) -> memoryview:
    return _child(data, b"meta")[4:]


def _primary_properties(meta: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The properties of the picture itself, not of its thumbnail or its alpha plane."""
    primary = int.from_bytes(_child(meta, b"pitm")[4:])
    properties = list(boxes(_child(_child(meta, b"iprp"), b"ipco")))
    links = _child(_child(meta, b"iprp"), b"ipma")
    item_format = ">IB" if links[0] else ">HB"
    index_format, index_mask = ("H", 0x7FFF) if links[3] & 1 else ("B", 0x7F)
    position = 8
    while position < len(links):
        item, count = struct.unpack_from(item_format, links, position)
        position += struct.calcsize(item_format)
        for index in struct.unpack_from(f">{count}{index_format}", links, position):
            if item == primary and index & index_mask:
                box = properties[(index & index_mask) - 1]
                yield box.kind, box.body
        position += count * struct.calcsize(index_format)
