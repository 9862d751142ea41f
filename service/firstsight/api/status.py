"""Routes that describe the server: its bundle, its health and its metrics."""

from importlib.metadata import version

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from firstsight import limits
from firstsight.api.context import AnyService, Loaded
from firstsight.errors import UnavailableError
from firstsight.replies import AttributeList, Health, Info

router = APIRouter(tags=["status"])

VERSION = version("firstsight")


@router.get("/v1/info")
async def info(service: AnyService) -> Info:
    engine, manifest = service.engine, service.engine.manifest
    return Info(
        version=VERSION,
        fingerprint=manifest.fingerprint,
        backbone=manifest.backbone,
        text=manifest.text,
        method=manifest.method,
        use=manifest.use,
        seen_classes=len(manifest.seen),
        precision=engine.precision,
        runtime=engine.runtime,
        device=engine.device,
        workers=engine.workers,
        limits={name.lower(): value for name, value in vars(limits).items() if name.isupper() and name != "MEGABYTE"},
    )


@router.get("/v1/attributes")
async def attributes(service: AnyService) -> AttributeList:
    """The attributes that the bundle was trained on. With none, any attribute is accepted and becomes a phrase."""
    return AttributeList(attributes=service.engine.manifest.attributes)


@router.get("/livez", response_model_exclude_none=True)
async def livez(service: AnyService) -> Health:
    """Fails when only a restart would help."""
    if ailment := service.ailment():
        raise UnavailableError(ailment)
    return Health(status="ok")


@router.get("/readyz")
async def readyz(service: Loaded) -> Health:
    """Fails while starting, stuck or draining. It passes without the database, since classifying goes on."""
    if ailment := service.ailment() or (service.draining and "The server is shutting down."):
        raise UnavailableError(ailment)
    return Health(status="ok" if service.live.reachable else "degraded", database=service.live.reachable)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: AnyService) -> Response:
    metrics = service.metrics
    metrics.load.set(service.workers.load)
    metrics.database_up.set(service.live.reachable)
    metrics.revision.clear()
    for collection, revision in service.live.revisions().items():
        metrics.revision.labels(collection).set(revision)
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)
