import numpy as np
import pytest

from scripts.worked_examples import EXAMPLES

pytestmark = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)


def test_published_centres_reproduce_published_result(example):
    result = example.fit_from_published_centres()

    assert (result.labels + 1).tolist() == example.load_table()[1].tolist()
    assert tuple(np.bincount(result.labels)) == example.sizes
    assert result.error == pytest.approx(example.error, abs=1e-4)
    np.testing.assert_allclose(result.centres, example.centres, atol=1e-4)


def test_defaults_find_the_optimum_for_every_seed(example):
    assert example.count_optimal_seeds() == 100
