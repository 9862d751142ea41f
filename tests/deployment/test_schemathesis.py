"""Requests that are made up from the OpenAPI document."""

import subprocess
import sysconfig
from pathlib import Path

from tests.processes import serving


def test_no_request_gives_a_5xx_or_a_reply_that_the_document_does_not_describe(toy_bundle, postgres, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving(toy_bundle, postgres.new_database()) as server:
        server.http.post("/v1/classes", json=["red", "blue"]).raise_for_status()
        command = [Path(sysconfig.get_path("scripts")) / "schemathesis", "run", f"{server.url}/openapi.json"]
        options = f"--checks {checks} --phases coverage,fuzzing --max-examples 15 --generation-deterministic"
        patience = "--suppress-health-check all --request-timeout 120"
        done = subprocess.run(
            [*command, *options.split(), *patience.split()], cwd=tmp_path, capture_output=True, text=True
        )
        print(done.stdout)
        assert done.returncode == 0, done.stdout + done.stderr
        assert '"level": "error"' not in server.log
