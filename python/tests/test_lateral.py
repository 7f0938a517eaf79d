import pickle

import numpy as np
import pytest
import striate

COMPLEX = [dict(neurons=32, patch="8x8", stride="3x3", complex=4, tau=8, transitions=True)]
STROKES = dict(rule="sparse", neurons=24, nonzeros=3, patch=7, stride=7, remove_mean=False)


def drifting(orientation, frames=30):
    t, y, x = np.mgrid[:frames, :20, :20]
    angle = np.pi / 4 * orientation
    return np.sin(1.1 * (np.sin(angle) * x + np.cos(angle) * y) + 0.8 * t)[..., None]


@pytest.fixture(scope="module")
def clips():
    return np.stack([drifting(orientation) for orientation in range(4)])


@pytest.fixture(scope="module")
def memory():
    digits = striate.load_digits()[0]
    layers = [dict(STROKES, associate=True), dict(rule="sparse", neurons=30, nonzeros=3)]
    layers = [dict(layer, samples=20_000) for layer in layers]
    return striate.Hierarchy(layers).fit(digits[50:]), digits[:50]


def test_pools_and_transitions_agree_with_numpy(clips):
    model = pickle.loads(pickle.dumps(striate.Hierarchy(COMPLEX).fit(clips)))
    layer, strengths, winners = model.layers_[0], model.simple_output(clips), model.winners(clips)
    pooled = strengths @ layer.complex.features.T
    np.testing.assert_allclose(model.transform(clips), pooled.reshape(4, -1), atol=1e-5)
    np.testing.assert_array_equal(winners, strengths.argmax(axis=-1))
    np.testing.assert_array_equal(layer.columns[5].activation_map(clips[0]), strengths[0, ..., 5])

    counts = np.zeros((32, 32))
    np.add.at(counts, (winners[:, :-1], winners[:, 1:]), 1)
    np.testing.assert_array_equal(layer.transitions.counts, counts)
    right = (layer.transitions.predict(winners[:, :-1]) == winners[:, 1:]).mean()
    assert model.prediction(clips).accuracy == pytest.approx(right)
    assert len(layer.transitions.replay(0, 5)) == 6
    assert len({model.show(view=view).png for view in ("features", "pools", "sequences")}) == 3
    assert layer.association is None


def test_a_stream_answers_and_becomes_a_hierarchy(clips, tmp_path):
    online = striate.OnlineHierarchy(COMPLEX, random_state=1)
    assert online.step(clips[0, 0, ..., 0]) is None
    for clip in [*clips] * 4:
        online.cut()
        answers = [online.step(frame) for frame in clip]
    assert answers[-1].shape == (5, 5, 4)
    np.testing.assert_array_equal(online.output(1), answers[-1])
    assert online.expected().shape == (5, 5)

    online.hierarchy().save(tmp_path / "model.safetensors")
    model = striate.Hierarchy.load(tmp_path / "model.safetensors")
    resumed = striate.OnlineHierarchy(model).step(clips[2, 0])
    np.testing.assert_allclose(resumed.ravel(), model.transform(clips[2:3, :1])[0], atol=1e-6)
    with pytest.raises(ValueError, match=r"frame.*as before"):
        online.step(np.ones((9, 9)))


def test_a_mask_keeps_what_is_observed_and_fills_the_rest(memory):
    model, digits = memory
    seen = np.ones((28, 28), bool)
    seen[14:] = False
    completed = model.reconstruct(np.where(seen, digits, np.nan), seen)
    np.testing.assert_array_equal(completed[:, seen], digits[:, seen])

    def error(guess):
        return ((guess - digits)[:, ~seen] ** 2).mean()

    assert error(completed) < 0.85 * error(digits.mean(axis=0))
    assert error(completed) < error(model.reconstruct(digits, seen, lateral="thesis"))
    alone = model.reconstruct(digits, seen, lateral=False)
    assert error(model.reconstruct(digits, seen, lateral=False, feedback=True)) < error(alone)
    assert model.layers_[0].association.covariance.shape == (16 * 24, 16 * 24)


def test_each_sample_may_have_its_own_mask_in_any_layout(memory):
    model, digits = memory
    seen = np.random.default_rng(0).random((3, 28, 28)) < 0.6
    expected = np.concatenate([model.reconstruct(digits[[at]], seen[at]) for at in range(3)])
    np.testing.assert_array_equal(model.reconstruct(digits[:3], seen), expected)

    flat = pickle.loads(pickle.dumps(model)).set_params(sample_shape=(28, 28))
    found = flat.reconstruct(digits[:3].reshape(3, -1), seen.reshape(3, -1))
    np.testing.assert_array_equal(found, expected.reshape(3, -1))
    turned = pickle.loads(pickle.dumps(model)).set_params(axes="nwh")
    np.testing.assert_array_equal(
        turned.reconstruct(digits[:3].swapaxes(1, 2), seen.swapaxes(1, 2)), expected.swapaxes(1, 2)
    )
    with pytest.raises(ValueError, match=r"mask.*\[5, 5\]"):
        model.reconstruct(digits, np.ones((5, 5)))
