import pickle

import numpy as np
import pytest
import striate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from striate import ICA, MarkovRandomField, TopographicICA, VarianceComponents


def mixture(count, rows=5000, seed=0):
    rng = np.random.default_rng(seed)
    shape = (rows, count // 2)
    sources = np.hstack([rng.laplace(size=shape), rng.uniform(-2.4, 2.4, shape)])
    mixing = rng.standard_normal((count, count))
    return sources @ mixing.T + 2, mixing


def amari(product):
    sizes = np.abs(product)
    excess = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(sizes) * (len(sizes) - 1))


@pytest.mark.parametrize("count", [4, 16, 32])
def test_mixtures_are_unmixed_as_well_as_fastica_does(count):
    X, mixing = mixture(count)
    ours, theirs = (kind(count, random_state=0).fit(X) for kind in (ICA, FastICA))
    assert amari(ours.components_ @ mixing) < 1.03 * amari(theirs.components_ @ mixing)
    assert amari(ours.components_ @ theirs.mixing_) < 1e-3


def test_the_attributes_mean_what_they_do_in_scikit_learn(patches):
    model = ICA(random_state=0).fit(patches)
    assert (model.rank_, model.components_.shape, model.mixing_.shape) == (63, (63, 64), (64, 63))
    sources = model.transform(patches)
    assert_allclose(sources, (patches - model.mean_) @ model.components_.T, atol=1e-3)
    assert_allclose(np.cov(sources.T, bias=True), np.eye(63), atol=1e-3)
    assert_allclose(sources @ model.mixing_.T + model.mean_, patches, atol=1e-4)
    assert_allclose(model.inverse_transform(sources), patches, atol=1e-4)
    again = ICA(components_init=model.components_).fit(patches)
    assert again.n_iter_ <= 3 and model.converged_
    assert_allclose(again.components_, model.components_, atol=0.1)


def test_a_budget_of_draws_is_kept_and_falling_short_warns(patches):
    with pytest.warns(ConvergenceWarning, match="5 passes"):
        model = ICA(n_draws=5 * len(patches), random_state=0).fit(patches)
    assert (model.n_iter_, model.converged_) == (5, False)


def test_a_map_pools_energies_and_says_when_it_cannot_be_filled(patches):
    model = TopographicICA((5, 6), tol=0.01, random_state=0).fit(patches)
    assert_array_equal(model.pools_.sum(axis=1), 9)
    expected = np.sqrt(model.transform(patches) ** 2 @ model.pools_.T)
    assert_allclose(model.energies(patches), expected, atol=1e-4)
    with pytest.raises(ValueError, match="63 directions"):
        TopographicICA((8, 8)).fit(patches)
    with pytest.warns(UserWarning, match="the map is 7x7"):
        TopographicICA(tol=1).fit(patches)


def test_the_rules_chain_in_a_pipeline_and_a_field_hands_over_its_neighbourhoods(patches):
    sources = ICA(20, random_state=0).fit_transform(patches)
    pools = MarkovRandomField(random_state=0).fit(sources).neighbourhoods(4)
    assert_array_equal(TopographicICA(neighbourhoods=pools, tol=1).fit(patches).pools_, pools)
    chain = make_pipeline(ICA(20), VarianceComponents(6, n_passes=5), MarkovRandomField(3))
    top = chain.fit_transform(patches)
    assert top.shape == (len(patches), 3)
    assert_array_equal(pickle.loads(pickle.dumps(chain)).transform(patches), top)


def test_the_command_line_learns_reports_and_opens_the_same(cli, tmp_path):
    X, mixing = mixture(4)
    np.save(tmp_path / "x.npy", X)
    layer = cli("train", "x.npy", "--layer", "rule=ica", "--layer", "rule=field", "-o", "m")
    assert (layer["layers"][0]["whitening_rank"], layer["layers"][0]["converged"]) == (4, True)
    node = striate.Hierarchy.load(tmp_path / layer["model"]).layers_[0].node
    assert amari(node.unmixing @ mixing) < 0.02

    cli("export", layer["model"], "--neighbourhoods", 1, "-o", "map.toml")
    again = cli("train", "x.npy", "--config", "map.toml", "--set", "layer1.passes=1")["layers"][0]
    assert (again["rule"], again["converged"]) == ("tica", False)

    model = ICA(random_state=0).fit(X)
    model.save(tmp_path / "ica.safetensors")
    cli("encode", "ica.safetensors", "x.npy", "-o", "sources.npy")
    assert_array_equal(np.load(tmp_path / "sources.npy"), model.transform(X))
