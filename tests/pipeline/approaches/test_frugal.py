import numpy as np

from support import experiment, problem_of, trace_of, untimed


def test_the_lineages_narrow_and_validation_never_falls(tmp_path):
    trace = trace_of(problem_of(experiment(tmp_path, timesteps=10, budget=60)), "frugal")
    assert trace[0].lineages >= 6 and trace[-1].lineages <= 2
    assert np.diff([row.validation_score for row in trace]).min() >= 0
    assert 45 <= sum(row.evaluations for row in trace) <= 60


def test_it_ignores_the_settings_of_the_ga(tmp_path):
    first, second = (
        trace_of(problem_of(experiment(tmp_path, budget=12, population=size, generations=size)), "frugal")
        for size in (4, 20)
    )
    assert untimed(first) == untimed(second)


def test_a_small_budget_never_ends_near_chance(tmp_path):
    file = experiment(tmp_path, timesteps=10, budget=30)
    assert min(trace_of(problem_of(file, run), "frugal")[-1].test_score for run in range(8)) > 0.4
