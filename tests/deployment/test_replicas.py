"""Replicas agree."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from tests.api import Api
from tests.deployment.programs import eventually
from tests.deployment.watching import Exchange, candidates, metric, names, traffic
from tests.processes import Server
from tests.toy import COLOURS, photo

RED = photo("red")


@pytest.fixture
def apis(cluster, collection):
    """For the two replicas, and for nginx."""
    with ExitStack() as stack:
        urls = [replica.url for replica in cluster.replicas.values()] + [cluster.url]
        yield [stack.enter_context(Api(url, collection)) for url in urls]


@pytest.mark.slow
def test_a_thousand_writes_each_count_in_the_next_request_to_the_other_replica(apis):
    apis[0].register(["lime", "blue"])
    for number in range(1000):
        writer, reader = apis[number % 2], apis[1 - number % 2]
        if number % 4 == 3:
            revision, expected = writer.delete("/v1/classes/it").json()["revision"], []
        else:
            revision = writer.register({"name": "it", "text": "red", "metadata": {"n": number}})["revision"]
            expected = [{"n": number}]
        reply, _ = candidates(reader, RED)
        found = [each["metadata"] for each in reply["results"][0]["predictions"] if each["label"] == "it"]
        assert (reply["revision"], reply["stale"], found) == (revision, False, expected)


def test_examples_thresholds_renames_and_dropped_collections_count_at_once_too(apis, collection):
    first, second, _ = apis
    first.register(["lime", "blue"])
    [example] = first.add_examples("SKU-1", [RED])["ids"]
    assert second.classify(RED)["label"] == "SKU-1"
    second.put("/v1/classes/SKU-1", json={"name": "SKU-2"})
    assert first.classify(RED)["label"] == "SKU-2"
    first.put(f"/v1/collections/{collection}", json={"min_familiarity": 9})
    assert second.classify(RED)["reason"] == "unfamiliar"
    second.put(f"/v1/collections/{collection}", json={"min_familiarity": 0})
    second.delete(f"/v1/examples/{example}")
    assert first.classify(RED)["unknown"]
    first.delete(f"/v1/collections/{collection}")
    assert second.post("/v1/classify", content=RED).status_code == 409
    first.register(["teal"])
    assert candidates(second, RED)[1] == {"teal"}


def test_concurrent_writes_are_whole_and_none_is_lost_or_missed(apis):
    *replicas, nginx = apis
    pairs = [[f"{number} left", f"{number} right"] for number in range(120)]
    nginx.register(["0 left", "0 right"])

    def sees_whole_pairs(api):
        reply, labels = candidates(api, RED)
        assert len(labels) == 2 * len({label.split()[0] for label in labels}) == 2 * reply["revision"]

    with traffic(*(lambda api=api: sees_whole_pairs(api) for api in replicas)), ThreadPoolExecutor(8) as pool:
        revisions = [reply["revision"] for reply in pool.map(nginx.register, pairs[1:])]
    assert sorted(revisions) == list(range(2, 121))
    for replica in replicas:
        assert candidates(replica, RED)[1] == {name for pair in pairs for name in pair}


def test_concurrent_merges_into_one_new_class_keep_every_field(apis):
    fields = [{"text": "red"}, {"parent": "warm"}, {"metadata": {"a": 1}}, {"attributes": {"round": True}}]
    with ThreadPoolExecutor(len(fields)) as pool:
        for name in COLOURS:
            list(pool.map(apis[2].register, [{"name": name, **field} for field in fields]))
            stored = apis[2].get(f"/v1/classes/{name}").json()
            assert all(field.items() <= stored.items() for field in fields)


def test_a_counter_that_rivals_raise_with_if_match_misses_no_step(apis):
    nginx = apis[2]
    nginx.register({"name": "counter", "metadata": {"n": 0}})

    def raise_by_one(_):
        while True:
            read = nginx.get("/v1/classes/counter")
            body = {"metadata": {"n": read.json()["metadata"]["n"] + 1}}
            written = nginx.put("/v1/classes/counter", json=body, headers={"If-Match": read.headers["etag"]})
            if written.status_code != 412:
                return written.raise_for_status()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(raise_by_one, range(24)))
    assert nginx.get("/v1/classes/counter").json()["metadata"] == {"n": 24}


def test_writers_that_wait_for_a_lock_do_not_hold_up_classifying(cluster, apis, collection):
    first, second, _ = apis
    first.register(["red"])
    with psycopg.connect(cluster.database) as rival, Api(first.base_url, f"{collection}-2") as elsewhere:
        rival.execute("SELECT FROM collections WHERE key = %s FOR UPDATE", [collection])
        path = f"/v1/classes?collection={collection}"
        waiting = [Exchange(str(first.base_url), path, b'["%d"]' % number) for number in range(50)]
        eventually(lambda: rival.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        with Api(second.base_url, elsewhere.collection) as writer:
            for colour in COLOURS:
                writer.register([colour])
                reply, labels = candidates(elsewhere, RED)
                assert not reply["stale"]
                assert colour in labels
    assert {exchange.reply()[0] for exchange in waiting} == {200}


def test_a_large_import_whose_client_left_while_it_waited_its_turn_is_not_run(cluster, apis, collection):
    replica, api = next(iter(cluster.replicas.values())), apis[0]
    api.register(["red"])
    path, padding = f"/v1/classes?collection={collection}", b" " * 200_000
    left_before = metric(replica, "firstsight_requests_total", status="499")
    with psycopg.connect(cluster.database) as rival:
        rival.execute("SELECT FROM collections WHERE key = %s FOR UPDATE", [collection])
        staying = Exchange(replica.url, path, b'["stays"]' + padding)
        eventually(lambda: rival.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        Exchange(replica.url, path, b'["leaves"]' + padding).socket.close()
    assert staying.reply()[0] == 200
    eventually(lambda: metric(replica, "firstsight_requests_total", status="499") > left_before)
    assert names(api) == ["red", "stays"]


def test_replicas_start_together_on_an_empty_database_and_seed_it_once(trained_bundle, database):
    with ExitStack() as stack:
        replicas = [stack.enter_context(closing(Server(trained_bundle, database))) for _ in range(2)]
        for replica in replicas:
            page = replica.wait_until_ready().http.get("/v1/classes").json()
            assert (page["revision"], page["total"]) == (1, 36)
        replicas[0].http.delete("/v1/collections/default").raise_for_status()
        eventually(lambda: metric(replicas[1], "firstsight_revision", collection="default") == 2)

        later = stack.enter_context(closing(Server(trained_bundle, database))).wait_until_ready()
        assert names(later.http) == []
        assert f"lacks 36 of the bundle's classes. To add them: firstsight classes import {trained_bundle}" in later.log
