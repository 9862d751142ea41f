"""The tables of docs/generated.md and docs/unlabelled.md, with seed 0.

Usage: python -m benchmarks.generated DATA live|few-shot|ablation|safety [METHOD...]

Run `benchmarks.methods` first to leave its networks in the cache, which these then reuse.
"""

import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.methods import columns_of
from benchmarks.timing import row
from firstsight.classifier import Classifier
from firstsight.folders import find_photos
from firstsight.runtime import Session
from firstsight.scoring.scorer import Scorer
from firstsight_models.adaptation import narrowed
from firstsight_models.comparison import Comparison
from firstsight_models.compiled import Compiled
from firstsight_models.data.pool import Pool
from firstsight_models.graph import Graph
from firstsight_models.methods import find_method
from firstsight_models.methods.logistic import fit_logistic, one_of_all
from firstsight_models.metrics import harmonic_mean, mean_class_accuracy
from firstsight_models.prototypes import Prototypes
from firstsight_models.recipe import Recipe
from firstsight_models.syllabus import Syllabus
from firstsight_models.train import Training
from firstsight_models.validation import judge, make_folds

SHOTS = (1, 2, 5, 10)
DRAWS = 3
RIDGES = (3, 30, 300)


@contextmanager
def trained(given, method, features=None):
    """A training on CUB, and the classifier that it makes."""
    features = features or given.features()
    recipe = Recipe(method, ["attributes", "parent"] if method == "kg-vae" else ["attributes"])
    training = Training(Syllabus(given.prepared, given.classes, set(features), recipe, given.unlabelled))
    with TemporaryDirectory() as folder:
        training.run(features, Path(folder, "bundle"))
        yield training, Classifier(Path(folder, "bundle"))


def accuracies(scores, names, truths, seen):
    """ZSL and H, from (photos, classes) scores."""
    names, truths = np.array(names), np.array(truths)
    new_classes, new_photos = ~np.isin(names, list(seen)), ~np.isin(truths, list(seen))
    among_new = names[new_classes][scores[:, new_classes].argmax(axis=1)] == truths
    correct = names[scores.argmax(axis=1)] == truths
    sides = (mean_class_accuracy(correct[side], truths[side]) for side in (new_photos, ~new_photos))
    return mean_class_accuracy(among_new[new_photos], truths[new_photos]), harmonic_mean(*sides)


def served(scorer, features, truths, seen):
    scores = np.array([sum(scorer.terms(each)[0].values()) for each in features])
    return accuracies(scores, [entry.description.name for entry in scorer.entries], truths, seen)


def cell(figures):
    return " / ".join(f"{figure:.1f}" for figure in figures)


def softmax_scores(method, settings, unseen, features, ridge):
    """The papers' classifier: a softmax fitted to real samples of seen classes and generated ones of the others."""
    learner, graph = method.trained(settings)[0], Graph()
    graph.output("samples", learner.generated(graph, settings.samples), ["count", "width"])
    real, session = method.real_samples(learner), Session(graph.serialize())
    pool = np.concatenate([real.pool, *(session.run(**inputs)["samples"] for inputs in unseen)])
    labels = np.concatenate([real.labels, len(real.counts) + np.repeat(np.arange(len(unseen)), settings.samples)])
    both = replace(
        real, pool=pool, rows=np.arange(len(pool)), labels=labels, descriptions=[*real.descriptions, *unseen]
    )
    weights, biases = fit_logistic(both, np.eye(len(both.counts)), one_of_all, ridge)
    return Compiled(method.fit(settings), features.shape[1]).queries(features) @ weights + biases


def live(data, methods):
    """The softmax gets a ridge, and a bias for unseen classes, from the fold that the live rows get theirs from."""
    inductive, test, transductive = columns_of(data)[0].data
    for name in methods or ("cada-vae", "kg-vae", "clswgan", "vaegan", "vaegan-d2"):
        given, method = transductive if name == "vaegan-d2" else inductive, find_method(name)
        with trained(given, name) as (training, classifier):
            engine, whole = classifier.engine, training.syllabus.data(given.features())
            unseen = [each for each in given.classes if each.name not in given.seen]
            started = time.process_time()
            list(map(engine.encode, unseen))
            milliseconds = 1000 * (time.process_time() - started) / len(unseen)
            ours = served(classifier.scorer, test.features, test.truths, given.seen)
        folds, nothing, settings = make_folds(whole), engine.reader.absent_inputs(), method.Settings()
        prototypes = Prototypes(whole, folds, nothing)
        on_fold, on_all = (method(narrowed(part, prototypes)) for part in (folds[0].train, whole))
        outcomes = {
            ridge: judge(folds[:1], [softmax_scores(on_fold, settings, folds[0].held_out, folds[0].features, ridge)])
            for ridge in RIDGES
        }
        ridge = max(outcomes, key=lambda ridge: outcomes[ridge].harmonic)
        scores = softmax_scores(on_all, settings, list(map(engine.reader.inputs, unseen)), test.features, ridge)
        scores[:, len(given.seen) :] += outcomes[ridge].bias
        theirs = accuracies(scores, engine.manifest.seen + [each.name for each in unseen], test.truths, given.seen)
        row(f"`{name}`", cell(ours), cell(theirs), f"{milliseconds:.1f}")


