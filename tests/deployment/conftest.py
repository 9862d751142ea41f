import sys

import pytest

from tests import toy
from tests.deployment import slow
from tests.deployment.cluster import cluster_of
from tests.deployment.postgres import running_postgres


@pytest.fixture(scope="session", autouse=True)
def _linux():
    if sys.platform != "linux":
        pytest.skip("the deployment tests read /proc and listen on several loopback addresses, as only Linux allows")


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty one of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "new" / "registry.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="module")
def cluster(toy_bundle, postgres):
    """Shared by a file's tests, so each must keep to a collection of its own and leave two replicas running."""
    with cluster_of([toy_bundle] * 2, postgres.new_database()) as running:
        yield running


@pytest.fixture(scope="session")
def other_bundle(tmp_path_factory):
    """Another model of the same width as `toy_bundle`, whose vectors mean nothing to that."""
    folder = tmp_path_factory.mktemp("other")
    return toy.export(toy.prepare(folder / "backbone", seed=1), folder / "bundle")


@pytest.fixture(scope="session")
def slow_bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    return toy.export(slow.prepare(folder / "backbone"), folder / "bundle")
