"""Settings and measures mean what they say, and no file is lost."""

import io
import pathlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import striate
from PIL import Image
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from striate import Hierarchy

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture(scope="module")
def iris():
    return striate.read_table(ROOT / "data/tables/iris.csv").values


def test_a_setting_without_effect_is_refused(digits):
    for layer in (
        {"rule": "tica", "grid": (4, 4), "neurons": 100},
        {"rule": "sparse", "cutoff": 0.5},
    ):
        with pytest.raises(ValueError, match=f"layer1.{list(layer)[-1]}"):
            Hierarchy([layer]).fit(digits[0])


def test_a_hierarchy_warns_if_ica_does_not_converge(patches):
    with pytest.warns(ConvergenceWarning, match="Layer 1 did not converge"):
        Hierarchy([{"rule": "ica", "neurons": 30, "passes": 2}]).fit(patches)


@pytest.mark.parametrize("rule", ["sparse", "ica"])
def test_the_report_calls_a_linear_filter_a_simple_cell(rule):
    model = Hierarchy([{"rule": rule, "neurons": 20, "patch": 8}]).fit(
        ROOT / "data/photos/grass.png"
    )
    measures = pd.read_csv(io.StringIO(striate.report(model).csv))
    assert measures["f1_f0"].between(1.45, 1.7).all()


def test_seeds_agree_to_within_the_standard_error():
    layers = [{"rule": "sparse", "neurons": 20, "patch": 6, "samples": 100_000}]
    one, other = (
        Hierarchy(layers, random_state=seed).fit(ROOT / "data/photos").layers_[0].held_out
        for seed in (0, 1)
    )
    assert abs(one["error"] - other["error"]) < one["error_standard_error"]


@pytest.mark.parametrize("gap", [None, np.nan, "", pd.NA])
def test_samples_with_no_label_are_not_scored(iris, gap):
    spelt = [(row // 50, float(row // 50), gap, gap)[row % 4] for row in range(150)]
    labels = np.array(spelt, dtype=object)
    with pytest.warns(UserWarning, match="74 samples with no label"):
        score = striate.probe(Hierarchy([{"rule": "ica"}]).fit(iris), iris, labels)
    assert score.confusion.shape == (3, 3) and score.confusion.sum() == 76
    assert score.error < 0.25 and score.scored_on == "folds"
    with pytest.warns(UserWarning, match="74 samples with no label"):
        assert striate.cluster(iris, 3, labels=labels).accuracy_mean > 0.8


@pytest.mark.filterwarnings("ignore:.*Not learning from")
def test_a_validation_part_is_what_is_scored(tmp_path):
    table = pd.read_csv(ROOT / "data/tables/iris.csv")
    table.drop(table.index[::3]).to_csv(tmp_path / "train.csv", index=False)
    table[::3].to_csv(tmp_path / "val.csv", index=False)
    model = Hierarchy([{"rule": "ica"}]).fit(tmp_path)
    for data in (tmp_path, [tmp_path / "train.csv", tmp_path / "val.csv"]):
        score = striate.probe(model, data)
        assert (score.scored_on, len(score.predictions)) == ("validation", 50)


def test_a_control_that_fails_leaves_the_other_scores():
    row = np.arange(200)
    size = np.where(row % 10, 1, 10)
    X = np.column_stack([size * (1 + row // 100), size + row % 3])
    model = Hierarchy([{"rule": "sparse", "neurons": 2, "alpha": 6, "samples": 3000}]).fit(X)
    with pytest.warns(UserWarning, match="No score for untrained"):
        assert list(striate.probe(model, X, row // 100, controls=True).controls) == ["raw input"]


def test_noise_is_found_beside_a_ramp_and_through_jpeg():
    ramp = np.asarray(Image.open(ROOT / "tests/fixtures/awkward/noise-15-with-ramp.png"))
    assert striate.estimate_sigma(ramp) == pytest.approx(15, rel=0.1)

    def saved(image):
        Image.fromarray(image.round().clip(0, 255).astype(np.uint8)).save(
            file := io.BytesIO(), "JPEG"
        )
        return np.asarray(Image.open(file))

    clean = np.asarray(Image.open(ROOT / "data/photos/chelsea.png")).astype(float)
    noisy = saved(clean + np.random.default_rng(0).normal(0, 10, clean.shape))
    assert ((striate.denoise(noisy) - clean) ** 2).mean() < ((noisy - clean) ** 2).mean() / 2
    with pytest.warns(UserWarning, match="too little noise to trust"):
        striate.denoise(saved(clean), fast=True)


def test_every_labelled_region_is_inpainted():
    mask = np.zeros((40, 40), np.uint8)
    mask[5:8, 5:8], mask[15:18, 15:18], mask[25:28, 25:28] = 1, 2, 3
    assert np.allclose(striate.inpaint(np.where(mask, 99.0, 7.0), mask), 7)


def test_the_reports_list_does_not_replace_another_file(iris, tmp_path):
    report, notes = (
        striate.report(Hierarchy([{"neurons": 3}]).fit(iris)),
        tmp_path / "a.neurons.csv",
    )
    notes.write_text("my own")
    with pytest.raises(FileExistsError, match="force=True"):
        report.save(tmp_path / "a.html")
    assert notes.read_text() == "my own"
    report.save(tmp_path / "a.html", force=True)
    report.save(tmp_path / "a.html")
    assert notes.read_text() == report.csv


def test_sparse_codes_on_disk_suit_scikit_learn(cli, digits, tmp_path):
    np.save(tmp_path / "digits.npy", digits[0][:300])
    cli("train", "digits.npy", "--layer", "neurons=9,patch=10,stride=6,samples=3000", "-o", "m")
    cli("encode", "m", "digits.npy", "-o", "codes.npz")
    codes = sparse.load_npz(tmp_path / "codes.npz")
    assert LinearSVC().fit(codes, digits[1][:300]).score(codes, digits[1][:300]) > 0.8
    assert len(set(KMeans(3, n_init=1).fit(codes).labels_)) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is in other units elsewhere")
def test_a_stream_of_black_frames_takes_bounded_memory():
    script = """
import resource, numpy, striate
online, peaks = striate.OnlineHierarchy("video-complex"), []
for frames in (30, 300):
    for _ in range(frames):
        online.step(numpy.zeros((144, 180)))
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
assert peaks[1] - peaks[0] < 30_000, peaks
"""
    subprocess.run([sys.executable, "-c", script], check=True)
