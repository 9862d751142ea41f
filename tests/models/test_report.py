import json
import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from firstsight.errors import InvalidError
from firstsight_models.commands.evaluate import evaluate
from firstsight_models.evaluation.local import Judge
from firstsight_models.report.calibration import Reliability
from firstsight_models.report.trade_off import TradeOff
from tests import toy

HOSTILE = '<img src=x onerror="alert(1)"> $a^{$ & 鳥'
SHADES = toy.shades(36)[24:]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Six seen shades and six unseen ones. The first folder also holds three photos of the second's colour."""
    root = toy.write_photos(tmp_path_factory.mktemp("test"), {each.name: toy.colour_of(each) for each in SHADES}, 4, 1)
    for seed in range(3):
        (root / SHADES[0].name / f"stray{seed}.png").write_bytes(toy.photo(toy.colour_of(SHADES[1]), seed))
    return root


@pytest.fixture(scope="module")
def judged(trained_bundle, photos):
    judge = Judge(trained_bundle)
    test = judge.load(photos)
    return judge.classifier.scorer, test, judge.verdicts(test)


def report(tmp_path, capsys, photos, **source):
    evaluate(photos, report=tmp_path / "report.html", as_json=True, **source)
    return (tmp_path / "report.html").read_text(encoding="utf-8"), json.loads(capsys.readouterr().out)


def headings(page, level):
    return list(map(unescape, re.findall(f"<h{level}>(.*?)</h{level}>", page)))


def chart_text(page, alt):
    svg = b64decode(re.search(f'alt="{alt}" src="data:image/svg\\+xml;base64,(.*?)"', page)[1])
    return [text.strip() for text in ElementTree.fromstring(svg).itertext()]


def test_the_report_of_a_learned_metric_has_every_part_and_needs_no_other_file(train_toy, photos, tmp_path, capsys):
    bundle = train_toy(method="sae-xqda", settings={"direction": "encoder", "encoding_weight": 10.0})
    page, figures = report(tmp_path, capsys, photos, bundle=bundle)
    assert len(headings(page, 2)) == 7
    assert {"Backbone features", "After the embedding", "After the metric", "ridge"} <= set(headings(page, 3))
    assert "encoding_weight" not in headings(page, 3)
    served = "".join(f"<td>{figures[name]:.1f}" for name in ("seen", "unseen", "harmonic"))
    assert f"as served{served}" in page
    assert "data:image/jpeg" in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="(.*?)"', page))
    assert len(page) < 400_000


def test_a_server_gives_the_parts_that_its_answers_allow(trained_server, photos, tmp_path, capsys):
    page, _ = report(tmp_path, capsys, photos, url=trained_server.url)
    assert "Confusion matrix" in headings(page, 2)
    assert "Feature maps" not in headings(page, 2)
    assert "S-24 → S-25</h3>\n<figcaption>3 of 7 photos" in page


def test_names_stay_text_in_the_page_and_its_charts(toy_bundle, tmp_path, capsys):
    photos = toy.write_photos(tmp_path / "photos", {f"red {HOSTILE}": "red", "blue": "blue", "lime": "red"}, 2)
    page, _ = report(tmp_path, capsys, photos, bundle=toy_bundle)
    assert "<img src=x" not in page
    assert f"lime → red {HOSTILE}" in headings(page, 3)
    assert 'red <img src=x onerror="…' in chart_text(page, "The confusion matrix")


def test_one_photo_is_enough(trained_bundle, tmp_path, capsys):
    photos = toy.write_photos(tmp_path / "photos", {SHADES[0].name: toy.colour_of(SHADES[0])}, 1)
    assert "No photo was given a wrong class" in report(tmp_path, capsys, photos, bundle=trained_bundle)[0]


def test_the_trade_off_equals_scoring_again_with_each_bias(judged):
    scorer, test, verdicts = judged
    logits = np.array([sum(scorer.terms(features)[0].values()) for features in test.features])
    names, truths = np.array([entry.description.name for entry in scorer.entries]), np.array(test.truths)
    unseen = np.array([not entry.seen for entry in scorer.entries])

    def accuracies(shift):
        right = names[(logits + shift * unseen).argmax(axis=1)] == truths
        by_class = [100 * right[truths == each.name].mean() for each in SHADES]
        return pytest.approx((np.mean(by_class[:6]), np.mean(by_class[6:])))

    trade_off, settings = TradeOff(scorer, test, verdicts), scorer.engine.manifest.method.settings
    served, unbiased, _ = trade_off.points().values()
    assert served[:2] == accuracies(0)
    assert unbiased[:2] == accuracies(-settings["unseen_bias"] / settings["temperature"])
    for shift in (-1e4, -10, -3, 3, 10, 1e4):
        assert accuracies(shift) in list(zip(trade_off.seen, trade_off.unseen, strict=True))


def test_calibration_equals_scikit_learns(judged):
    verdicts = judged[2].verdicts
    right = [verdict.answer.label == verdict.truth for verdict in verdicts]
    expected = calibration_curve(right, [verdict.answer.predictions[0].score for verdict in verdicts], n_bins=10)
    reliability = Reliability(verdicts)
    np.testing.assert_allclose([reliability.accuracies, reliability.scores], 100 * np.array(expected))


def test_a_report_does_not_take_the_place_of_another_kind_of_file(trained_bundle, photos, tmp_path):
    with pytest.raises(InvalidError, match=r"such as classes\.html"):
        evaluate(photos, trained_bundle, report=tmp_path / "classes.csv")
