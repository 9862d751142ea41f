"""Running the service as a process."""

import ctypes
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from threadpoolctl import threadpool_limits

from firstsight.engine import Engine
from firstsight.errors import UnavailableError
from firstsight.logs import configure_logging
from firstsight.settings import Settings

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    configure_logging(settings.log_format)
    # There is a worker for each core already. BLAS threads would only spin beside them.
    threadpool_limits(1)
    with _bind(settings) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        int8, openvino = settings.precision == "auto", settings.runtime == "auto"
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(Engine, settings.bundle, settings.device, int8, settings.workers, openvino)
            # These take half a second to import, which the bundle can load beside.
            from firstsight.api.draining import DrainingServer
            from firstsight.registry.store import Registry
            from firstsight.service import Service
        engine = loading.result()
        _return_freed_memory()
        with closing(Registry(settings.database)) as registry:
            how = f"{engine.precision} in {engine.runtime}, {engine.workers} workers"
            where = f"with the registry {registry.database.label} at {settings.url}"
            log.info("Serving %s (%s) %s", settings.bundle, how, where)
            DrainingServer(Service(settings, engine, registry)).run([listener])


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
