"""The ways in which a user gets firstsight, each from the last commit and outside the checkout."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from firstsight import LOCAL_URL
from firstsight_models.data.samples import sample
from tests import toy
from tests.processes import environment, serving
from tests.resnet101 import write_stand_in_weights

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run(*command, cwd, check=True, **variables):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, env=environment(**variables)
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def commands(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def shell_serving(script, port, cwd, **variables):
    """Run a script whose last command is a server."""
    command = ["bash", "-ec", script]
    with subprocess.Popen(command, cwd=cwd, env=environment(**variables), start_new_session=True) as shell:
        try:
            give_up = time.monotonic() + 1800
            while True:
                assert shell.poll() is None
                assert time.monotonic() < give_up
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/readyz").is_success:
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def test_the_readmes_first_example_labels_the_cat_without_torch(clone, tmp_path):
    start, ask = commands(clone / "README.md")[:2]
    port = free_port()
    with shell_serving(start, port, clone, FIRSTSIGHT_PORT=str(port), FIRSTSIGHT_CACHE=str(tmp_path / "cache")):
        replies = run("bash", "-ec", ask.replace(":8000", f":{port}"), cwd=clone).stdout
    assert json.loads(replies[replies.rindex('{"revision"') :])["results"][0]["label"] == "cat"
    assert run(".venv/bin/python", "-c", "import torch", cwd=clone, check=False).returncode


def test_the_readmes_training_example_serves_its_bundle(tmp_path):
    """It runs on this environment, which `make test` installed, and on stand-in weights."""
    (tmp_path / ".venv").symlink_to(sys.prefix)
    toy.write_photos(tmp_path / "photos", toy.COLOURS[:5], 4)
    (tmp_path / "classes.csv").write_text("\n".join(["name", *toy.COLOURS[:6]]))
    weights, port = write_stand_in_weights(tmp_path / "weights.safetensors"), free_port()
    script = commands(ROOT / "README.md")[2].replace("make install", f"make --dry-run -C '{ROOT}' install")
    script = script.replace("resnet101", f"resnet101 --weights '{weights}'").replace("8001", str(port))
    with shell_serving(script, port, tmp_path) as url:
        assert httpx.get(f"{url}/v1/classes").json()["total"] == 6


def test_every_step_of_the_guide_runs(siglip_bundle, tmp_path):
    toy.write_photos(tmp_path / "examples", toy.COLOURS[:4], 3)
    toy.write_photos(tmp_path / "held-out", toy.COLOURS[:5], 2, seed=1)
    (tmp_path / "classes.csv").write_text("\n".join(["name", *toy.COLOURS[:5]]))
    for link, target in {"samples/cat.png": sample("chelsea.png"), "bundles/siglip2": siglip_bundle}.items():
        (tmp_path / link).parent.mkdir()
        (tmp_path / link).symlink_to(target)
    guide, path = ROOT / "docs/guide.md", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with serving(siglip_bundle, tmp_path / "registry.db") as server:
        for script in commands(guide):
            run(
                "bash", "-ec", script.replace(LOCAL_URL, server.url), cwd=tmp_path, PATH=path, FIRSTSIGHT_URL=server.url
            )
        for script in commands(guide, "python"):
            assert run(sys.executable, "-c", script.replace(LOCAL_URL, server.url), cwd=tmp_path).stdout.startswith(
                "cat"
            )


def test_a_wheel_and_a_git_url_both_do_the_main_job(clone, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=clone)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, program = tmp_path / "env/bin/pip", tmp_path / "env/bin/firstsight"

    def labels_the_cat(database):
        with serving(tmp_path / "bundle", tmp_path / database, program=[program]) as server:
            server.http.post("/v1/classes", json=["cat", "dog"]).raise_for_status()
            assert server.http.get("/").is_success
            reply = server.http.post("/v1/classify", content=sample("chelsea.png").read_bytes())
        return reply.json()["results"][0]["label"] == "cat"

    run(pip, "install", "-c", clone / "requirements.lock", wheel, cwd=tmp_path)
    assert "pip install '.[export]'" in run(program, "export", "--out", "bundle", cwd=tmp_path, check=False).stderr
    run(pip, "install", "-c", clone / "requirements.lock", f"{wheel}[export]", cwd=tmp_path)
    run(program, "export", "--out", "bundle", cwd=tmp_path)
    assert labels_the_cat("wheel.db")

    run(pip, "uninstall", "--yes", "firstsight", cwd=tmp_path)
    run(pip, "install", f"git+{clone.as_uri()}", cwd=tmp_path)
    assert labels_the_cat("git.db")
