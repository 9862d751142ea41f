"""Replicas and databases that die, freeze or go back in time."""

from contextlib import contextmanager
from itertools import count

import httpx
import psycopg
import pytest

from tests.api import Api
from tests.deployment.cluster import cluster_of
from tests.deployment.programs import eventually
from tests.deployment.watching import Exchange, candidates, log_lines, metric, names, traffic
from tests.processes import serving
from tests.toy import photo

RED, TEAL = photo("red"), photo("teal")


class Writer:
    """Each call adds two classes. A write may fail, but one that was acknowledged has to last."""

    def __init__(self, api):
        self._api, self._numbers, self.acknowledged = api, count(), set()

    def __call__(self):
        number = next(self._numbers)
        pair = [f"{number} left", f"{number} right"]
        response = self._api.post("/v1/classes", json=pair)
        if response.status_code != 503:
            response.raise_for_status()
            self.acknowledged.update(pair)

    def check(self, stored):
        written = {name for name in stored if name[0].isdigit()}
        assert self.acknowledged
        assert self.acknowledged <= written
        assert len(written) == 2 * len({name.split()[0] for name in written})


@contextmanager
def losing_nothing(cluster, collection):
    """While the block runs, clients classify, embed and write through nginx."""
    with Api(cluster.url, collection) as api:
        api.register(["red", "blue"])
        api.add_examples("SKU-1", [photo("teal", seed) for seed in (1, 2)])

        def classify(content, label):
            assert api.classify(content)["label"] == label

        def embed():
            api.post("/v1/embed", files=[("image", RED)] * 8).raise_for_status()

        for replica in cluster.replicas.values():
            replica.http.post("/v1/classify", content=RED, params={"collection": collection}).raise_for_status()
        write = Writer(api)
        with traffic(lambda: classify(RED, "red"), lambda: classify(TEAL, "SKU-1"), embed, write) as running:
            yield running
        write.check(names(api))
        revision = api.get("/v1/classes").json()["revision"]
        for replica in cluster.replicas.values():
            eventually(lambda at=replica: metric(at, "firstsight_revision", collection=collection) == revision)


def test_killing_a_replica_under_load_fails_no_classification_and_loses_no_write(cluster, collection, toy_bundle):
    with losing_nothing(cluster, collection) as running:
        for host, replica in list(cluster.replicas.items()):
            served = metric(replica, "firstsight_images_total")
            eventually(lambda at=replica, before=served: metric(at, "firstsight_images_total") > before + 5)
            replica.process.kill()
            replica.process.wait()
            running.wait_for(5)
            cluster.start(toy_bundle, host).wait_until_ready()


def test_a_crash_of_the_database_under_load_fails_no_classification_and_loses_no_write(cluster, collection, postgres):
    with losing_nothing(cluster, collection) as running:
        with postgres.down():
            running.wait_for(10)
        for replica in cluster.replicas.values():
            eventually(lambda at=replica: at.http.get("/readyz").json()["database"])


def test_a_rolling_upgrade_to_another_bundle_fails_no_classification_and_loses_no_write(
    toy_bundle, other_bundle, postgres, collection
):
    with cluster_of([toy_bundle] * 2, postgres.new_database()) as cluster, losing_nothing(cluster, collection):
        for host, old in list(cluster.replicas.items()):
            new = cluster.start(other_bundle).wait_until_ready()
            eventually(lambda at=new: metric(at, "firstsight_images_total"))  # nginx has found it by itself.
            old.process.terminate()
            assert old.process.wait() == 0
            del cluster.replicas[host]


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_without_the_database_classifying_goes_on_writes_get_503_and_both_recover(
    cluster, collection, postgres, outage
):
    writer, replica = cluster.replicas.values()
    with Api(writer.url, collection) as other, Api(replica.url, collection) as api:
        other.register(["red", "blue"])
        # This replica has never been asked about the collection.
        eventually(lambda: metric(replica, "firstsight_revision", collection=collection) == 1)
        logged = len(log_lines(replica))
        with getattr(postgres, outage)():
            for _ in range(10):
                reply, _ = candidates(api, RED)
                assert (reply["results"][0]["label"], reply["revision"], reply["stale"]) == ("red", 1, True)
            assert api.get("/readyz").json() == {"status": "degraded", "database": False}
            assert api.get("/livez").is_success
            assert metric(replica, "firstsight_database_up") == 0
            refused = api.post("/v1/classes", json=["teal"])
            assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
            assert refused.headers["retry-after"]
        assert sum(line["level"] == "warning" for line in log_lines(replica)[logged:]) < 10

        eventually(lambda: api.get("/readyz").json() == {"status": "ok", "database": True})
        api.register(["teal"])
        eventually(lambda: not candidates(api, TEAL)[0]["stale"])
        assert api.classify(TEAL)["label"] == "teal"


