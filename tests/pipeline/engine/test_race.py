import numpy as np
import pytest
import torch

from onmar.pipeline.applications import neural
from onmar.pipeline.applications.cnn import network, quick
from onmar.pipeline.applications.cnn.genes import ACTIVATIONS
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.common.errors import Diverged, InputError
from onmar.pipeline.engine import evaluation
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.engine.race import Raced, as_fitness
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from onmar.pipeline.storage.evaluations import evaluation_tables

from support import SMALL_VIDEO, experiment, problem_of, trace_of, untimed

CELL = Cell("cnn", "digits", "baseline", 0)
SMALL = {"datasets": {"digits": {"limit": 320}}}
KINDS = {
    "plain": ("cnn", {"batch_size": 24}),
    "modern": ("cnn", {"training": "modern", "multiply_adds_per_pixel": 2000}),
    "pretrained": ("cnn", {"pretrained": "shufflenet_v2_x1_0", "weights": "random", "input_size": 32}),
    "video": ("video", SMALL_VIDEO | {"batch_size": 8}),
}


def raced(folder, kind="plain", **settings):
    application, keys = KINDS[kind]
    keys = {"trials": "raced", "timesteps": 2, "population": 16, "generations": 2} | keys | settings
    return problem_of(experiment(folder, application, top=SMALL, **keys))


def baseline(problem, observe=lambda *_: None, **options):
    return run_cell(problem, APPROACHES["baseline"], observe, **options)[0]


def scores(progress):
    return untimed(progress.trace), [row._replace(cpu_seconds=None) for row in progress.record]


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return raced(tmp_path_factory.mktemp("raced"), multiply_adds_per_pixel=1000)


@pytest.fixture(scope="module")
def undisturbed(problem, tmp_path_factory):
    """With a checkpoint from the moment when the second search has scored its first finished trial."""
    path = tmp_path_factory.mktemp("checkpoint") / "run.npz"

    def save(progress, application):
        if progress.trace and sum(key.startswith("finish") for key in progress.tried) == 1 and not path.exists():
            write_checkpoint(path, CELL, Checkpoint(progress, "", ""), application)

    return baseline(problem, save), path


def test_only_the_best_beginnings_and_the_current_design_finish_and_the_best_of_those_wins(problem, undisturbed):
    progress, _ = undisturbed
    for t, row in enumerate(progress.trace):
        rows = [each for each in progress.record if each.timestep == t]
        finished = [each for each in rows if each.score > -1]
        assert len(rows) == row.evaluations and 2 <= len(finished) <= len(rows) / 4 and not row.diverged
        assert min(rows, key=lambda each: each.early_loss) in finished
        assert row.design in [each.effective for each in finished if each.score == max(e.score for e in finished)]
        if t:
            assert progress.trace[0].design in [each.effective for each in finished]
    (table,) = evaluation_tables(progress.record, CELL, problem.metric, with_scores=True)
    stored = table.to_pandas()
    assert stored.early_loss.notna().all() and stored.score.isna().any() and not stored.diverged.any()


def test_a_race_goes_on_from_its_middle_and_on_other_cores_to_the_same_scores(problem, undisturbed, monkeypatch):
    progress, path = undisturbed
    start = read_checkpoint(path, CELL, problem.settings).progress
    assert len(start.tried) > 8 and scores(baseline(problem, start=start)) == scores(progress)
    monkeypatch.setattr(evaluation, "WORTH_HELP", 0)
    assert scores(baseline(problem, cores=lambda: 2)) == scores(progress)


@pytest.mark.parametrize("kind", ["plain", "modern", "video", pytest.param("pretrained", marks=pytest.mark.slow)])
def test_a_trial_goes_on_from_where_it_was_and_trains_on_each_batch_once(tmp_path, monkeypatch, kind):
    application = raced(tmp_path, kind).application(2)
    rng = np.random.default_rng
    design = getattr(application.space, "start", None) or application.space.sample(rng(1))
    state = application.step(application.start(), design, rng(0))
    asked, numbered = [], neural.numbered
    monkeypatch.setattr(neural, "numbered", lambda *given: asked.append(numbered(*given)) or asked[-1])
    begun = application.begin_trial(state, design, rng(2))
    assert 0 < application.early_loss(begun, "validation") < 10
    finished = application.finish_trial(application.load(application.save(begun)), design, rng(2))
    assert len(asked[0]) == 1 < len(asked[1])
    trained_on = np.concatenate([batch for part in asked for _, batch in part])
    assert sorted(trained_on) == list(range(len(application.fold.rows["train"])))
    direct = application.finish_trial(begun, design, rng(2))
    assert np.array_equal(*(application.predict_proba(each, "test") for each in (finished, direct)))
    if kind in ("modern", "pretrained"):  # The others draw their dropout anew. Here that is only the augmentation.
        whole = application.predict_proba(application.trial(state, design, rng(2)), "test")
        assert np.abs(whole - application.predict_proba(finished, "test")).mean() < 0.03


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_quick_network_computes_what_the_plain_one_does(problem, activation):
    cnn = problem.application(2)
    layer = {"width": 8, "activation": activation, "dropout": 0.0}
    design = {"optimiser": "sgd", "learning_rate_factor": 1.0, "dense": [layer | {"width": 32, "batch_norm": True}]}
    poolings = {"max": True, "average": False, "none": True}
    design["convolutions"] = [layer | {"pooling": how, "batch_norm": norm} for how, norm in poolings.items()]
    stages, images = network.stages(design), cnn.images("train", np.arange(24))[:, :, :7, :7]
    weights = cnn.step(cnn.start(), design, np.random.default_rng(0)).weights
    images = torch.nn.functional.pad(images, (0, 2, 0, 2))  # An odd side, which pooling cuts.
    weights = {name: tensor.clone().requires_grad_(network.is_learned(name)) for name, tensor in weights.items()}
    first = weights["convolutions0.weight"]
    plain = network.forward(stages, weights, images, 0)
    fast = quick.forward(stages, weights, images, 0)
    assert torch.allclose(plain, fast, atol=1e-4)
    assert torch.allclose(*(torch.autograd.grad(each.square().sum(), first)[0] for each in (plain, fast)), atol=1e-2)
    with torch.no_grad():
        scored = quick.forward(*quick.folded(stages, weights), images)
        network.forward(stages, weights, images, 0)  # Its own statistics, which include the bias.
        assert torch.allclose(network.forward(stages, weights, images), scored, atol=1e-4)


def test_a_finished_trial_beats_a_stopped_one_and_that_beats_one_that_diverged():
    field = [Raced(None, 0.1, 0), Raced(0.2, 0.9, 0), Raced(-1, 0.0, 0), Raced(None, np.inf, 0), Raced(None, 1.5, 0)]
    assert as_fitness(field, -1) == [2, 3, 0, 0, 1]


def test_a_generation_that_diverges_at_once_is_counted_and_the_cell_goes_on(tmp_path, monkeypatch):
    def diverge(*_):
        raise Diverged

    monkeypatch.setattr("onmar.pipeline.applications.cnn.application.Cnn.begin_trial", diverge)
    (row,) = trace_of(raced(tmp_path, timesteps=1, population=3, generations=1))
    assert row.diverged == row.evaluations == 3 and row.test_accuracy > 0


def test_clustering_has_no_trials_to_race(tmp_path):
    with pytest.raises(InputError, match="trials"):
        problem_of(experiment(tmp_path, trials="raced"))
