"""What routes share: the service, the `collection` parameter, and the documented errors."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from firstsight.classes import Name
from firstsight.errors import UnavailableError
from firstsight.registry.records import DEFAULT_COLLECTION
from firstsight.replies import Error
from firstsight.service import Service

ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request cannot be served as it is. The message says what to do."},
    503: {"model": Error, "description": "The server is starting, or its database is down."},
}


class InCollection(BaseModel):
    # A misspelt parameter must not send a write to the default collection.
    model_config = ConfigDict(extra="forbid")

    collection: Name = Field(DEFAULT_COLLECTION, description="An independent set of classes, made on first write.")


class Page(InCollection):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(1000, ge=1, le=10_000)


async def any_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def loaded_service(request: Request) -> Service:
    service = await any_service(request)
    if not service.loaded.is_set():
        raise UnavailableError("The server is still loading its classes. Try again shortly.")
    return service


AnyService = Annotated[Service, Depends(any_service)]
Loaded = Annotated[Service, Depends(loaded_service)]
Scoped = Annotated[InCollection, Query()]


def request_body(**schemas: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI for a body that a route streams itself. The keys are `json`, `multipart` and `raw`."""
    types = {"json": "application/json", "multipart": "multipart/form-data", "raw": "application/octet-stream"}
    return {"requestBody": {"required": True, "content": {types[kind]: {"schema": s} for kind, s in schemas.items()}}}


def form(**fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


FILE = {"type": "string", "format": "binary"}
FILES: dict[str, Any] = {"type": "array", "items": FILE, "minItems": 1}
DESCRIPTION = {"$ref": "#/components/schemas/Description"}
