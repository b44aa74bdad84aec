from itertools import combinations

import numpy as np
import pytest

from onmar.pipeline.applications.clustering.genes import GENES

from support import experiment, problem_of

BASE = {gene: options[0] for gene, options in GENES.items()} | {"initialisation": "k-means++", "step": "addition"}


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    return problem_of(experiment(tmp_path_factory.mktemp("genes"), inner_iterations=8)).application(2)


def outcome(application, state, design, seed):
    return application.step(state, design, np.random.default_rng(seed)).membership.tobytes()


@pytest.mark.parametrize("gene", GENES)
def test_every_option_runs_and_differs_from_every_other(application, gene):
    design = BASE | ({"step": gene} if gene in GENES["step"] else {})
    states = [application.step(application.start(), BASE, np.random.default_rng(seed)) for seed in range(6)]
    if gene == "initialisation":
        states = [application.start()] * 2
    effects = {
        option: [outcome(application, state, design | {gene: option}, seed) for seed, state in enumerate(states)]
        for option in GENES[gene]
    }
    assert not [pair for pair in combinations(effects, 2) if effects[pair[0]] == effects[pair[1]]]


def test_genes_outside_the_effective_design_change_nothing(application):
    rng, state = np.random.default_rng(0), application.start()
    for seed in range(120):
        state = application.start() if seed % 10 == 0 else state
        design, before = application.space.sample(rng), state.membership.copy()
        twin = application.space.sample(rng) | application.effective(state, design)
        after, twins = (application.step(state, each, np.random.default_rng(seed)) for each in (design, twin))
        assert np.array_equal(after.membership, twins.membership)
        assert application.score(after, "test") == application.score(twins, "test")
        assert np.array_equal(state.membership, before)
        assert np.allclose(after.membership.sum(axis=0), 1, atol=0.5)
        state = after


@pytest.mark.parametrize(("step", "change"), [("addition", 0), ("removal", -1), ("merging", -1), ("splitting", 1)])
def test_a_step_changes_the_number_of_clusters_as_its_name_says(application, step, change):
    rng = np.random.default_rng(0)
    state = application.step(application.start(), BASE, rng)
    assert len(application.step(state, BASE | {"step": step}, rng).membership) == len(state.membership) + change


def test_every_meta_feature_is_defined_for_an_ordinary_clustering(application):
    rng = np.random.default_rng(0)
    state = application.step(application.start(), BASE, rng)
    found = application.meta_features(state, "validation", rng)
    assert set(found) == set(application.feature_names) and np.isfinite(list(found.values())).all()
    assert found["accuracy"] == application.score(state, "validation").accuracy
    assert np.ptp(application.landscape(state, 8, rng)(rng.random((20, 8)))) > 0
