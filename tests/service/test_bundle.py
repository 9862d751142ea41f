import json
import shutil
import subprocess
import sys

import pytest

from firstsight.engine import Engine
from firstsight.errors import BundleError


@pytest.fixture
def bundle(trained_bundle, tmp_path):
    return shutil.copytree(trained_bundle, tmp_path / "bundle")


def edit_manifest(bundle, **fields):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("name", ["backbone.onnx", "describe.onnx", "arrays.npz", "tokenizer.json", "manifest.json"])
def test_a_damaged_file_is_named(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-10])
    with pytest.raises(BundleError, match=f"{name} is (missing or )?damaged"):
        Engine(bundle)


def test_a_missing_bundle_says_how_to_make_one(tmp_path):
    with pytest.raises(BundleError, match="firstsight export --out"):
        Engine(tmp_path / "nothing")


def test_a_newer_format_asks_for_an_upgrade(bundle):
    edit_manifest(bundle, format=99)
    with pytest.raises(BundleError, match="Upgrade firstsight"):
        Engine(bundle)


def test_a_manifest_cannot_name_files_outside_its_folder(bundle):
    edit_manifest(bundle, checksums={"../secret.bin": ""})
    with pytest.raises(BundleError, match="not a bundle's manifest"):
        Engine(bundle)


def imported_by(statement):
    script = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_server_imports_neither_torch_nor_the_trainer():
    assert not imported_by("import firstsight.server, firstsight.api.draining") & {
        "torch",
        "firstsight_models",
        "sklearn",
        "onnx",
    }


def test_help_loads_no_heavy_library():
    assert not imported_by("import firstsight.cli; firstsight.cli.build()") & {
        "torch",
        "onnxruntime",
        "fastapi",
        "numpy",
    }