def test_a_restored_database_replaces_what_replicas_knew_even_at_the_same_revision(
    cluster, collection, postgres, tmp_path
):
    first, second = cluster.replicas.values()

    def dump(name):
        postgres.run("pg_dump", "--format=custom", "--file", tmp_path / name, cluster.database)

    def restore(name):
        postgres.run("pg_restore", "--clean", "--single-transaction", "--dbname", cluster.database, tmp_path / name)

    with Api(first.url, collection) as writer, Api(second.url, collection) as reader:
        writer.register(["red"])
        dump("early")
        writer.register(["blue"])
        assert candidates(reader, RED)[1] == {"red", "blue"}
        dump("late")
        restore("early")
        assert candidates(reader, RED)[1] == {"red"}
        assert writer.register(["lime"])["revision"] == 2
        assert candidates(reader, RED)[1] == {"red", "lime"}
        restore("late")
        assert candidates(reader, RED)[1] == candidates(writer, RED)[1] == {"red", "blue"}


def test_replicas_answer_from_memory_while_their_database_is_empty_and_then_follow_the_new_one(
    cluster, collection, postgres, toy_bundle
):
    with Api(cluster.url, collection) as api:
        api.register(["red"])
        for replica in cluster.replicas.values():
            eventually(lambda at=replica: metric(at, "firstsight_revision", collection=collection) == 1)
        postgres.replace(cluster.database)
        reply, labels = candidates(api, RED)
        assert (reply["stale"], labels) == (True, {"red"})
        with serving(toy_bundle, cluster.database) as founder, Api(founder.url, collection) as writer:
            assert writer.register(["blue"])["revision"] == 1
        for replica in cluster.replicas.values():
            eventually(lambda at=replica: at.http.get("/readyz").json()["database"])
        assert candidates(api, RED)[1] == {"blue"}


def test_nginx_does_not_send_a_write_again_when_its_replica_dies(toy_bundle, postgres):
    with cluster_of([toy_bundle] * 2, postgres.new_database()) as cluster, psycopg.connect(cluster.database) as rival:
        httpx.post(f"{cluster.url}/v1/classes", json=["red"], timeout=60).raise_for_status()
        rival.execute("SELECT FROM collections FOR UPDATE")
        # Sent again, it would wait for the lock on the other replica, and get no answer.
        write = Exchange(cluster.url, "/v1/classes", b'["blue"]')
        eventually(lambda: rival.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        [(holder,)] = rival.execute("SELECT application_name FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
        cluster.replicas[holder].process.kill()
        status, reply = write.reply()
        assert (status, reply["code"]) == (503, "unavailable")
        assert httpx.post(f"{cluster.url}/v1/classify", content=RED, timeout=60).is_success


def test_sqlite_keeps_every_acknowledged_write_through_kill_9(toy_bundle, tmp_path):
    with serving(toy_bundle, tmp_path / "registry.db") as server, Api(server.url, "default") as api:
        write = Writer(api)
        with pytest.raises(httpx.TransportError), traffic(write, write, write) as running:  # noqa: PT012
            running.wait_for(10)
            server.process.kill()
    with serving(toy_bundle, tmp_path / "registry.db") as server:
        write.check(candidates(server.http, RED)[1])
