"""Real firstsight processes."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from tempfile import NamedTemporaryFile

import httpx

FIRSTSIGHT = (sys.executable, "-m", "firstsight")
START_SECONDS = 180


def environment(**variables):
    """The caller's own settings must not reach the process."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("FIRSTSIGHT_")}
    cache = {"FIRSTSIGHT_CACHE": os.environ["FIRSTSIGHT_CACHE"]} if "FIRSTSIGHT_CACHE" in os.environ else {}
    return own | cache | variables


def firstsight(*arguments, check=True, **variables):
    """Run a command to its end."""
    command = [*FIRSTSIGHT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(**variables), timeout=1800)
    assert not check or done.returncode == 0, done.stderr
    return done


class Server:
    """`firstsight serve`, on a free port unless the options name one. `http` is a client for it."""

    def __init__(self, bundle, database, *options, program=FIRSTSIGHT, **variables):
        self._log = NamedTemporaryFile("w+")  # noqa: SIM115
        command = [*program, "serve", "--bundle", bundle, "--database", database, "--port", "0", *options]
        self.process = subprocess.Popen(list(map(str, command)), stderr=self._log, env=environment(**variables))
        self.url = self.http = None

    @property
    def log(self):
        with open(self._log.name) as file:  # noqa: PTH123
            return file.read()

    def wait_until_ready(self):
        give_up = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < give_up:
            if not self.http and (address := re.search(r"Serving .* at (http://[\w.:]+)", self.log)):
                self.url = address[1]
                self.http = httpx.Client(base_url=self.url, timeout=300)
            with suppress(httpx.TransportError):
                if self.http and self.http.get("/readyz").is_success:
                    return self
            time.sleep(0.03)
        raise AssertionError(f"The server did not get ready:\n{self.log}")

    def close(self):
        self.process.kill()
        self.process.wait()
        self._log.close()
        if self.http:
            self.http.close()


@contextmanager
def serving(bundle, database, *options, **keywords):
    server = Server(bundle, database, *options, **keywords)
    try:
        yield server.wait_until_ready()
    finally:
        server.close()
