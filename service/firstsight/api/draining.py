"""The HTTP server, and how it stops."""

from types import FrameType

import uvicorn

from firstsight.api.app import create_app
from firstsight.api.protocol import Protocol
from firstsight.service import Service

# Longer than proxies keep an idle connection (nginx 60 s, Google's balancer 600 s), so they never reuse a closed one.
KEEP_ALIVE_SECONDS = 620
SHUTDOWN_SECONDS = 60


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
