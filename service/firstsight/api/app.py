"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException

from firstsight.api import classes, classify, collections, console, examples, status
from firstsight.api.access import GUARDED
from firstsight.api.context import ERRORS
from firstsight.api.gateway import Gateway, error_response
from firstsight.api.uploads import Spooled
from firstsight.classes import Description
from firstsight.service import Service

# A usual registry loads within this, so the port opens on a ready server. A larger one loads behind its probes.
LOADING_GRACE_SECONDS = 15


class App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With what FastAPI cannot see: the key, and the bodies that routes stream and parse themselves."""
        document = super().openapi()
        bodies = [(model, "validation") for model in (Description, classify.HubRequest)]
        schemas = models_json_schema(bodies, ref_template="#/components/schemas/{model}")[1]["$defs"]  # type: ignore[arg-type]
        document["components"]["schemas"] |= schemas
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"key": []}, {}] if path.startswith(GUARDED) else []
        return document


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        await asyncio.to_thread(service.loaded.wait, LOADING_GRACE_SECONDS)
        yield
        service.stop()

    app = App(
        title="firstsight",
        summary="Zero-shot image classification with classes that change live.",
        version=status.VERSION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), _handle),
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service, app.state.spooled, app.state.large_import = service, Spooled(), asyncio.Lock()
    app.add_middleware(Gateway, service=service)
    for module in (classify, classes, examples, collections, status):
        app.include_router(module.router, responses=ERRORS)
    app.include_router(console.router)
    return app


async def _handle(_: Request, error: Exception) -> Response:
    return error_response(error)
