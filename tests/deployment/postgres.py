"""A real PostgreSQL server of the tests' own."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.deployment.programs import eventually, find, free_port, start_unprivileged, unprivileged_folder

PASSWORD = "correct-horse-battery"


class Postgres:
    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        (folder / "password").write_text(PASSWORD)
        options = ["-D", "data", "-U", "firstsight", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        initdb = start_unprivileged([find("initdb", "postgresql"), *options, "-E", "UTF8", "--no-locale"], folder)
        assert initdb.wait() == 0, (folder / "output").read_text()
        self._start()

    def url(self, name):
        return f"postgresql://firstsight:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def replace(self, url):
        """Put an empty database in the place of this one."""
        name = url.rpartition("/")[2]
        self._execute(f"DROP DATABASE {name} WITH (FORCE)", f"CREATE DATABASE {name}")

    def run(self, program, *arguments):
        subprocess.run([find(program, "postgresql"), *map(str, arguments)], check=True)

    def crash(self):
        """An immediate shutdown, with no checkpoint: the next start has to recover from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self._start()

    @contextmanager
    def frozen(self):
        """Connections stay open and the kernel accepts new ones, but nothing answers."""
        pid = self._process.pid
        os.kill(pid, signal.SIGSTOP)
        children = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
        _signal(children, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal([*children, pid], signal.SIGCONT)

    def _execute(self, *statements):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def _start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self._process = start_unprivileged([find("postgres", "postgresql"), *options], self._folder)
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "output").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True


@contextmanager
def running_postgres():
    with unprivileged_folder() as folder:
        server = Postgres(folder)
        try:
            yield server
        finally:
            server.crash()


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
