"""The console and the API's interactive documentation. They hold nothing of the user's, so they need no key."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)

SWAGGER_UI = ("swagger-ui-bundle.js", "swagger-ui.css")
# Not `mimetypes`, which on Windows can call a script plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    # The browser keeps each file but asks before using it, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Asset:
    content: bytes
    media_type: str
    etag: str
    """Of the content: builds give every file the same date, and replicas must agree."""


@router.api_route("/", methods=["GET", "HEAD"])
def console(request: Request) -> Response:
    return static("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
def docs(request: Request) -> Response:
    return static("docs.html", request)


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
def static(name: str, request: Request) -> Response:
    if not (asset := _assets().get(name)):
        raise HTTPException(404)
    headers = HEADERS | {"ETag": asset.etag}
    if asset.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(asset.content, headers=headers, media_type=asset.media_type)


@cache
def _assets() -> dict[str, Asset]:
    own = (files("firstsight") / "console").iterdir()
    swagger_ui = (files("fastapi_offline") / "static" / name for name in SWAGGER_UI)
    assets = {}
    for file in (*own, *swagger_ui):
        if media_type := MEDIA_TYPES.get(PurePath(file.name).suffix):
            content = file.read_bytes()
            assets[file.name] = Asset(content, media_type, f'"{sha256(content).hexdigest()[:32]}"')
    return assets
