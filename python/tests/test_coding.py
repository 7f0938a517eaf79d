import tracemalloc

import numpy as np
import pytest
import striate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import lars_path, orthogonal_mp


@pytest.mark.filterwarnings("ignore:Orthogonal matching pursuit ended")
def test_classic_pursuit_agrees_with_scikit_learn(patches):
    X, D = patches[:200].astype(float), patches[-256:].astype(float)
    codes = striate.omp(X, D, 10)
    assert isinstance(codes, sparse.csr_array) and codes.dtype == np.float32
    assert_allclose(
        codes.toarray(), orthogonal_mp(D.T.astype(float), X.T, n_nonzero_coefs=10).T, atol=1e-4
    )
    bounded = orthogonal_mp(D.T, X.T, tol=0.3**2).T
    # Now and then scikit-learn gives up early, with a warning.
    met = np.linalg.norm(X - bounded @ D, axis=1) <= 0.3
    assert met.mean() > 0.95
    assert_allclose(striate.omp(X[met], D, max_error=0.3).toarray(), bounded[met], atol=1e-3)


@pytest.mark.parametrize("alpha", [0.15, 0.01])
def test_the_lasso_agrees_with_scikit_learn(patches, alpha):
    X, D = patches[:30], patches[-256:]
    paths = [
        lars_path(D.T.astype(float), x.astype(float), alpha_min=alpha / 64, method="lasso")
        for x in X
    ]
    assert_allclose(
        striate.lasso(X, D, alpha).toarray(), [path[2][:, -1] for path in paths], atol=2e-3
    )


def test_positive_and_full_pursuits_are_least_squares(patches):
    X, D = patches[:20], patches[-30:]
    assert_allclose(
        striate.omp(X, D, 30, positive=True).toarray(), [nnls(D.T, x)[0] for x in X], atol=1e-4
    )
    assert_allclose(
        striate.omp(X, D, 30).toarray(), np.linalg.lstsq(D.T, X.T, rcond=None)[0].T, atol=1e-4
    )


def test_a_mask_is_the_same_as_leaving_columns_out(patches):
    X, D, seen = patches[:50].copy(), patches[-100:], np.arange(64) % 3 > 0
    X[:, ~seen] = np.nan
    assert_allclose(
        striate.omp(X, D, 4, mask=seen).toarray(),
        striate.omp(X[:, seen], D[:, seen], 4).toarray(),
        atol=1e-4,
    )
    assert_allclose(
        striate.lasso(X, D, 0.1, mask=~np.isnan(X)).toarray(),
        striate.lasso(X[:, seen], D[:, seen], 0.1).toarray(),
        atol=1e-4,
    )


def test_nearest_is_the_greatest_cosine(patches):
    index, cosine = striate.nearest(3 * patches[:500], patches[-77:])
    products = patches[:500] @ patches[-77:].T
    assert_array_equal(index, products.argmax(axis=1))
    assert_allclose(cosine, products.max(axis=1), atol=1e-5)


def test_any_dtype_and_layout_gives_the_same_codes():
    rng = np.random.default_rng(0)
    X, D = rng.integers(0, 100, (40, 9)), rng.standard_normal((20, 9))
    single = X.astype(np.float32)
    read_only = single.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + single.tobytes(), np.float32, offset=1).reshape(X.shape)
    forms = [X.astype(dtype) for dtype in ("u1", "i2", "f2", "f8", ">f4", object)]
    forms += [
        np.asfortranarray(single),
        single[::-1].copy()[::-1],
        np.repeat(single, 2, axis=1)[:, ::2],
        read_only,
        unaligned,
        X.tolist(),
    ]
    for form in forms:
        assert_array_equal(striate.omp(form, D, 3).toarray(), striate.omp(single, D, 3).toarray())
    assert striate.omp(X[0], D, 3).shape == (1, 20)
    assert striate.omp(X[:0], D, 3).shape == (0, 20)


def test_float32_is_not_copied():
    X = np.ones((20_000, 100), np.float32)
    X[:, 0] = np.arange(len(X))
    tracemalloc.start()
    striate.nearest(X, X[:3])
    striate.omp(X, X[:3], 1)
    striate.SphericalClustering(2, n_draws=1000).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: striate.omp([[1, 2], [3, np.nan]], np.eye(2), 1), "NaN at row 1, column 1"),
        (lambda: striate.omp([[1e300, 2]], np.eye(2), 1), "inf at row 0, column 0"),
        (lambda: striate.omp(np.eye(3), np.eye(2), 1), "expected 2 columns"),
        (lambda: striate.omp(np.eye(2), np.eye(2), -1), "n_nonzero"),
        (lambda: striate.omp(np.eye(2), np.eye(2), 1, selection="best"), "selection"),
        (lambda: striate.omp(np.eye(2), np.eye(2), 1, mask=np.ones((3, 2), bool)), "mask"),
        (lambda: striate.omp(np.eye(2) * 1j, np.eye(2), 1), "real numbers"),
        (lambda: striate.omp(np.ma.masked_equal(np.eye(2), 0), np.eye(2), 1), "masked array"),
        (lambda: striate.lasso(np.eye(2), np.eye(2), -1), "alpha"),
        (lambda: striate.nearest(np.eye(2), np.eye(2), n_threads=0), "n_threads"),
    ],
)
def test_bad_input_is_a_value_error_that_names_it(call, message):
    with pytest.raises(ValueError, match=message):
        call()
