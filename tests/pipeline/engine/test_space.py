import numpy as np
import pytest

from onmar.pipeline import Chromosome, Interval


def draws(low, high):
    space, rng = Chromosome({"x": Interval(low, high)}), np.random.default_rng(0)
    return [space.sample(rng)["x"] for _ in range(500)]


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-4, 0), (1e-5, 0.1), (0.5, 0.99), (0.9, 1), (10, 1000), (3, 3)])
def test_an_ordinary_interval_gives_three_significant_digits(low, high):
    uniform = np.random.default_rng(0).uniform(low, high, 500)
    assert draws(low, high) == [min(max(float(f"{value:.3g}"), low), high) for value in uniform]


@pytest.mark.parametrize(("low", "high"), [(0.999, 0.99999), (1000, 1001), (-1.001, -1), (1, 1 + 1e-9), (0.99, 1)])
def test_a_narrow_interval_is_covered_evenly(low, high):
    values = draws(low, high)
    assert len(set(values)) > 90 and low <= min(values) and max(values) <= high
    assert np.histogram(values, 10, (low, high))[0].min() > 25
