"""The kinds of image file that are accepted, and how to tell them by their bytes. Imports no decoder."""

import re
from collections.abc import Iterator
from typing import NamedTuple

HEAD_BYTES = 64
# By Pillow's names. Nothing else is ever opened: some of its plugins run other programs.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1(....)*avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{13}\0\0\0",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "ICO": rb"\0\0\x01\0[^\0]\0",
}
EXTENSION = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|webp|avifs?|hei[cf]s?|hif|tiff?|gif|bmp|p[pgbnf]m|jp[2fx]|j2[kc]|ico)", re.IGNORECASE
)


class Box(NamedTuple):
    """The unit that HEIF, AVIF and JPEG 2000 files are made of."""

    kind: bytes
    body: memoryview
    whole: bool


def image_format(data: bytes) -> str | None:
    """The format of a file that starts with `data`, if it is an accepted one."""
    head = data[:HEAD_BYTES]
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def boxes(data: bytes | memoryview) -> Iterator[Box]:
    rest = memoryview(data)
    while len(rest) >= 8:
        size, start = int.from_bytes(rest[:4]) or len(rest), 8
        if size == 1:
            size, start = int.from_bytes(rest[8:16]), 16
        yield Box(bytes(rest[4:8]), rest[start:size], size <= len(rest))
        rest = rest[max(size, start) :]


def lacks_its_end(data: bytes) -> bool:
    """Whether a file that did not decode was cut short. Most decoders do not say."""
    match image_format(data):
        case "JPEG":
            return data.rfind(b"\xff\xd9") <= data.rfind(b"\xff\xda")
        case "PNG":
            return b"IEND" not in data
        case "GIF":
            return not data.endswith(b"\0;")
        case "WEBP":
            return len(data) < 8 + int.from_bytes(data[4:8], "little")
        case "BMP":
            return len(data) < int.from_bytes(data[2:6], "little")
        case "JPEG2000":
            return not data.endswith(b"\xff\xd9")
        case "AVIF" | "HEIF":
            return not all(box.whole for box in boxes(data))
        case "TIFF":
            return len(data) <= int.from_bytes(data[4:8], "little" if data.startswith(b"II") else "big")
        case "ICO":
            sizes = (int.from_bytes(data[at : at + 4], "little") for at in range(14, 14 + 16 * data[4], 16))
            return len(data) < 6 + 16 * data[4] + sum(sizes)
    return False
