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


def test_a_log_interval_gives_each_decade_the_same_share():
    gene, rng = Interval(1e-5, 1e-1, log=True), np.random.default_rng(0)
    decades = np.histogram(np.log10([gene.draw(rng) for _ in range(4000)]), np.arange(-5, 0))[0]
    assert decades / 4000 == pytest.approx([0.25] * 4, abs=0.03)
    assert Chromosome({"x": gene}).encode({"x": 1e-3}) == pytest.approx([0.5])


@pytest.mark.parametrize("log", [False, True])
def test_an_integer_interval_gives_whole_numbers_and_both_ends(log):
    gene, rng = Interval(1, 4, log=log, integer=True), np.random.default_rng(0)
    values = [gene.draw(rng) for _ in range(4000)]
    assert set(values) == {1, 2, 3, 4} and {type(value) for value in values} == {int}
    assert values.count(1) / 4000 == pytest.approx(0.5 if log else 0.25, abs=0.03)


@pytest.mark.parametrize(
    ("ends", "kind", "cause"), [((0, 1), "log", "above 0"), ((1, 2.5), "integer", "whole"), ((2, 1), "log", "low end")]
)
def test_an_impossible_interval_is_refused(ends, kind, cause):
    with pytest.raises(ValueError, match=cause):
        Interval(*ends, **{kind: True})
