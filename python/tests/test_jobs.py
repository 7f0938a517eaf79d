import csv
import io

import numpy as np
import pytest
import striate
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

LAYER = dict(neurons=12, patch=7, stride=3, output="rectified", pool="smooth", samples=5000)


@pytest.fixture(scope="module")
def fitted():
    X, y = striate.load_digits()
    return striate.Hierarchy([LAYER]).fit(X[:700]), X[:1200], y[:1200]


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_the_probe_predicts_as_scikit_learn_does(fitted, loss):
    model, X, y = fitted
    score = striate.probe(model, X[:700], y[:700], X[700:], y[700:], loss=loss, penalty=0.05)

    rows = model.transform(X)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows = (rows - rows[:700].mean(axis=0)) / np.sqrt(rows[:700].var(axis=0).mean())
    C = 1 / (0.05 * 700)
    peer = (
        LogisticRegression(C=C, tol=1e-8, max_iter=1000)
        if loss == "logistic"
        else LinearSVC(C=C, intercept_scaling=10)
    )
    expected = peer.fit(rows[:700], y[:700]).predict(rows[700:])
    # Each solver stops a little short of the minimum, so near ties may fall either way.
    is_clear = np.diff(np.sort(peer.decision_function(rows[700:]))[:, -2:])[:, 0] > 0.1
    assert is_clear.mean() > 0.8 and (score.predictions == expected)[is_clear].all()
    assert score.error == pytest.approx((score.predictions != y[700:]).mean())
    assert score.confusion.sum(axis=1).tolist() == np.bincount(y[700:]).tolist()


def test_groups_and_controls(fitted):
    model, X, y = fitted
    score = striate.probe(model, X[:300], y[:300], groups=np.arange(300) % 2, controls=True)
    assert len(score.predictions) == 300
    assert list(score.controls) == ["raw input", "untrained"]
    assert score.accuracy > score.controls["raw input"].accuracy > 0.6
    with pytest.raises(ValueError, match="no labels"):
        striate.probe(model, X)
    with pytest.raises(ValueError, match="one for each label"):
        striate.probe(model, X, y[:50])


def test_a_report_agrees_with_numpy(fitted, tmp_path):
    model, X, y = fitted
    report = striate.report(model, X[:100], y[:100], title="<b>")
    rows = list(csv.DictReader(io.StringIO(report.csv)))
    features = model.layers_[0].node.features
    nearest = (features @ features.T - 2 * np.eye(12)).max(axis=1)
    np.testing.assert_allclose([float(row["nearest_cosine"]) for row in rows], nearest, atol=1e-5)
    winners = model.winners(X[:100])
    shares = np.bincount(winners[winners >= 0], minlength=12) / (winners >= 0).sum()
    np.testing.assert_allclose([float(row["win_share"]) for row in rows], shares, atol=1e-3)

    report.save(tmp_path / "page.html")
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (tmp_path / "page.neurons.csv").read_text() == report.csv
