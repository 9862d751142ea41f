from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageColor
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge

from firstsight.answers import Options
from firstsight.attributes import AttributeSpace, in_words
from firstsight.classes import Description
from firstsight.classifier import Classifier
from firstsight.engine import Engine
from firstsight.entries import ClassVectors, Entry
from firstsight.errors import BadClassError
from firstsight.gaussian import Regression, discriminant, kernel, unit
from firstsight.manifest import Attribute
from firstsight.registry.records import Thresholds
from firstsight.scoring import example_term, shelves
from firstsight.scoring.lookalikes import lookalikes
from firstsight.scoring.phrase_term import PhraseTerm
from firstsight.scoring.scorer import Scorer
from firstsight_models.data.vocabulary import attribute_space
from tests import toy

SEEDS = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def encoder(toy_bundle):
    return Engine(toy_bundle).reader.encoder


@given(SEEDS)
def test_discriminant_rows_rank_classes_as_the_gaussian_density_does(seed):
    random = np.random.default_rng(seed)
    means, photo, spread = random.normal(size=(4, 5)), random.normal(size=5), np.cov(random.normal(size=(5, 30)))
    rows, biases = discriminant(means, np.linalg.inv(spread))
    assert np.ptp(rows @ photo + biases - [multivariate_normal(mean, spread).logpdf(photo) for mean in means]) < 1e-8


@settings(max_examples=20)
@given(SEEDS)
def test_leave_one_out_errors_equal_refitting_without_the_class(seed):
    random = np.random.default_rng(seed)
    vectors, means = unit(random.normal(size=(8, 4))), random.normal(size=(8, 3))
    gram, centred = kernel(vectors @ vectors.T, 1.0), means - means.mean(axis=0)
    without_first = KernelRidge(alpha=0.1, kernel="precomputed").fit(gram[1:, 1:], centred[1:])
    expected = centred[0] - without_first.predict(gram[:1, 1:])[0]
    np.testing.assert_allclose(Regression.fit(gram, 0.1, means).errors[0], expected, atol=1e-4)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), SEEDS)
def test_a_class_scores_its_best_phrase(counts, seed):
    random = np.random.default_rng(seed)
    groups, photo = [random.normal(size=(count, 6)).astype("f") for count in counts], random.normal(size=6).astype("f")
    term = PhraseTerm([Entry(Description(name="x"), ClassVectors(group), seen=False) for group in groups])
    np.testing.assert_allclose(term.best_phrases(photo), [max(group @ photo, default=0) for group in groups], atol=1e-5)


@given(st.text(st.sampled_from("abc é青🐦 .,!\n"), max_size=400))
def test_splitting_loses_no_character_and_every_phrase_fits(encoder, text):
    phrases = encoder.split(text)
    assert "".join("".join(phrases).split()) == "".join(text.split())
    assert all(len(encoder.tokens(phrase)) <= encoder.spec.max_tokens for phrase in phrases)


def test_text_is_split_only_when_too_long_and_then_at_sentences(encoder):
    first, second = "One short sentence, with a comma in it.", "Another one, which has a comma too."
    assert encoder.split("Short. Also short.") == ["Short. Also short."]
    assert encoder.split(f"{first} {second}") == [first, second]


def test_an_unknown_attribute_follows_those_that_it_goes_with():
    size, other = np.random.default_rng(0).normal(size=(2, 2000))
    attributes = [Attribute(name=name, min=-9, max=9, no=-1, yes=1) for name in ("size", "weight", "other")]
    values, variances = AttributeSpace(attributes, np.stack([size, 3 * size, other], axis=1)).complete({"SIZE": 2.0})
    np.testing.assert_allclose(values, [2, 6, 0], atol=0.35)
    np.testing.assert_allclose(variances, [0, 0.4, 1], atol=0.1)


def test_yes_and_no_stand_for_an_attributes_typical_high_and_low_values():
    seen = [Description(name=str(value), attributes={"striped": value}) for value in (0, 10, 70, 90)]
    space, _ = attribute_space(seen)
    assert [space.complete({"striped": given})[0][0] for given in (True, False)] == [80, 5]


def test_attributes_become_a_phrase_of_what_is_true():
    assert in_words({"has_wing::blue": True, "striped": False, "legs": 4.0, "fins": 0.0}) == "has wing blue, legs 4"
    assert in_words({name: float(value) for value, name in enumerate("abcdefghijk")}) == "d, e, f, g, h, i, j, k"


def scores(classifier, colour):
    return {each.label: each.score for each in classifier.classify(toy.photo(colour, 99), top_k=99).predictions}


