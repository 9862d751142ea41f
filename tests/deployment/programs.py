"""What the tests need in order to run other programs: their paths, ports, an unprivileged user, and patience."""

import os
import random
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

PATIENCE = 120
# PostgreSQL refuses root.
UNPRIVILEGED = {"user": "nobody", "extra_groups": []} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}


def find(program, package):
    """Without the program the test is skipped, except in CI."""
    debian = ["/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if path := shutil.which(program, path=os.pathsep.join([*debian, os.environ["PATH"]])):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{program} is not installed (Debian's package {package})")


def free_port():
    """Below the ports that connections are given, so that it stays free while its server restarts."""
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("", port := random.SystemRandom().randrange(15_000, 32_000)))
            return port


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def unprivileged_folder():
    """pytest's own folders are closed to other users."""
    with TemporaryDirectory(prefix="firstsight-") as folder:
        if UNPRIVILEGED:
            shutil.chown(folder, UNPRIVILEGED["user"])
        yield Path(folder)


def start_unprivileged(command, folder):
    with (folder / "output").open("a") as output:
        return subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output, **UNPRIVILEGED)


def eventually(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, f"still not so after {PATIENCE} seconds"
        time.sleep(0.03)
    return result
