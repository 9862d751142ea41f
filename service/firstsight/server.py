"""Running the service as a process."""

import ctypes
import logging
import socket
from contextlib import suppress
from types import FrameType

import uvicorn
from threadpoolctl import threadpool_limits

from firstsight.api.app import create_app
from firstsight.api.protocol import Protocol
from firstsight.engine import Engine
from firstsight.errors import UnavailableError
from firstsight.logs import configure_logging
from firstsight.registry.store import Registry
from firstsight.service import Service
from firstsight.settings import Settings

# Longer than proxies keep an idle connection (nginx 60 s, Google's balancer 600 s), so they never reuse a closed one.
KEEP_ALIVE_SECONDS = 620
SHUTDOWN_SECONDS = 60

log = logging.getLogger(__name__)


class DrainingServer(uvicorn.Server):
    """On a signal it fails its readiness probe, serves on for `drain_seconds`, and then finishes what it accepted."""

    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            http=Protocol,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=service.settings.drain_seconds,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second signal ends the waiting. Unlike uvicorn's own, this leaves the exit status at 0."""
        self.force_exit = self.should_exit
        self.should_exit = self._service.draining = True


def serve(settings: Settings) -> None:
    configure_logging(settings.log_format)
    # There is a worker for each core already. BLAS threads would only spin beside them.
    threadpool_limits(1)
    with _bind(settings) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        int8, openvino = settings.precision == "auto", settings.runtime == "auto"
        engine = Engine(settings.bundle, settings.device, int8, settings.workers, openvino)
        _return_freed_memory()
        registry = Registry(settings.database)
        try:
            service = Service(settings, engine, registry)
            how = f"{engine.precision} in {engine.runtime}, {engine.workers} workers"
            log.info(
                "Serving %s (%s) with the registry %s at %s",
                settings.bundle,
                how,
                registry.database.label,
                settings.url,
            )
            DrainingServer(service).run([listener])
        finally:
            registry.close()


def _return_freed_memory() -> None:
    """Loading a bundle frees hundreds of megabytes, which glibc would otherwise keep."""
    with suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def _bind(settings: Settings) -> socket.socket:
    """Take the port before the slow loading, but refuse connections until then, so that a proxy tries elsewhere."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise UnavailableError(f"Cannot listen at {settings.url}: {error.strerror}. Choose another --port.") from error
    return listener
