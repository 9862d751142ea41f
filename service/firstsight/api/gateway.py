"""What happens around every request: its id, the access check, errors as JSON, the log line and the metrics."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from uuid import uuid4

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from firstsight.api.access import check_access
from firstsight.errors import FirstsightError, InvalidError, summarize
from firstsight.logs import request_id
from firstsight.service import Service

CLIENT_GONE = 499
LINGER_SECONDS = 10
QUIET_ROUTES = ("/livez", "/readyz", "/metrics")
METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")
ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        id_ = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else uuid4().hex
        request_id.set(id_)
        unread = True

        async def watched() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({"X-Request-ID": id_, "X-Content-Type-Options": "nosniff"})
            elif status >= 400 and unread and not message.get("more_body"):
                # Closing a connection with its upload unread resets it, and many clients then never see the refusal.
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(LINGER_SECONDS):
                        while unread:
                            await watched()
                message = {"type": "http.response.body"}
            await send(message)

        try:
            check_access(self._service.settings, scope["method"], scope["path"], headers)
            await self._app(scope, watched, stamped)
        except ClientDisconnect:
            status = CLIENT_GONE
        except Exception as error:
            if status:
                raise
            await error_response(error)(scope, receive, stamped)
        finally:
            self._record(scope, status, time.perf_counter() - started)
        return None

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern, not its path: neither users' names nor strangers' guesses become labels."""
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        self._service.metrics.requests.labels(method, route, status).inc()
        self._service.metrics.request_seconds.labels(route).observe(seconds)
        if route not in QUIET_ROUTES or status != 200:
            path = scope["raw_path"].decode("ascii", "replace")
            fields = {"method": method, "path": path, "status": status, "ms": round(1000 * seconds, 1)}
            log.info("%(method)s %(path)s %(status)d %(ms)g ms", fields, extra={"fields": fields})


def error_response(error: Exception) -> JSONResponse:
    """The one place where errors become HTTP."""
    headers = {}
    if isinstance(error, RequestValidationError | ValidationError):
        error = InvalidError(summarize(error.errors()))
    if isinstance(error, FirstsightError):
        status, code, message = error.status, error.code, str(error)
    elif isinstance(error, HTTPException):
        status, code, message = error.status_code, error.detail.lower().replace(" ", "_"), f"{error.detail}. See /docs."
        headers = dict(error.headers or {})
    else:
        log.error("A request failed", exc_info=error)
        status, code, message = 500, "internal", "The server failed. Its log has the cause, under this request's id."
    body = {"error": message.encode(errors="replace").decode(), "code": code, "request_id": request_id.get()}
    return JSONResponse(body, status, headers | ADVICE.get(status, {}))
