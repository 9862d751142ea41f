"""Routes for collections."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from firstsight import limits
from firstsight.api.context import Loaded, request_body
from firstsight.api.uploads import read_body
from firstsight.classes import Name, name_key
from firstsight.registry.records import DEFAULT_COLLECTION, Thresholds
from firstsight.replies import Collection, Collections
from firstsight.service import Service

router = APIRouter(prefix="/v1/collections", tags=["collections"])

CollectionName = Annotated[Name, Path()]


@router.get("")
def list_collections(service: Loaded) -> Collections:
    """The default collection is always among them."""
    collections = [
        Collection(name=each.name, revision=each.revision, classes=each.classes, **dict(each.thresholds))
        for each in service.registry.collections()
    ]
    if all(name_key(collection.name) != DEFAULT_COLLECTION for collection in collections):
        collections.insert(0, Collection(name=DEFAULT_COLLECTION, revision=0, classes=0))
    return Collections(collections=collections)


@router.put("/{name:path}", openapi_extra=request_body(json=Thresholds.model_json_schema()))
async def put_collection(name: CollectionName, request: Request, service: Loaded) -> Collection:
    """Create a collection, or set when it answers "unknown". An omitted threshold stays."""
    given = Thresholds.model_validate_json(await read_body(request, limits.CLASS_BYTES) or "{}")
    return await run_in_threadpool(_configure, service, name, given)


@router.delete("/{name:path}", status_code=204, response_class=Response)
def delete_collection(name: CollectionName, service: Loaded) -> None:
    """Delete a collection with its classes and examples. The default one is emptied."""
    service.registry.drop(name)
    service.live.catch_up(name)


def _configure(service: Service, name: str, given: Thresholds) -> Collection:
    with service.registry.write(name) as writer:
        thresholds = writer.head().thresholds.model_copy(update=given.model_dump(exclude_unset=True))
        writer.set_thresholds(thresholds)
        collection = Collection(name=name, revision=writer.revision, classes=writer.count(), **dict(thresholds))
    service.live.catch_up(name)
    return collection
