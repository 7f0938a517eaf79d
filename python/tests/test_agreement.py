"""Two ways to one answer must agree."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import striate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from striate import ICA, DictionaryLearning, Hierarchy, SphericalClustering

ESTIMATORS = [
    SphericalClustering(3, n_draws=3000),
    SphericalClustering(3, thesis=True, n_draws=3000, init=np.eye(3, 8)),
    DictionaryLearning(10, 2, n_draws=3000),
    DictionaryLearning(10, alpha=0.5, transform_n_nonzero_coefs=3, n_draws=3000),
    DictionaryLearning(10, 2, transform_alpha=0.2, positive_code=True, sparse_output=True),
    ICA(5, algorithm="infomax"),
    striate.SubspaceICA(6, 2),
    striate.TopographicICA((2, 3), (1, 2)),
    striate.TopographicICA(neighbourhoods=np.eye(4) + np.eye(4, k=1)),
    striate.VarianceComponents(3, n_passes=3),
    striate.MarkovRandomField(n_passes=3),
    striate.MarkovRandomField(3, n_passes=3),
    Hierarchy([{"neurons": 3, "samples": 3000}, {"neurons": 2, "samples": 3000}], layer=1),
    Hierarchy([{"neurons": 3, "patch": 2}], sample_shape=(2, 4), pool="max", regions=(1, 2)),
]


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return rng.laplace(size=(2000, 8)) @ rng.standard_normal((8, 8))


def answers(model, X):
    found = {"names": model.get_feature_names_out(), "inputs": model.n_features_in_}
    for method in ("transform", "predict", "score", "energies"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(X)
    if hasattr(model, "inverse_transform") and not getattr(model, "pool", None):
        found["inverse"] = model.inverse_transform(found["transform"])
    for name in ("components_", "cluster_centers_", "mixing_", "mean_", "n_iter_", "couplings_"):
        found[name] = getattr(model, name, None)
    return {name: own.toarray() if sparse.issparse(own) else own for name, own in found.items()}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda own: type(own).__name__)
def test_a_loaded_estimator_answers_as_the_saved_one(estimator, X, tmp_path):
    model = clone(estimator).set_params(random_state=0).fit(X)
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    if isinstance(model, Hierarchy):
        loaded.n_features_in_ = X.shape[1]
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_equal(answers(copy, X), answers(model, X))
    if getattr(model, "init", None) is None:
        assert_array_equal(
            answers(clone(loaded).fit(X), X)["transform"], answers(model, X)["transform"]
        )


def test_an_estimator_saved_as_a_hierarchy_answers_the_same(X, tmp_path):
    model = SphericalClustering(3, n_draws=3000).fit(X)
    model.save(tmp_path / "model")
    loaded = Hierarchy.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_allclose(cosines := loaded.transform(X), model.transform(X), atol=1e-6)
    assert_array_equal(loaded.inverse_transform(cosines), model.inverse_transform(cosines))
    with pytest.raises(ValueError, match="found a spherical layer, expected ica or infomax"):
        ICA.load(tmp_path / "model")


def test_an_estimator_loads_a_model_that_it_did_not_save(X, tmp_path):
    model = Hierarchy([{"rule": "tica", "grid": "2x3", "window": "1x2"}]).fit(X)
    model.save(tmp_path / "model")
    loaded = striate.TopographicICA.load(tmp_path / "model", n_threads=1)
    assert (loaded.grid, loaded.window, loaded.n_threads) == ((2, 3), (1, 2), 1)
    assert_array_equal(loaded.transform(X), model.transform(X))
    Hierarchy([{"neurons": 3, "remove_mean": True}]).fit(X).save(tmp_path / "model")
    with pytest.raises(ValueError, match="remove_mean"):
        SphericalClustering.load(tmp_path / "model")


def test_a_hierarchy_inverts_as_ica_does_or_refuses(X):
    model = Hierarchy([{"rule": "ica"}]).fit(X + 100)
    assert_allclose(model.inverse_transform(model.transform(X + 100)), X + 100, atol=1e-3)
    for layer in (
        {"rule": "variance", "neurons": 3},
        {"rule": "field"},
        {"rule": "ica", "output": "magnitudes"},
        {"rule": "isa", "output": "energies"},
    ):
        model = Hierarchy([layer]).fit(X)
        with pytest.raises(ValueError, match="cannot be inverted"):
            model.inverse_transform(model.transform(X))


def test_predict_gives_the_winners_whatever_their_signs(X):
    model = Hierarchy([{"rule": "sparse", "neurons": 6, "nonzeros": 1, "samples": 3000}]).fit(X)
    assert (model.transform(X).min(axis=1) < 0).mean() > 0.3
    assert_array_equal(model.predict(X), model.winners(X))


def test_chunks_that_are_each_standardised_count_as_new_rows(X):
    model = ICA(random_state=0).fit(X + 0.05)
    mean = model.mean_
    for start in (0, 200, 400):
        chunk = X[start : start + 1536]
        model.partial_fit((chunk - chunk.mean(axis=0)) / chunk.std(axis=0))
    assert_array_equal(model.mean_, mean)


@pytest.mark.parametrize("preset", ["audio", "audio-classify"])
def test_a_recipe_for_sound_takes_a_matrix_as_sounds_however_it_is_given(preset):
    sounds = np.random.default_rng(0).standard_normal((5, 3000))
    settings = {"layer1.samples": 2000, "layer1.neurons": 5}
    expected = Hierarchy(preset, settings=settings, axes="nt").fit_transform(sounds)
    for recipe in (preset, striate.presets()[preset]):
        assert_array_equal(Hierarchy(recipe, settings=settings).fit_transform(sounds), expected)


def test_threads_take_turns(X):
    model, online = SphericalClustering(4), striate.OnlineHierarchy([{"neurons": 4}])

    def work(_):
        for row in X[:20]:
            model.partial_fit(X).predict(X)
            online.step(row)
            online.output(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert model.node_.usage["offered"] == 4 * 20 * len(X)
