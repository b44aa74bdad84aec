import psutil
import pytest

from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine import evaluation
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.checkpoint import Checkpoint
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.preparation import prepare_experiment
from onmar.pipeline.storage.sharing import find_stem

from support import experiment, problem_of, trace_of, untimed


def stem_for(file, approach):
    manifest = prepare_experiment(load_experiment(str(file)))
    return find_stem(Folder(file.parent), Cell("clustering", "digits", approach, 0), manifest)


@pytest.mark.parametrize(
    ("leader", "follower", "shared"),
    [("onmar-knn", "baseline", 4), ("onmar-knn", "onmar-xgb", 4), ("offmar-knn", "offmar-xgb", 6)],
)
def test_a_cell_that_takes_a_stem_up_scores_and_counts_as_it_would_alone(tmp_path, leader, follower, shared):
    file = experiment(tmp_path, theta_p_relative=0.95)
    problem, stem = problem_of(file), stem_for(file, leader)

    def offer(progress, application):
        if not progress.tried:
            stem.offer(Checkpoint.here(progress, None), application)

    led = run_cell(problem, APPROACHES[leader], offer)[0].trace
    start = stem_for(file, follower).furthest(None)
    trace = run_cell(problem, APPROACHES[follower], lambda *_: None, start.progress)[0].trace
    assert len(start.progress.trace) == shared and untimed(trace) == untimed(trace_of(problem, follower))
    unpaid = sum(row.meta_features_cpu_seconds for row in led[:shared]) * (follower == "baseline")
    assert trace[shared - 1].elapsed_cpu_seconds == pytest.approx(led[shared - 1].elapsed_cpu_seconds - unpaid)
    stages = ("setup", "search", "step", "meta_features", "learner")
    assert trace[-1].elapsed_seconds == pytest.approx(
        sum(getattr(row, f"{stage}_seconds") for row in trace for stage in stages)
    )

    assert stem_for(experiment(tmp_path, theta_p_relative=0.95, population=5), follower).furthest(None) is None
    stem.path.write_bytes(b"damaged")
    assert stem.furthest(None) is None


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("approach", ["baseline", "frugal", "pbt"])
@pytest.mark.parametrize("application", ["clustering", "cnn"])
def test_candidates_tried_side_by_side_score_the_same(tmp_path, monkeypatch, application, approach):
    monkeypatch.setattr(evaluation, "WORTH_HELP", 0)
    problem, before, helpers = (
        problem_of(experiment(tmp_path, application, timesteps=2)),
        set(psutil.Process().children()),
        set(),
    )
    helped = run_cell(
        problem, APPROACHES[approach], lambda *_: helpers.update(psutil.Process().children()), cores=lambda: 2
    )
    assert len(helpers - before) == 2 and not any(helper.is_running() for helper in helpers - before)
    assert untimed(helped[0].trace) == untimed(trace_of(problem, approach))
