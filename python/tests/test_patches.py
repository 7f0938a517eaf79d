import numpy as np
import pytest
import striate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction import image as reference


def test_images_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    for shape in [(9, 11), (9, 11, 3)]:
        image = rng.random(shape, np.float32)
        patches = striate.extract_patches(image, (3, 4))
        assert_array_equal(patches, reference.extract_patches_2d(image, (3, 4)))
        changed = rng.random(patches.shape)
        assert_allclose(
            striate.assemble_patches(changed, shape),
            reference.reconstruct_from_patches_2d(changed, shape),
            atol=1e-6,
        )


@pytest.mark.parametrize(
    ("shape", "size", "stride", "count"),
    [
        ((3, 4), 3, 1, 2),
        ((5, 5), 2, 2, 9),
        ((11,), 4, 3, 4),
        ((11, 2), (4,), 3, 4),
        ((5, 6, 7), (2, 3, 4), (2, 3, 2), 18),
        ((4, 4, 4, 3), (2, 2, 2), 2, 8),
    ],
)
def test_reassembly_gives_back_the_edges_too(shape, size, stride, count):
    array = np.random.default_rng(0).random(shape)
    patches = striate.extract_patches(array, size, stride)
    assert len(patches) == count
    assert_allclose(striate.assemble_patches(patches, shape, stride), array, atol=1e-6)


def test_a_few_large_patches_need_little_memory():
    image = np.arange(4_000_000).reshape(2000, 2000)
    patches = striate.extract_patches(image, 100, max_patches=20, random_state=0)
    assert len(set(patches[:, 0, 0])) == 20
    assert_array_equal(
        patches - patches[:, :1, :1], np.broadcast_to(image[:100, :100], patches.shape)
    )


def test_a_patch_that_does_not_fit_is_refused_with_both_sizes():
    with pytest.raises(ValueError, match=r"\[10, 10\].*\[8, 8\]"):
        striate.extract_patches(np.ones((8, 8)), 10)
