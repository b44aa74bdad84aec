from functools import partial
from itertools import combinations

import numpy as np
import pytest
import torch

from onmar.pipeline.applications.cnn.genes import LAYER_GENES, TRAINING_GENES, CnnSpace, sides
from onmar.pipeline.applications.cnn.network import OPTIMISERS, forward, stages

from support import experiment, problem_of

CONVOLUTION = {"width": 16, "batch_norm": False, "activation": "relu", "dropout": 0.0, "pooling": "max"}
DENSE = {"width": 64, "batch_norm": False, "activation": "relu", "dropout": 0.0}
DESIGN = {"convolutions": [CONVOLUTION] * 2, "dense": [DENSE], "optimiser": "adam", "learning_rate_factor": 2.0}


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return problem_of(experiment(tmp_path_factory.mktemp("cnn"), "cnn", trial_batches=7)).application(2)


def trained(cnn, design, epochs=3):
    state = cnn.start()
    for seed in range(epochs):
        state = cnn.step(state, design, np.random.default_rng(seed))
    return state


def changed(design, stack, depth, **genes):
    return design | {stack: [layer | genes if index == depth else layer for index, layer in enumerate(design[stack])]}


def outputs(cnn, design, weights):
    return forward(stages(design), weights, cnn.images("validation", np.arange(100)))


@pytest.mark.parametrize(
    ("stack", "gene"),
    [
        *((stack, gene) for stack, genes in LAYER_GENES.items() for gene in genes),
        *((None, gene) for gene in TRAINING_GENES),
    ],
)
def test_every_option_runs_and_differs_from_every_other(cnn, stack, gene):
    designs = [
        changed(DESIGN, stack, 0, **{gene: option}) if stack else DESIGN | {gene: option}
        for option in (LAYER_GENES[stack] if stack else TRAINING_GENES)[gene]
    ]
    found = [
        outputs(cnn, design, cnn.trial(cnn.start(), design, np.random.default_rng(0)).weights) for design in designs
    ]
    assert not any(torch.equal(first, second) for first, second in combinations(found, 2))


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "gelu"])
@pytest.mark.parametrize("batch_norm", [False, True])
def test_widening_preserves_the_outputs(cnn, activation, batch_norm):
    design = DESIGN
    for place in (("convolutions", 0), ("convolutions", 1), ("dense", 0)):
        design = changed(design, *place, activation=activation, batch_norm=batch_norm)
    state = trained(cnn, design, 1)
    for place in (("convolutions", 0), ("convolutions", 1), ("dense", 0)):
        wider = changed(design, *place, width=128)
        assert torch.allclose(
            outputs(cnn, wider, cnn.inherited(state, wider)), outputs(cnn, design, state.weights), atol=1e-4
        )


@pytest.mark.parametrize(
    "change",
    [
        {"convolutions": [CONVOLUTION, CONVOLUTION | {"pooling": "none"}, CONVOLUTION]},
        {
            "convolutions": [
                CONVOLUTION,
                CONVOLUTION,
                CONVOLUTION | {"pooling": "none", "batch_norm": True, "width": 32},
            ]
        },
        {"dense": [DENSE, DENSE | {"width": 128}]},
        {"dense": [DENSE | {"batch_norm": True}]},
    ],
)
def test_inserting_a_relu_layer_or_batch_norm_preserves_the_outputs(cnn, change):
    state = trained(cnn, DESIGN)
    found = outputs(cnn, DESIGN | change, cnn.inherited(state, DESIGN | change))
    assert torch.allclose(found, outputs(cnn, DESIGN, state.weights), atol=0.02)


@pytest.mark.parametrize("genes", [{"width": 8}, {"pooling": "none"}, {"activation": "elu"}])
def test_other_changes_keep_much_of_what_was_learned(cnn, genes):
    state, design = trained(cnn, DESIGN, 6), changed(DESIGN, "convolutions", 1, **genes)
    answers = outputs(cnn, design, cnn.inherited(state, design)).argmax(1)
    assert (answers == outputs(cnn, DESIGN, state.weights).argmax(1)).float().mean() > 0.7


@pytest.mark.parametrize("name", ["Adam", "Adagrad", "SGD"])
def test_the_fast_optimisers_train_as_the_plain_ones_do(cnn, name, monkeypatch):
    design = DESIGN | {"optimiser": name.lower()}
    start = trained(cnn, design, 1)
    fast = cnn.trial(start, design, np.random.default_rng(0))
    plain = partial(getattr(torch.optim, name), foreach=False, **({"momentum": 0.9} if name == "SGD" else {}))
    monkeypatch.setitem(OPTIMISERS, name.lower(), (plain, OPTIMISERS[name.lower()][1]))
    torch.testing.assert_close(
        fast.weights, cnn.trial(start, design, np.random.default_rng(0)).weights, atol=1e-4, rtol=0
    )


def test_an_unchanged_part_keeps_its_optimiser_state(cnn):
    state = trained(cnn, DESIGN, 1)
    after = cnn.trial(state, changed(DESIGN, "dense", 0, width=128), np.random.default_rng(0))
    assert after.memory["convolutions0.weight:step"] == state.memory["convolutions0.weight:step"] + 7
    assert after.memory["dense0.weight:step"] == 7


def test_any_design_can_follow_any_other_without_changing_the_old_state(cnn):
    rng, state = np.random.default_rng(0), cnn.start()
    for turn in range(40):
        design = cnn.space.mutate(state.design, 1, rng) if turn % 3 else cnn.space.sample(rng)
        before = {name: array.copy() for name, array in cnn.save(state).items()}
        after = cnn.trial(state, design, np.random.default_rng(turn))
        assert all(np.array_equal(before[name], array) for name, array in cnn.save(state).items())
        again = cnn.trial(cnn.load(before), design, np.random.default_rng(turn))
        assert all(torch.equal(after.weights[name], weight) for name, weight in again.weights.items())
        state = after


@pytest.mark.parametrize("image", [(8, 8, 1), (28, 28, 1), (64, 48, 3)])
def test_designs_stay_valid_within_budget_and_of_one_encoded_length(image):
    space, rng, lengths, depths = (
        CnnSpace(image, 10, 1000 * image[0] * image[1]),
        np.random.default_rng(0),
        set(),
        set(),
    )
    design = space.sample(rng)
    for _ in range(150):
        for design in (*space.crossover(design, space.sample(rng), rng), space.mutate(design, 1, rng)):  # noqa: B020
            assert sum(space.costs(design)) <= space.budget and min(sides(design, image)[-1]) >= 1
            lengths.add(len(space.encode(design)))
            depths |= {len(design["convolutions"]), len(design["dense"])}
    assert len(lengths) == 1 and {1, 2, 3} <= depths <= set(range(1, 7))


def test_costs_are_multiply_adds():
    assert CnnSpace((28, 28, 1), 10, 0).costs(DESIGN) == [784 * 9 * 16, 196 * 9 * 16 * 16, 49 * 16 * 64, 640]


def test_meta_features_are_defined_and_the_landscape_runs_from_the_old_weights_to_the_new(cnn):
    state = trained(cnn, DESIGN, 2)
    found = cnn.meta_features(state, "validation", np.random.default_rng(0))
    assert set(found) == set(cnn.feature_names) and np.isfinite(list(found.values())).all()
    assert found["held_out_accuracy"] == cnn.score(state, "validation").accuracy
    old, middle, new = cnn.landscape(state, 8, np.random.default_rng(0))(np.repeat([[0], [0.5], [1]], 8, axis=1))
    assert old < middle < new
