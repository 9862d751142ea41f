"""The peak memory of `firstsight train --method sae` on 200,000 made-up rows of 2,048 features in 1,000 classes.

Usage: python -m benchmarks.sae_memory
"""

import resource
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firstsight.classes import Description
from firstsight.tables import write_table
from tests.processes import firstsight

CLASSES, ROWS, WIDTH, ATTRIBUTES = 1000, 200_000, 2048, 312


def write_data(folder):
    random, names = np.random.default_rng(0), np.array([f"class {number}" for number in range(CLASSES)])
    values = random.uniform(0, 100, (CLASSES, ATTRIBUTES)).round(1)
    columns = [f"trait {number}" for number in range(ATTRIBUTES)]
    table = (
        Description(name=name, attributes=dict(zip(columns, row, strict=True)))
        for name, row in zip(names.tolist(), values.tolist(), strict=True)
    )
    (folder / "classes.csv").write_text(write_table(table), encoding="utf-8")
    features = random.random((ROWS // CLASSES, CLASSES, WIDTH), np.float32)
    features += values @ random.normal(0, 5e-5, (ATTRIBUTES, WIDTH))
    np.savez(folder / "features.npz", features=features.reshape(ROWS, WIDTH), labels=np.resize(names, ROWS))


def main(folder):
    # A child's peak counts that of its parent, so the data is made in a process of its own, which needs less.
    writer = Process(target=write_data, args=[folder])
    writer.start()
    writer.join()
    options = ["--classes", folder / "classes.csv", "--method", "sae", "--out", folder / "bundle"]
    print(firstsight("train", folder / "features.npz", *options).stderr.splitlines()[-2])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Peak memory: {usage.ru_maxrss * 1024 / 1e9:.2f} GB. CPU: {usage.ru_utime + usage.ru_stime:.0f} s.")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
