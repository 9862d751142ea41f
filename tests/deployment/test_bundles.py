"""Changing the bundle under a registry."""

import sys
from contextlib import closing

import psycopg
import pytest

from tests.api import Api
from tests.deployment.programs import eventually, is_listening
from tests.deployment.watching import candidates, log_lines
from tests.processes import Server, serving
from tests.toy import COLOURS, photo

RED, TEAL = photo("red"), photo("teal")
# The server as it is, but opening its port without first waiting 15 seconds to be ready.
WITHOUT_GRACE = (
    *(sys.executable, "-c"),
    "from firstsight import cli; from firstsight.api import app; app.LOADING_GRACE_SECONDS = 0; cli.main()",
)


def fill(api):
    api.register(["red", "blue", {"name": "A-1", "text": "lime"}])
    api.add_examples("SKU-1", [photo("teal", seed) for seed in (1, 2)])


def scores(api):
    eventually(lambda: not candidates(api, RED)[0]["stale"])
    return [{each["label"]: each["score"] for each in api.classify(shown)["predictions"]} for shown in (RED, TEAL)]


def test_a_restart_with_another_model_of_the_same_width_recomputes_classes_and_examples(
    toy_bundle, other_bundle, tmp_path
):
    with serving(toy_bundle, tmp_path / "registry.db") as server, Api(server.url, "old") as api:
        fill(api)
    with (
        serving(other_bundle, tmp_path / "registry.db") as server,
        Api(server.url, "old") as old,
        Api(server.url, "new") as new,
    ):
        assert old.classify(TEAL)["label"] == "SKU-1"
        fill(new)
        assert scores(old) == [pytest.approx(each) for each in scores(new)]


def test_two_bundles_serve_one_database_each_with_its_own_vectors(slow_bundle, other_bundle, postgres):
    database = postgres.new_database()
    with serving(other_bundle, database) as first, serving(slow_bundle, database) as second:
        for writer, reader in ((first, second), (second, first)):
            with Api(writer.url, f"by {writer.url}") as writing, Api(reader.url, writing.collection) as reading:
                fill(writing)
                with Api(reader.url, f"by and for {reader.url}") as own:
                    fill(own)
                    assert scores(reading) == [pytest.approx(each) for each in scores(own)]

        with Api(first.url, "large") as writing, Api(second.url, "large") as reading:
            writing.register(["red"])
            scores(reading)
            # The slow replica cannot store its vectors, however soon it has made them.
            with psycopg.connect(database) as rival:
                writing.register([{"name": f"{number}", "text": list(COLOURS[1:])} for number in range(50)])
                rival.execute("SELECT FROM collections WHERE key = 'large' FOR UPDATE")
                reply, labels = candidates(reading, RED)
                assert (reply["revision"], reply["stale"], labels) == (1, True, {"red"})
                assert reading.get("/readyz").is_success
            scores(reading)
            assert len(candidates(reading, RED)[1]) == 51


def test_a_replica_is_alive_but_not_ready_until_it_has_encoded_the_registry(toy_bundle, other_bundle, postgres):
    database = postgres.new_database()
    with serving(toy_bundle, database) as old:
        old.http.post("/v1/classes", json=["red"]).raise_for_status()
    with psycopg.connect(database) as rival:
        rival.execute("SELECT FROM collections FOR UPDATE")
        with closing(Server(other_bundle, database, program=WITHOUT_GRACE)) as new:
            [url] = eventually(lambda: [line["message"].split()[-1] for line in log_lines(new)[:1]])
            with Api(url, "default") as api:
                eventually(lambda: is_listening(api.base_url.host, api.base_url.port))
                assert api.get("/livez").status_code == 200
                assert api.get("/readyz").status_code == api.post("/v1/classify", content=RED).status_code == 503
                rival.rollback()
                new.wait_until_ready()
                assert api.classify(RED)["label"] == "red"


def test_a_class_that_the_new_bundle_cannot_use_is_kept_reported_and_back_with_the_old_one(
    toy_bundle, trained_bundle, tmp_path
):
    database = tmp_path / "registry.db"
    with serving(toy_bundle, database) as old, Api(old.url, "shop") as api:
        api.register(["red", {"name": "blue", "attributes": {"r": 0, "g": 0, "b": 100}}])
        with serving(trained_bundle, database) as new, Api(new.url, "shop") as upgraded:
            problems = {each["name"]: each["problem"] for each in upgraded.get("/v1/classes").json()["classes"]}
            assert problems["blue"] is None
            assert "only by its attributes" in problems["red"]
            assert candidates(upgraded, RED)[1] == {"blue"}
            assert any(line["level"] == "warning" and "'red'" in line["message"] for line in log_lines(new))
        assert api.classify(RED)["label"] == "red"
