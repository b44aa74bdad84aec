import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from onmar.pipeline.api.checks import check_application
from onmar.pipeline.applications.cnn.modern.augmentation import augmented
from onmar.pipeline.applications.cnn.modern.genes import looks_alike_in_a_mirror
from onmar.pipeline.applications.cnn.modern.network import carried_over, forward, initial_weights
from onmar.pipeline.backbones import STAGE_WIDTHS
from onmar.pipeline.backbones.networks import Backbone

from support import experiment, problem_of, trace_of

PRETRAINED = {"pretrained": "resnet18", "weights": "random", "input_size": 32}
SMALL = {"datasets": {"digits": {"limit": 300}}}


def problem_with(folder, **settings):
    return problem_of(experiment(folder, "cnn", top=SMALL, **{"timesteps": 3} | settings))


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    return problem_with(tmp_path_factory.mktemp("modern"), training="modern").application(2)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    return problem_with(tmp_path_factory.mktemp("pretrained"), **PRETRAINED).application(2)


def after(cnn, *changes):
    state = cnn.start()
    for seed, change in enumerate(changes):
        state = cnn.step(state, cnn.space.start | change, np.random.default_rng(seed))
    return state


@pytest.mark.parametrize("settings", [{"training": "modern"}, pytest.param(PRETRAINED, marks=pytest.mark.slow)])
def test_it_keeps_the_contract_of_an_application(tmp_path, settings):
    assert check_application(problem_with(tmp_path, **settings)) is None


def test_every_option_of_every_gene_gives_another_model(modern):
    for gene, options in modern.space.genes.items():
        outputs = {modern.predict_proba(after(modern, {gene: each}), "test").tobytes() for each in options}
        assert len(outputs) == len(options), gene


def test_the_regularisers_regularise(modern):
    def confidence(**change):
        return modern.predict_proba(after(modern, *[change] * 3), "train").max(axis=1).mean()

    def size(**change):
        return after(modern, *[change] * 3).weights["block1-0.scale"].norm()

    assert confidence(label_smoothing=0.2) < confidence(label_smoothing=0.0)
    assert size(weight_decay=0.2) < size(weight_decay=0.0)


def test_augmentation_only_shifts_and_flips():
    torch.manual_seed(0)
    images = torch.zeros(400, 1, 9, 9)
    images[:, 0, 4, 2] = 1

    def places(shift, flip):
        return {(row, column) for _, _, row, column in augmented(images, shift, flip).nonzero().tolist()}

    assert places(0, False) == {(4, 2)}
    assert places(0, True) == {(4, 2), (4, 6)}
    assert places(1, False) == {(row, column) for row in (3, 4, 5) for column in (1, 2, 3)}


def test_flips_are_on_at_first_only_for_classes_that_look_alike_in_a_mirror():
    digits = load_digits()
    images = digits.images[..., None]
    assert not looks_alike_in_a_mirror(images, digits.target)
    flipped = np.random.default_rng(0).random(len(images)) < 0.5
    assert looks_alike_in_a_mirror(np.where(flipped[:, None, None, None], images[:, :, ::-1], images), digits.target)


def test_a_network_that_grows_gives_the_same_outputs_at_first(modern):
    state = after(modern, {})
    images = modern.images("train", np.arange(40))
    larger = state.design | {"width": 2 * state.design["width"], "depth": 2}
    grown = carried_over(state.weights, initial_weights(larger, images, 10))
    torch.testing.assert_close(
        forward(modern.image, larger, grown, images), modern.logits(state.design, state.weights, images)
    )


def test_the_starting_design_learns_digits_in_either_precision(tmp_path):
    for precision in ("float32", "bfloat16"):
        file = experiment(tmp_path, "cnn", training="modern", precision=precision, timesteps=4, budget=4)
        assert trace_of(problem_of(file), "frugal")[-1].test_score > 0.93


def test_the_head_comes_first_and_depth_counts_the_stages_that_are_trained(pretrained):
    def stages(state):
        return {name[0] for name in state.weights if not name.startswith("head")}

    assert stages(after(pretrained, {"depth": 3})) == set()
    assert [stages(after(pretrained, {}, {"depth": depth})) for depth in range(4)] == [
        set(),
        {"2"},
        {"1", "2"},
        {"0", "1", "2"},
    ]


def test_every_gene_of_fine_tuning_changes_the_model(tmp_path):
    cnn = problem_of(
        experiment(tmp_path, "cnn", top={"datasets": {"digits": {"limit": 100}}}, **PRETRAINED | {"input_size": 96})
    ).application(2)
    changes = [{}, {"learning_rate": 1e-3}, {"weight_decay": 0.1}, {"label_smoothing": 0.0}, {"crop": 1.0}]
    outputs = {cnn.predict_proba(after(cnn, {}, {"depth": 2} | change), "test").tobytes() for change in changes}
    assert len(outputs) == len(changes)


@pytest.mark.parametrize("name", STAGE_WIDTHS)
def test_a_backbones_last_stage_gives_its_usual_features(name):
    backbone = Backbone(name)
    frames = 255 * torch.rand(1, 96, 96, 3, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        stages = backbone.of_every_stage(frames)
        assert stages.shape[1] == sum(STAGE_WIDTHS[name])
        torch.testing.assert_close(stages[:, -STAGE_WIDTHS[name][-1] :], backbone(frames), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": "random"}, "weights"),
        ({"precision": "bfloat16"}, 'needs training = "modern"'),
        ({"backbones": ["resnet18"]}, "one backbone"),
        ({"training": "newest"}, "modern"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, onmar, settings, message):
    status, _, messages = onmar("plan", experiment(tmp_path, "cnn", **settings))
    assert status == 2 and message in messages
