"""Reading request bodies, with every limit enforced as the bytes arrive."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from io import BytesIO
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import TypeVar

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from firstsight import limits
from firstsight.errors import BusyError, FirstsightError, InvalidError, TooLargeError

R = TypeVar("R")

IN_MEMORY_BYTES = limits.MEGABYTE
ALL_IN_MEMORY_BYTES = 64 * limits.MEGABYTE
HEADER_BYTES = 4096
# Room for a few plain fields beside the images.
PARTS = limits.IMAGES_PER_REQUEST + 8
IDLE_SECONDS = 60


@dataclass
class Spooled:
    """How many bytes all requests together hold."""

    size: int = 0


@dataclass
class Part:
    upload: "Upload"
    start: int
    size: int = 0
    field: str | None = None
    """None for a body that is not multipart."""
    filename: str | None = None

    @property
    def label(self) -> str:
        return self.filename or "The upload"

    def read(self) -> bytes:
        return self.upload.read(self)

    def open(self) -> BytesIO:
        return BytesIO(self.read())


class Upload:
    """A body's parts, all in one file that moves to disk when it grows. Threads may read them at once."""

    def __init__(self, file: "SpooledTemporaryFile[bytes]", part_bytes: int) -> None:
        self.parts: list[Part] = []
        self._file, self._part_bytes, self._lock = file, part_bytes, Lock()

    def begin(self) -> Part:
        if len(self.parts) == PARTS:
            raise too_many_images()
        self.parts.append(Part(self, self._file.tell()))
        return self.parts[-1]

    def write(self, data: bytes) -> None:
        part = self.parts[-1]
        part.size += len(data)
        if part.size > self._part_bytes:
            raise too_large(part.label, self._part_bytes)
        self._file.write(data)

    def read(self, part: Part) -> bytes:
        with self._lock:
            self._file.seek(part.start)
            return self._file.read(part.size)

    def named(self, field: str, *others: str) -> list[Part]:
        """The parts of one field, or the body if it is not multipart. Only `others` may come with them."""
        for part in self.parts:
            if part.field not in (None, field, *others):
                raise InvalidError(
                    f"The form has a field {part.field!r}, which this route does not take. "
                    f"Send the file as `{field}`, and options in the URL's query."
                )
        if parts := [part for part in self.parts if part.field in (None, field)]:
            return parts
        raise InvalidError(f"The form has no field `{field}`.")

    def images(self, *others: str) -> list[Part]:
        if len(parts := self.named("image", *others)) > limits.IMAGES_PER_REQUEST:
            raise too_many_images()
        return parts


class Multipart:
    """Feeds python-multipart's events into an upload."""

    def __init__(self, upload: Upload, boundary: bytes) -> None:
        self._upload, self._headers, self.ended = upload, bytearray(), False
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header(data[start:end].lower()),
                "on_header_value": lambda data, start, end: self._header(data[start:end]),
                "on_header_end": lambda: self._header(b"\n"),
                "on_headers_finished": self._begin,
                "on_part_data": lambda data, start, end: upload.write(data[start:end]),
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _header(self, data: bytes) -> None:
        self._headers += data
        if len(self._headers) > HEADER_BYTES:
            raise TooLargeError(f"The headers of a form's part are over {HEADER_BYTES:,} bytes.")

    def _begin(self) -> None:
        disposition = bytes(self._headers).partition(b"content-disposition")[2].partition(b"\n")[0]
        options = {name: value.decode(errors="replace") for name, value in parse_options_header(disposition)[1].items()}
        part = self._upload.begin()
        part.field, part.filename = options.get(b"name", ""), options.get(b"filename")
        self._headers.clear()


@asynccontextmanager
async def receive(request: Request, part_bytes: int, total_bytes: int | None = None) -> AsyncIterator[Upload]:
    """The body, as its multipart parts or as one part."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    is_form = kind.lower() == b"multipart/form-data"
    total_bytes = (total_bytes or part_bytes + IN_MEMORY_BYTES) if is_form else part_bytes
    if int(request.headers.get("content-length", 0)) > total_bytes:
        raise too_large("The upload", total_bytes)
    spooled: Spooled = request.app.state.spooled
    received = 0
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        upload = Upload(file, part_bytes)
        try:
            form = Multipart(upload, options.get(b"boundary") or b"-") if is_form else None
            if not form:
                upload.begin()
            async for chunk in _chunks(request):
                received += len(chunk)
                spooled.size += len(chunk)
                if received > total_bytes:
                    raise too_large("The upload", total_bytes)
                if spooled.size > limits.SPOOLED_BYTES:
                    raise BusyError("The server is receiving too much at once. Try again shortly.")
                if spooled.size > ALL_IN_MEMORY_BYTES:
                    file.rollover()
                (form.parser if form else upload).write(chunk)
            if form and not form.ended:
                raise FormParserError("it ends before its last boundary")
            yield upload
        except FormParserError as error:
            raise FirstsightError(f"The multipart body cannot be read: {error}") from error
        finally:
            spooled.size -= received


async def read_body(request: Request, most_bytes: int) -> bytes:
    async with receive(request, most_bytes) as upload:
        return upload.named("file")[0].read()


def bounded_json(content: bytes) -> bytes:
    """A parsed value takes up to a hundred times its size, so they are counted first, by what comes before each."""
    if sum(map(content.count, b",[{")) > limits.JSON_VALUES:
        raise TooLargeError(f"The JSON has over {limits.JSON_VALUES:,} values. Send less at a time.")
    return content


async def while_connected(request: Request, work: Awaitable[R]) -> R:
    """Cancel `work` if the client goes. The body must have been read."""
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        gone.cancel()


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    stream = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), IDLE_SECONDS):
            yield chunk
    except TimeoutError as error:
        raise FirstsightError(f"The upload stalled for {IDLE_SECONDS} seconds.") from error


def too_large(what: str, most_bytes: int) -> TooLargeError:
    return TooLargeError(f"{what} is over {most_bytes // limits.MEGABYTE} MB. Send less at a time, or a smaller copy.")


def too_many_images() -> TooLargeError:
    return TooLargeError(f"A request can hold {limits.IMAGES_PER_REQUEST} images at most. Send the rest in another.")