@settings(max_examples=10)
@given(st.permutations(range(4)))
def test_scores_do_not_depend_on_the_order_of_writes(toy_bundle, order):
    def build(steps):
        classifier = Classifier(toy_bundle, ["red", "orange", "yellow", "olive"])
        for step in steps:
            classifier.add_examples(("red", "orange")[step % 2], [toy.photo(("red", "orange")[step % 2], step)])
        return scores(classifier, (255, 80, 0))

    assert build(order) == pytest.approx(build(range(4)), abs=1e-4)


@pytest.mark.parametrize("anchors", [2, 1000])
def test_classes_with_and_without_examples_all_keep_their_photos(toy_bundle, monkeypatch, anchors):
    monkeypatch.setattr(example_term, "ANCHORS", anchors)
    classifier = Classifier(toy_bundle, toy.COLOURS)
    for count, colour in enumerate(toy.COLOURS[::2], 1):
        classifier.add_examples(colour, [toy.photo(colour, seed) for seed in range(count)])
    assert [classifier.classify(toy.photo(colour, 99)).label for colour in toy.COLOURS] == list(toy.COLOURS)


def test_a_photo_needs_a_nearer_phrase_to_be_familiar_among_many_classes(toy_bundle):
    few, many = (Classifier(toy_bundle, ["red", *map(str, range(others))]) for others in (5, 500))
    assert few.classify(toy.photo("red")).familiarity > many.classify(toy.photo("red")).familiarity > 0


def test_quantities_are_not_mistaken_for_another_scale():
    seen = [Description(name=str(kg), attributes={"kg": kg, "legs": legs}) for kg, legs in [(0.5, 2), (30, 4), (60, 4)]]
    space, _ = attribute_space(seen)
    assert space.positions({"kg": 0.5}) == [0]
    assert space.positions({"kg": 5000.0, "legs": 4.0}) == [0, 1]
    with pytest.raises(BadClassError, match="on that scale"):
        space.positions({"kg": 30_000.0})


NAMES = [*toy.COLOURS, *(f"{colour} thing" for colour in toy.COLOURS)]
WRITES = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(["register", "picture", "delete"])), max_size=30)


@settings(max_examples=15)
@given(WRITES, st.booleans())
def test_a_scorer_that_followed_changes_answers_as_a_new_one_does(toy_bundle, trained_bundle, writes, trained):
    classifier, asked = Classifier(trained_bundle if trained else toy_bundle, []), Options(top_k=99, explain=True)

    def described(name):
        values = dict(zip("rgb", ImageColor.getrgb(name.split()[0]), strict=True))
        return {"name": name, "parent": name.split()[0], "attributes": {c: v / 2.55 for c, v in values.items()}}

    def answer(scorer):
        return scorer.answer(classifier.embed(toy.photo("teal")), asked, Thresholds())

    with patch.object(shelves, "SHELF_SIZE", 3), patch.object(example_term, "EXAMPLES_IN_A_GROUP", 2):
        classifier.register([described("grey"), *map(described, NAMES[:5])])
        for seed, (name, write) in enumerate(writes):
            if write == "delete" and classifier.scorer.entries.find(name):
                classifier.delete_class(name)
            elif write == "picture":
                classifier.add_examples(name, [toy.photo(name.split()[0], [seed, each]) for each in range(2)])
            else:
                classifier.register([described(name)])
        followed, entries = answer(classifier.scorer), list(classifier.scorer.entries)
        assert followed == answer(Scorer(classifier.engine, entries[::-1]))
    on_one_shelf = answer(Scorer(classifier.engine, entries))
    assert followed.explanation.nearest_example == on_one_shelf.explanation.nearest_example
    assert followed.familiarity == pytest.approx(on_one_shelf.familiarity, abs=1e-4)
    for part in ("predictions", "ancestors"):
        ours, expected = ({e.label: e.score for e in getattr(each, part) or []} for each in (followed, on_one_shelf))
        assert ours == pytest.approx(expected, abs=1e-3)


def test_lookalikes_are_found_across_shelves(toy_bundle, monkeypatch):
    monkeypatch.setattr(shelves, "SHELF_SIZE", 2)
    scorer = Classifier(toy_bundle, [*toy.COLOURS, *(f"{colour}!" for colour in toy.COLOURS[:6])]).scorer
    found = [(entry.description.name, like.description.name) for entry, like, _ in lookalikes(scorer, toy.COLOURS)]
    assert found == [(colour, f"{colour}!") for colour in toy.COLOURS[:6]]