def draw(pool, names, seed):
    """Ten photos of each of these classes, and the rows that are left."""
    random = np.random.default_rng(seed)
    chosen = {name: random.permutation(pool.rows[name])[: max(SHOTS)] for name in sorted(names)}
    left = np.setdiff1d(np.arange(len(pool.matrix)), np.concatenate(list(chosen.values())))
    return {name: pool.matrix[rows] for name, rows in chosen.items()}, left


def softmax_alone(pool, truths, names, shots, strength, seed):
    examples, left = draw(pool, names, seed)
    left, features = (
        left[np.isin(truths[left], list(names))],
        np.concatenate([each[:shots] for each in examples.values()]),
    )
    model = LogisticRegression(C=strength, max_iter=1000).fit(features, np.repeat(list(examples), shots))
    return mean_class_accuracy(model.predict(pool.matrix[left]) == truths[left], truths[left])


def few_shot(data, methods):
    """The examples are test photos of the unseen classes, which are then not scored."""
    given, test, _ = columns_of(data)[0].data
    truths, training = np.array(test.truths), given.features()
    pool, unseen = Pool.labelled(test.features, truths), set(test.truths) - given.seen

    def alone(shots):
        names = np.empty(len(training.matrix), object)
        for name, rows in training.rows.items():
            names[rows] = name
        stand_ins = sorted(given.seen)[::3]
        strength = max((10, 100, 1000), key=lambda each: softmax_alone(training, names, stand_ins, shots, each, 0))
        return [np.mean([softmax_alone(pool, truths, unseen, shots, strength, seed) for seed in range(DRAWS)])]

    def registered(scorer, shots, seed):
        examples, left = draw(pool, unseen, seed)
        entries = [
            replace(entry, examples=dict(enumerate(examples.get(entry.description.name, [])[:shots])))
            for entry in scorer.entries
        ]
        return served(Scorer(scorer.engine, entries), pool.matrix[left], truths[left], given.seen)

    def retrained(shots):
        examples, left = draw(pool, unseen, 0)
        with trained(given, "vaegan", {**training, **{name: each[:shots] for name, each in examples.items()}}) as made:
            return served(made[1].scorer, pool.matrix[left], truths[left], given.seen)

    for name in methods or ("softmax", "gaussian", "cada-vae", "kg-vae", "clswgan", "vaegan", "retrained"):
        if name in ("softmax", "retrained"):
            row(name, *map(cell, map(alone if name == "softmax" else retrained, SHOTS)))
            continue
        with trained(given, name) as (_, classifier):
            runs = [[registered(classifier.scorer, shots, seed) for seed in range(DRAWS)] for shots in SHOTS]
        row(f"`{name}`", *map(cell, np.mean(runs, axis=1)))


def ablation(data, methods):
    cub = columns_of(data)[0]
    for name in methods or ("cada-vae", "kg-vae"):
        use = "attributes,parent" if name == "kg-vae" else "attributes"
        dropped = (":distance_weight=0:cross_weight=0", ":cross_weight=0", ":distance_weight=0", "")
        results = [cub.result(name + each, use, 1) for each in dropped]
        row(f"`{name}`", *(f"{each.cell('zsl')} / {each.cell('harmonic')}" for each in results))


def safety(data, _):
    """`gaussian` on birds, with pools that hold few of the classes or none."""
    given, test, _ = columns_of(data)[2].data
    truths, unseen = np.array(test.truths), sorted(set(test.truths) - given.seen)
    clothing = np.array(list(given.prepared.features(find_photos(data / "clothing")).values()))

    def measure(title, features, unlisted=()):
        classes, scored = [each for each in given.classes if each.name not in unlisted], ~np.isin(truths, unlisted)
        listed = replace(
            test, features=test.features[scored], truths=truths[scored].tolist(), photos=[None] * scored.sum()
        )
        part = replace(given, classes=classes, unlabelled=None if features is None else lambda: features)
        (result,) = Comparison(part, {"gaussian": Recipe()}, 1).run(listed)
        row(title, result.cell("seen"), result.cell("unseen"), result.cell("harmonic"))

    measure("None", None)
    measure("All the test photos", test.features)
    measure("Those of 5 unseen classes", test.features[np.isin(truths, unseen[::10])])
    measure("Clothing", clothing)
    measure("None, with 25 unseen classes unlisted", None, unseen[::2])
    measure("Only those of the 25 unlisted classes", test.features[np.isin(truths, unseen[::2])], unseen[::2])


if __name__ == "__main__":
    with threadpool_limits(1):
        tables = {"live": live, "few-shot": few_shot, "ablation": ablation, "safety": safety}
        tables[sys.argv[2]](Path(sys.argv[1]), sys.argv[3:])
