import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Event

import numpy as np
import pytest

from firstsight import encoders
from firstsight.encoders import Elastic, has_openvino, open_int8
from firstsight.engine import Engine
from firstsight.manifest import graph_file, reference_file
from firstsight_models.graph import Graph
from tests import toy
from tests.processes import environment

needs_openvino = pytest.mark.skipif(not has_openvino(), reason="OpenVINO is used on x86 alone")
ITEMS = np.random.default_rng(0).integers(1, 256, (64, 2, 2), np.uint8)
EXPECTED = ITEMS.reshape(-1, 4) / np.linalg.norm(ITEMS.reshape(-1, 4), axis=1, keepdims=True)
FORKING = """
import os, pathlib, signal, sys, numpy
from firstsight.encoders import open_int8
opened, item = open_int8("backbone", pathlib.Path, sys.argv[1] == "openvino", 2, 2), numpy.eye(2, dtype="uint8")
before = opened.encode(item)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
assert opened.runtime == sys.argv[1] and (opened.encode(item) == before).all()
"""


def backbone_in(folder, int8_operator=None):
    """It scales its pixels to unit length. The int8 form may first multiply them by what an operator makes of them."""
    for precision, operator in (("fp32", None), ("int8", int8_operator)):
        graph = Graph()
        pixels = graph("Cast", graph.input("pixels", ["batch", 2, 2], np.uint8), to=1)
        if operator:
            pixels = graph("Mul", pixels, graph("Add", graph("Abs", graph(operator, pixels)), 1.0))
        graph.output("features", graph.unit(graph("Reshape", pixels, [-1, 4])), ["batch", 4])
        (folder / graph_file("backbone", precision)).write_bytes(graph.serialize())
    np.savez(folder / reference_file("backbone"), inputs=ITEMS[:3], outputs=EXPECTED[:3], tolerance=1e-3)
    return folder.joinpath


@needs_openvino
def test_more_threads_than_openvino_has_cores_each_get_their_own_answer(tmp_path):
    opened = open_int8("backbone", backbone_in(tmp_path), openvino=True, workers=2, lone_cores=2)
    assert (opened.precision, opened.runtime) == ("int8", "openvino")
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(list(pool.map(opened.encode, ITEMS)), EXPECTED, atol=0.01)


@needs_openvino
@pytest.mark.parametrize(("made_for", "wanted"), list(product([True, False], repeat=2)))
def test_openvino_runs_only_a_bundle_that_was_made_for_it_and_only_if_wanted(tmp_path, made_for, wanted):
    prepared = toy.prepare(tmp_path / "toy")
    bundle = toy.export(toy.with_int8(prepared, prepared.files["backbone.onnx"], made_for), tmp_path / "bundle")
    engine = Engine(bundle, openvino=wanted)
    assert (engine.precision, engine.runtime) == ("int8", "openvino" if made_for and wanted else "onnxruntime")


@pytest.mark.parametrize("runtime", ["onnxruntime", pytest.param("openvino", marks=needs_openvino)])
def test_a_forked_process_gets_the_same_answer_and_ends(tmp_path, runtime):
    backbone_in(tmp_path)
    subprocess.run([sys.executable, "-c", FORKING, runtime], cwd=tmp_path, env=environment(), check=True)


@needs_openvino
def test_onnx_runtime_runs_what_openvino_cannot(tmp_path, caplog):
    opened = open_int8("backbone", backbone_in(tmp_path, "Det"), openvino=True)
    assert (opened.precision, opened.runtime) == ("int8", "onnxruntime")
    assert "Using onnxruntime" in caplog.text
    np.testing.assert_allclose(opened.encode(ITEMS[5]), EXPECTED[5], atol=1e-5)


def test_fp32_takes_the_place_of_int8_that_is_wrong_in_every_runtime(tmp_path):
    opened = open_int8("backbone", backbone_in(tmp_path, "Neg"), openvino=True)
    assert (opened.precision, opened.runtime) == ("fp32", "onnxruntime")
    np.testing.assert_allclose(opened.encode(ITEMS[5]), EXPECTED[5], atol=1e-5)


@needs_openvino
@pytest.mark.parametrize(("module", "is_loaded"), [("openvino", True), ("firstsight.openvino_session", False)])
def test_openvinos_telemetry_is_never_loaded(tmp_path, module, is_loaded):
    """A harmless package takes its place, and shows that a plain import would load it."""
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit(7)")
    command = [sys.executable, "-c", f"import {module}"]
    assert subprocess.run(command, cwd=tmp_path, env=environment()).returncode == 7 * is_loaded


def test_only_a_call_that_has_been_alone_for_a_while_takes_several_cores(monkeypatch):
    entered, release = Event(), Event()

    def wide(item):
        entered.set()
        release.wait()
        return "wide"

    elastic = Elastic(lambda item: "narrow", wide)

    def overlap():
        entered.clear()
        release.clear()
        with ThreadPoolExecutor(1) as pool:
            first = pool.submit(elastic, None)
            entered.wait()
            second = elastic(None)
            release.set()
            return first.result(), second, elastic(None)

    monkeypatch.setattr(encoders, "CROWDED_SECONDS", 1e-6)
    assert overlap() == ("wide", "narrow", "wide")
    monkeypatch.setattr(encoders, "CROWDED_SECONDS", 3600)
    assert overlap() == ("wide", "narrow", "narrow")
