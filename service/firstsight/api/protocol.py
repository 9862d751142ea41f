"""uvicorn's HTTP parser, with a bound on headers and with errors in the API's form."""

from uuid import uuid4

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from firstsight import limits
from firstsight.errors import FirstsightError
from firstsight.replies import Error

REFUSAL = (
    f"The request is not valid HTTP, or its URL is over {limits.URL_BYTES:,} bytes, "
    f"or its headers are over {limits.HEADER_BYTES:,} bytes."
)
HEAD = b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: %d\r\n\r\n"


class Protocol(HttpToolsProtocol):
    _held = 0
    """Bytes of headers or trailers, which the parser would keep however long they went on."""

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > limits.HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(REFUSAL)

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        body = Error(error=REFUSAL, code=FirstsightError.code, request_id=uuid4().hex).model_dump_json().encode()
        self.transport.write(HEAD % len(body) + body)
        self.transport.close()
