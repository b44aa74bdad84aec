import numpy as np
import pytest

from onmar.pipeline.engine.meta_features import imbalance
from onmar.pipeline.features.landscape import NAMES, describe, latin_hypercube

SHAPES = (
    lambda x, rng: np.sum((x - rng.random(x.shape[1])) ** 2, axis=1),
    lambda x, rng: np.sum(x**2 - np.cos(12 * x), axis=1),
    lambda x, rng: rng.random(len(x)),
    lambda x, rng: np.round(x @ rng.random(x.shape[1]) + 0.1 * rng.standard_normal(len(x)), 1),  # ties
    lambda x, rng: np.maximum(np.sin(5 * x).sum(axis=1) + 0.2 * rng.random(len(x)), 0.1),  # a plateau at the best value
    lambda x, rng: np.minimum(np.abs(x - 0.5).max(axis=1) + 0.02 * rng.random(len(x)), 0.45),  # one at the worst
    lambda x, rng: rng.binomial(500, 0.3 + 0.02 * x[:, 0]) / 500,  # error rates
)


@pytest.mark.parametrize("seed", [*range(28), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(28, 100))])
def test_the_features_equal_pflaccos(seed):
    pytest.importorskip("pflacco")
    rng = np.random.default_rng(seed)
    points = latin_hypercube(*[(100, 8), (50, 2), (60, 3), (80, 5)][seed % 4], rng)
    values = SHAPES[seed % len(SHAPES)](points, rng)
    ours = describe(points, values)
    assert np.isfinite(list(ours.values())).mean() > 0.8
    assert ours == pytest.approx(describe(points, values, "pflacco"), rel=1e-6, abs=1e-11, nan_ok=True)


def test_a_flat_landscape_has_no_features():
    found = describe(latin_hypercube(50, 2, np.random.default_rng(0)), np.ones(50))
    assert list(found) == list(NAMES) and np.isnan(list(found.values())).all()


def test_a_latin_hypercube_has_one_point_in_each_stratum():
    strata = (latin_hypercube(100, 8, np.random.default_rng(0)) * 100).astype(int)
    assert (np.sort(strata, axis=0) == np.arange(100)[:, None]).all()


def test_imbalance_is_one_minus_the_relative_entropy():
    assert imbalance(np.array([0, 0, 1, 1])) == pytest.approx(0)
    assert imbalance(np.array([0, 0, 0, 1])) == pytest.approx(1 - 0.811278, abs=1e-6)
