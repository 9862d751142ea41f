"""The shape of docker-compose.yml without containers: nginx, replicas that share a port, and a name for them all."""

import socket
import struct
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer
from threading import Thread

from tests.deployment.programs import (
    eventually,
    find,
    free_port,
    is_listening,
    start_unprivileged,
    unprivileged_folder,
)
from tests.processes import Server

SHIPPED = Path(__file__).parents[2] / "docker" / "nginx.conf"


class Cluster:
    """`replicas` has each replica by its address. As with Docker, the name `replica` gives all of those addresses."""

    def __init__(self, stack, database, options, variables):
        self.database, self.replicas = database, {}
        self._stack, self._options, self._variables = stack, options, variables
        self._port, self._numbers = free_port(), count(2)
        dns_port = stack.enter_context(_name_server(self.replicas))
        self.url = stack.enter_context(_nginx(dns_port, self._port))

    def start(self, bundle, host=None):
        """Add a replica, or put one in the place of that at `host`. It is not ready yet."""
        host = host or f"127.0.0.{next(self._numbers)}"
        options = ("--host", host, "--port", self._port, *self._options)
        self.replicas[host] = self._stack.enter_context(
            closing(Server(bundle, self.database, *options, PGAPPNAME=host, **self._variables))
        )
        return self.replicas[host]


@contextmanager
def cluster_of(bundles, database, *options, **variables):
    with ExitStack() as stack:
        cluster = Cluster(stack, database, options, variables)
        for replica in [cluster.start(bundle) for bundle in bundles]:
            replica.wait_until_ready()
        yield cluster


@contextmanager
def _nginx(dns_port, replica_port):
    program, port = find("nginx", "nginx"), free_port()
    with unprivileged_folder() as folder:
        configuration = SHIPPED.read_text()
        for shipped, here in {
            "/tmp/": f"{folder}/",
            "/dev/stdout": f"{folder}/access.log",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "127.0.0.11": f"127.0.0.1:{dns_port}",
            "replica:8000": f"replica:{replica_port}",
        }.items():
            assert shipped in configuration
            configuration = configuration.replace(shipped, here)
        (folder / "nginx.conf").write_text(configuration)
        process = start_unprivileged(
            [program, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"], folder
        )
        try:
            eventually(lambda: process.poll() is not None or is_listening("127.0.0.1", port))
            assert process.poll() is None, (folder / "output").read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait()
            print((folder / "output").read_text()[-3000:])


@contextmanager
def _name_server(addresses):
    """In the place of Docker's: it answers any question with an A record for each of `addresses`."""

    class Answer(BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            record = struct.pack("!HHHIH", 0xC00C, 1, 1, 600, 4)
            records = [record + socket.inet_aton(address) for address in list(addresses)]
            header = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
            channel.sendto(b"".join([header, query[12:], *records]), self.client_address)

    with UDPServer(("127.0.0.1", 0), Answer) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
