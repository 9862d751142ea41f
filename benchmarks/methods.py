"""The table of docs/methods.md: every method on the CUB-200-2011 features and on birds, beside its published figure.

Usage: python -m benchmarks.methods DATA [SEEDS]

Each finished cell is kept in the cache folder, under `methods`, so a run resumes and a new row costs only itself.
Delete a method's files there when it changes.
"""

import json
import re
import sys
from pathlib import Path

from firstsight_models.cache import cache_folder
from firstsight_models.comparison import Result
from tests.processes import firstsight

BOTH = "name,attributes"
# What `--methods` and `--use` are given, and the published ZSL on CUB with ResNet-101 features.
ROWS = [
    ("gaussian", "attributes", ""),
    ("gaussian", BOTH, ""),
    ("dap", "attributes", "40.0"),
    ("iap", "attributes", ""),
    ("eszsl", "attributes", "53.9"),
    ("sae:direction=encoder", "attributes", "39.5"),
    ("sae:direction=decoder", "attributes", "46.7"),
    ("sae-xqda:direction=encoder", "attributes", ""),
    ("sae-xqda:direction=decoder", "attributes", ""),
    ("fusion-late:shrinkage=1", "attributes", "51.7"),
    ("fusion-late:shrinkage=1", BOTH, ""),
    ("fusion-late", "attributes", ""),
    ("fusion-late", BOTH, ""),
    ("fusion-early", BOTH, ""),
    ("fusion-score", BOTH, ""),
    ("fusion-pso", BOTH, ""),
]
# More threads would add their waiting to the CPU seconds.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def data_sets(data):
    """The arguments of `firstsight compare` for each column."""
    features = data / "benchmarks/cub2011_resnet_logits.npz"
    birds = [data / "birds/train", data / "birds/test", "--classes", data / "birds/classes.csv"]
    return {
        "CUB": [features, features, "--splits", data / "benchmarks/xlsa17/CUB/att_splits.mat"],
        "Birds, ResNet-50": [*birds, "--backbone", "resnet50"],
        "Birds, SigLIP 2": birds,
    }


def measure(title, arguments, method, use, seeds):
    kept = cache_folder() / "methods" / (re.sub(r"\W+", "-", f"{method} {use} {title} {seeds}") + ".json")
    if not kept.exists():
        options = ["--methods", method, "--use", use, "--seeds", seeds, "--json"]
        printed = firstsight("compare", *arguments, *options, **ONE_THREAD).stdout
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(printed, encoding="utf-8")
    return Result(**json.loads(kept.read_bytes())[0])


def main(data, seeds=1):
    columns = data_sets(data)
    print(f"| Method | Reads | Published ZSL | {' | '.join(columns)} |\n{'|---' * (3 + len(columns))}|")
    for method, use, published in ROWS:
        results = [measure(title, arguments, method, use, seeds) for title, arguments in columns.items()]
        cells = [f"{each.cell('zsl')} / {each.cell('harmonic')} ({each.mean['cpu_seconds']:.0f} s)" for each in results]
        print(f"| `{method}` | {use.replace(',', ', ')} | {published} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:3]))
