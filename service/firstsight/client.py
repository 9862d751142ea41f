"""A typed client for the HTTP API."""

import os
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from firstsight import LOCAL_URL
from firstsight.answers import Among, Answer, Failure
from firstsight.arguments import (
    Classes,
    Described,
    Photo,
    as_description,
    named_content,
    printable,
    several,
    table_or_classes,
)
from firstsight.errors import BadImageError, FirstsightError, UnavailableError
from firstsight.registry.records import DEFAULT_COLLECTION
from firstsight.replies import (
    AddedExamples,
    ClassDetails,
    Classification,
    ClassPage,
    Collection,
    Collections,
    Embedding,
    Embeddings,
    ExamplePage,
    Info,
    Registration,
    Revision,
)

M = TypeVar("M", bound=BaseModel)


class ServerError(FirstsightError):
    """The server's refusal, with its `status`, `code` and `request_id`."""

    def __init__(self, response: httpx.Response) -> None:
        try:
            body = dict(response.json())
        except (ValueError, TypeError):  # A proxy's own page.
            body = {}
        super().__init__(
            body.get("error") or f"{response.url.path} gave {response.status_code} {response.reason_phrase}"
        )
        self.status, self.code = response.status_code, body.get("code", "http")
        self.request_id: str | None = body.get("request_id")


class Client:
    """Threads may share one. A busy (429) or starting (503) server is tried again for `patience` seconds."""

    def __init__(
        self,
        url: str = LOCAL_URL,
        key: str | None = None,
        collection: str = DEFAULT_COLLECTION,
        patience: float = 60.0,
        timeout: float | None = 3600.0,
    ) -> None:
        """`key` defaults to FIRSTSIGHT_ADMIN_KEY or FIRSTSIGHT_API_KEY. `timeout` has to cover large imports."""
        key = key or os.environ.get("FIRSTSIGHT_ADMIN_KEY") or os.environ.get("FIRSTSIGHT_API_KEY")
        self.collection, self._patience = collection, patience
        self._http = httpx.Client(
            base_url=url if "://" in url else f"http://{url}",
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=httpx.Timeout(timeout, connect=10),
        )

    def in_collection(self, collection: str) -> Self:
        """A client for another collection, on the same connections."""
        other = copy(self)
        other.collection = collection
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def classify(self, photo: Photo, **options: Any) -> Answer:
        """One photo's answer. It takes the options of `classify_many`."""
        [result] = self.classify_many([photo], **options).results
        if isinstance(result, Failure):
            raise BadImageError(result.error)
        return result

    def classify_many(
        self,
        photos: Sequence[Photo],
        *,
        top_k: int = 5,
        among: Among = "all",
        labels: Sequence[str] = (),
        unknown: bool = True,
        min_score: float | None = None,
        explain: bool = False,
    ) -> Classification:
        query = {"top_k": top_k, "among": among, "labels": several(labels), "unknown": unknown, "explain": explain}
        return self._call(
            Classification, "POST", "/v1/classify", {**query, "min_score": min_score}, files=_files(photos)
        )

    def embed(self, photo: Photo) -> list[float]:
        [result] = self._call(Embeddings, "POST", "/v1/embed", files=_files([photo])).results
        assert isinstance(result, Embedding)
        return result.embedding

    def register(
        self,
        classes: Classes,
        *,
        dry_run: bool = False,
        sync: bool = False,
        discard_examples: bool = False,
        force: bool = False,
    ) -> Registration:
        """Create or merge classes, given as a list or as the path of a table."""
        query = {"dry_run": dry_run, "sync": sync, "discard_examples": discard_examples, "force": force}
        if isinstance(given := table_or_classes(classes), Path):
            return self._call(Registration, "POST", "/v1/classes", query, files={"file": _table(given)})
        body = [description.model_dump(exclude_unset=True) for description in given]
        return self._call(Registration, "POST", "/v1/classes", query, json=body)

    def class_page(self, search: str = "", offset: int = 0, limit: int = 1000) -> ClassPage:
        return self._call(ClassPage, "GET", "/v1/classes", {"search": search, "offset": offset, "limit": limit})

    def classes(self, search: str = "") -> list[ClassDetails]:
        """All of them, as they were at one revision."""
        first = page = self.class_page(search)
        classes = list(page.classes)
        while len(classes) < first.total:
            page = self.class_page(search, len(classes))
            if page.revision != first.revision:
                first, classes = self.class_page(search, limit=1), []
            else:
                classes += page.classes
        return classes

    def get_class(self, name: str) -> ClassDetails:
        return self._call(ClassDetails, "GET", _path("classes", name))

    def replace_class(self, name: str, description: Described) -> ClassDetails:
        return self._call(ClassDetails, "PUT", _path("classes", name), json=as_description(description).model_dump())

    def delete_class(self, name: str) -> Revision:
        return self._call(Revision, "DELETE", _path("classes", name))

    def add_examples(self, name: str, photos: Sequence[Photo]) -> AddedExamples:
        return self._call(AddedExamples, "POST", "/v1/examples", data={"class": name}, files=_files(photos))

    def example_ids(self, name: str) -> Iterator[str]:
        offset = 0
        while examples := self._call(ExamplePage, "GET", "/v1/examples", {"class": name, "offset": offset}).examples:
            yield from (example.id for example in examples)
            offset += len(examples)

    def example_photo(self, example_id: str) -> bytes:
        return self._send("GET", _path("examples", example_id), {}).content

    def delete_example(self, example_id: str) -> Revision:
        return self._call(Revision, "DELETE", _path("examples", example_id))

    def collections(self) -> list[Collection]:
        return self._call(Collections, "GET", "/v1/collections").collections

    def set_thresholds(self, min_score: float | None = None, min_familiarity: float | None = None) -> Collection:
        body = _stated({"min_score": min_score, "min_familiarity": min_familiarity})
        return self._call(Collection, "PUT", _path("collections", self.collection), json=body)

    def delete_collection(self) -> None:
        self._send("DELETE", _path("collections", self.collection), {})

    def info(self) -> Info:
        return self._call(Info, "GET", "/v1/info")

    def _call(self, reply: type[M], method: str, path: str, query: Mapping[str, Any] | None = None, **body: Any) -> M:
        return reply.model_validate_json(self._send(method, path, query or {}, **body).content)

    def _send(self, method: str, path: str, query: Mapping[str, Any], **body: Any) -> httpx.Response:
        give_up = time.monotonic() + self._patience
        while True:
            try:
                response = self._http.request(
                    method, path, params=_stated({"collection": self.collection, **query}), **body
                )
            except httpx.TransportError as error:
                where = self._http.base_url.copy_with(userinfo=b"")
                raise UnavailableError(
                    f"No answer from {where} ({error}). Is `firstsight serve` running there?"
                ) from error
            if response.is_success:
                return response
            # Clients that were refused together should not come back together.
            pause = _retry_after(response) * random.uniform(1, 1.5)
            if response.status_code not in (429, 503) or time.monotonic() + pause > give_up:
                raise ServerError(response)
            time.sleep(pause)


def _retry_after(response: httpx.Response) -> int:
    header = response.headers.get("retry-after", "")
    return int(header) if header.isdecimal() else 1


def _files(photos: Sequence[Photo]) -> list[tuple[str, tuple[str, bytes]]]:
    return [("image", named_content(photo)) for photo in several(photos)]


def _table(path: Path) -> tuple[str, bytes]:
    return printable(path.name), path.read_bytes()


def _path(kind: str, name: str) -> str:
    return f"/v1/{kind}/{quote(name, safe='')}"


def _stated(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
