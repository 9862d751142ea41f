"""The table of docs/methods.md: every method on the CUB-200-2011 features and on birds, beside its published figure.

Usage: python -m benchmarks.methods DATA

Each finished cell is kept in the cache folder, under `methods`, so a run resumes and a new row costs only itself.
Delete a method's files there when it changes.
"""

import re
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from threadpoolctl import threadpool_limits

from firstsight_models.cache import cache_folder
from firstsight_models.comparison import Comparison, Result, parse_recipe
from firstsight_models.data.held_back import load_test
from firstsight_models.data.training_set import load_training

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
    ("cada-vae", "attributes", ""),
    ("kg-vae", "attributes,parent", ""),
    ("clswgan", "attributes", "57.3"),
    ("vaegan", "attributes", "61.0"),
]
# These are also given the test photos, without labels.
TRANSDUCTIVE_ROWS = [("gaussian", "attributes", ""), ("gaussian", BOTH, ""), ("vaegan-d2", "attributes", "71.1")]
# On CUB, these are the means of several seeds.
SEEDS, REPEATED = 3, ("gaussian", "cada-vae", "kg-vae", "clswgan", "vaegan", "vaegan-d2")


class Column:
    def __init__(self, title, train, test, **options):
        self.title, self._train, self._test, self._options = title, train, test, options

    @cached_property
    def data(self):
        given = load_training(self._train, unlabelled=self._test, **self._options)
        names = [description.name for description in given.classes]
        test = load_test(self._test, names, given.prepared.features, self._options.get("splits"))
        return replace(given, unlabelled=None), test, given

    def result(self, method, use, seeds, transductive=False):
        label = f"{method} {use} {self.title} {seeds}" + " unlabelled" * transductive
        kept = cache_folder() / "methods" / (re.sub(r"\W+", "-", label) + ".json")
        if not kept.exists():
            (inductive, test, with_test), recipe = self.data, parse_recipe(method, use.split(","))
            with threadpool_limits(1):  # More threads would add their waiting to the CPU seconds.
                (result,) = Comparison(with_test if transductive else inductive, {method: recipe}, seeds).run(test)
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(result.model_dump_json(indent=1), encoding="utf-8")
        return Result.model_validate_json(kept.read_bytes())


def columns_of(data):
    features, birds = data / "benchmarks/cub2011_resnet_logits.npz", data / "birds"
    table = birds / "classes.csv"  # CUB-200-2011's own attributes, and a taxonomy.
    return [
        Column("CUB", features, features, table=table, splits=data / "benchmarks/xlsa17/CUB/att_splits.mat"),
        Column("Birds, ResNet-50", birds / "train", birds / "test", table=table, backbone="resnet50"),
        Column("Birds, SigLIP 2", birds / "train", birds / "test", table=table),
    ]


def main(data):
    columns = columns_of(data)
    for rows in (ROWS, TRANSDUCTIVE_ROWS):
        print(f"\n| Method | Reads | Published ZSL | {' | '.join(column.title for column in columns)} |")
        print("|---" * (3 + len(columns)) + "|")
        for method, use, published in rows:
            seeds = (SEEDS if method in REPEATED else 1, 1, 1)
            results = [
                column.result(method, use, count, rows is TRANSDUCTIVE_ROWS)
                for column, count in zip(columns, seeds, strict=True)
            ]
            cells = [f"{r.cell('zsl')} / {r.cell('harmonic')} ({r.mean['cpu_seconds']:.0f} s)" for r in results]
            print(f"| `{method}` | {use.replace(',', ', ')} | {published} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
