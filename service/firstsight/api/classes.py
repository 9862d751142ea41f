"""Routes for classes."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from firstsight import limits
from firstsight.api.class_bodies import parse_json, read_classes, to_description
from firstsight.api.context import DESCRIPTION, FILE, InCollection, Loaded, Page, Scoped, form, request_body
from firstsight.api.uploads import Part, read_body, receive
from firstsight.catalog import Import, Plan
from firstsight.classes import Name, Text
from firstsight.engine import Engine
from firstsight.errors import InvalidError
from firstsight.registry.records import StoredClass
from firstsight.replies import ClassDetails, ClassPage, ClassSummary, Lookalike, Registration, Revision
from firstsight.scoring.lookalikes import lookalikes
from firstsight.service import Service

router = APIRouter(prefix="/v1/classes", tags=["classes"])

ClassName = Annotated[Name, Path()]
IfMatch = Annotated[str | None, Header(description="The ETag that the class was read with.")]
LARGE_IMPORT_BYTES = 100_000
# Each is compared with the whole collection.
CHECKED_FOR_LOOKALIKES = 2000


class RegisterQuery(InCollection):
    dry_run: bool = Field(False, description="Only say what would be added, changed and removed.")
    sync: bool = Field(False, description="Remove the classes that are not listed, unless they have examples.")
    discard_examples: bool = Field(False, description="Let `sync` remove classes that have examples too.")
    force: bool = Field(False, description="Store classes that this bundle cannot use, as a restore must.")


class SearchQuery(Page):
    search: Text = Field("", description="Only classes whose name contains this.")


@router.post(
    "",
    openapi_extra=request_body(
        json={"anyOf": [DESCRIPTION, {"type": "array", "items": DESCRIPTION, "minItems": 1}]}, multipart=form(file=FILE)
    ),
)
async def register_classes(request: Request, service: Loaded, query: Annotated[RegisterQuery, Query()]) -> Registration:
    """Create classes or merge into them by name, all or none. An omitted field stays and null clears."""
    async with receive(request, limits.TABLE_BYTES) as upload:
        part, *others = upload.named("file")
        if others:
            raise InvalidError("Send one table at a time.")
        # A parsed table is many times its size, so large ones take turns.
        turn: AbstractAsyncContextManager[Any] = nullcontext()
        if part.size > LARGE_IMPORT_BYTES:
            turn = request.app.state.large_import
        async with turn:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await run_in_threadpool(_register, service, query, part, request.headers.get("content-type", ""))


@router.get("")
def list_classes(service: Loaded, query: Annotated[SearchQuery, Query()]) -> ClassPage:
    """Classes in order of name."""
    with service.registry.read(query.collection) as reader:
        head, total = reader.head(), reader.count(query.search)
        page = reader.page(query.search, query.offset, query.limit)
    return ClassPage(
        revision=head.revision,
        stamp=head.stamp,
        total=total,
        classes=[_details(service.engine, stored) for stored in page],
    )


@router.get("/{name:path}")
def get_class(name: ClassName, response: Response, service: Loaded, query: Scoped) -> ClassDetails:
    with service.registry.read(query.collection) as reader:
        stored = reader.get(name)
    response.headers["ETag"] = stored.etag
    return _details(service.engine, stored)


@router.put("/{name:path}", openapi_extra=request_body(json=DESCRIPTION))
async def replace_class(
    name: ClassName, request: Request, response: Response, service: Loaded, query: Scoped, if_match: IfMatch = None
) -> ClassDetails:
    """Replace the whole description. Another `name` renames the class. Its examples stay."""
    given = parse_json(await read_body(request, limits.CLASS_BYTES))
    description = to_description({"name": name, **given} if isinstance(given, dict) else given, "The class")
    stored = await run_in_threadpool(service.catalog.replace, query.collection, name, description, if_match)
    response.headers["ETag"] = stored.etag
    return _details(service.engine, stored)


@router.delete("/{name:path}")
def delete_class(name: ClassName, service: Loaded, query: Scoped, if_match: IfMatch = None) -> Revision:
    """Delete a class and its examples."""
    return Revision(revision=service.catalog.remove(query.collection, name, if_match))


def _register(service: Service, query: RegisterQuery, part: Part, content_type: str) -> Registration:
    engine = service.engine
    table = read_classes(part, content_type, engine.manifest)
    wanted = Import(table, query.sync, query.discard_examples, query.force)
    plan = (service.catalog.preview if query.dry_run else service.catalog.register)(query.collection, wanted)
    written = [] if query.dry_run else [description.key for description in plan.redescribed[:CHECKED_FOR_LOOKALIKES]]
    alike = lookalikes(service.live.catch_up(query.collection).scorer, written) if written else ()
    return Registration(
        revision=plan.revision,
        classes=[
            ClassSummary(
                name=each.name, seen=engine.is_seen(each.name), examples=count, problem=engine.problem(each, count > 0)
            )
            for each, count in plan.listed
        ],
        added=[description.name for description in plan.added],
        changed=[description.name for _, description in plan.changed],
        removed=[stored.description.name for stored in plan.removed],
        kept=[stored.description.name for stored in plan.kept],
        columns=table.columns,
        similar=[Lookalike(name=a.description.name, like=b.description.name, similarity=how) for a, b, how in alike],
        warnings=_warnings(engine, plan),
    )


def _details(engine: Engine, stored: StoredClass) -> ClassDetails:
    return ClassDetails.model_construct(
        **dict(stored.description),
        seen=engine.is_seen(stored.description.name),
        examples=len(stored.examples),
        problem=engine.problem(stored.description, bool(stored.examples)),
        revision=stored.revision,
    )


def _warnings(engine: Engine, plan: Plan) -> list[str]:
    ignored = {kind for description in plan.redescribed for kind in engine.ignored(description)}
    warnings = [f"This bundle does not use `{kind}`. It is stored, but changes no score." for kind in sorted(ignored)]
    if any(engine.is_seen(new.name) and new.attributes != old.description.attributes for old, new in plan.changed):
        warnings.append("A seen class is scored by its training photos, so its new attributes may change no score.")
    if len(plan.redescribed) > CHECKED_FOR_LOOKALIKES:
        warnings.append(f"Only the first {CHECKED_FOR_LOOKALIKES:,} new or changed classes are checked for lookalikes.")
    if plan.kept:
        warnings.append(f"Unlisted classes that have examples are kept ({len(plan.kept)}) unless you discard those.")
    return warnings
