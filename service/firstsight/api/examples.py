"""Routes for example photos."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from firstsight import limits
from firstsight.api.context import FILES, InCollection, Loaded, Page, Scoped, form, request_body
from firstsight.api.uploads import Upload, receive, while_connected
from firstsight.classes import Description, Name, Text
from firstsight.errors import BadClassError
from firstsight.replies import AddedExamples, ExamplePage, ExampleSummary, Revision

router = APIRouter(prefix="/v1/examples", tags=["examples"])

ExampleId = Annotated[Text, Path()]


class AddQuery(InCollection):
    name: Name | None = Field(None, alias="class", description="In place of the form's `class`.")


class ListQuery(Page):
    name: Name | None = Field(None, alias="class", description="Only this class's examples.")


@router.post("", openapi_extra=request_body(multipart=form(**{"class": {"type": "string"}, "image": FILES})))
async def add_examples(request: Request, service: Loaded, query: Annotated[AddQuery, Query()]) -> AddedExamples:
    """Add photos of a class, all or none, and create the class if need be. A photo it has already is not doubled."""
    service.workers.check_room()
    async with receive(request, limits.IMAGE_BYTES, limits.UPLOAD_BYTES) as upload:
        name, images = _class_name(upload, query.name), upload.images("class")
        work = service.workers.map(lambda part: service.catalog.prepare_example(part.open(), part.label), images)
        examples = await while_connected(request, work)
    revision, ids = await run_in_threadpool(service.catalog.add_examples, query.collection, name, examples)
    return AddedExamples(revision=revision, ids=ids)


@router.get("")
def list_examples(service: Loaded, query: Annotated[ListQuery, Query()]) -> ExamplePage:
    with service.registry.read(query.collection) as reader:
        if query.name:
            stored = reader.get(query.name)
            total = len(stored.examples)
            page = [(id_, stored.description.name) for id_ in stored.examples][query.offset :][: query.limit]
        else:
            total, page = reader.count_examples(), reader.example_page(query.offset, query.limit)
        examples = [ExampleSummary(id=id_, class_name=name) for id_, name in page]
        return ExamplePage(revision=reader.head().revision, total=total, examples=examples)


@router.get("/{id}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def get_example(id: ExampleId, service: Loaded, query: Scoped) -> Response:
    """The photo as it is stored: a small JPEG without metadata."""
    with service.registry.read(query.collection) as reader:
        return Response(reader.photo(id), media_type="image/jpeg")


@router.delete("/{id}")
def delete_example(id: ExampleId, service: Loaded, query: Scoped) -> Revision:
    return Revision(revision=service.catalog.remove_example(query.collection, id))


def _class_name(upload: Upload, from_query: str | None) -> str:
    fields = [part for part in upload.parts if part.field == "class"]
    if len(fields) + bool(from_query) != 1:
        raise BadClassError("Name one class, in the form's field `class`.")
    try:
        return from_query or Description(name=fields[0].read().decode()).name
    except UnicodeDecodeError as error:
        raise BadClassError("The class's name is not in UTF-8.") from error
