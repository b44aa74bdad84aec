from contextlib import suppress

import pytest

from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.config.settings import Method
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from onmar.pipeline.storage.origin import DamagedFile

from plugins import counter
from support import experiment, problem_of, untimed

CELL = Cell("clustering", "digits", "any", 0)


def saved_at_every_moment(tmp_path, approach):
    problem, paths = (
        problem_of(experiment(tmp_path, timesteps=4, theta_t=1, search_share=0.8, theta_p_relative=0.95, budget=40)),
        [],
    )

    def save(progress, application):
        paths.append(tmp_path / f"{len(paths)}.npz")
        write_checkpoint(paths[-1], CELL, Checkpoint.here(progress, None), application)

    return problem, run_cell(problem, APPROACHES[approach], save)[0], paths


@pytest.mark.parametrize(
    "approach", ["baseline", "onmar-xgb", "offmar-knn", "guarded", "frugal", "random-search", "optuna", "pbt"]
)
def test_a_cell_resumes_from_any_moment_without_repeating_an_evaluation(tmp_path, approach):
    problem, whole, paths = saved_at_every_moment(tmp_path, approach)
    for index in {*range(0, len(paths), 5), len(paths) - 5, len(paths) - 1}:
        moments = []
        start = read_checkpoint(paths[index], CELL, Method()).progress
        resumed, _ = run_cell(problem, APPROACHES[approach], lambda *_, moments=moments: moments.append(1), start)
        assert untimed(resumed.trace) == untimed(whole.trace)
        assert len(moments) == len(paths) - index - 1


def test_damage_is_noticed(tmp_path):
    path = saved_at_every_moment(tmp_path, "baseline")[2][-1]
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], b"text"):
        path.write_bytes(damaged)
        with pytest.raises(DamagedFile):
            read_checkpoint(path, CELL, Method())


def test_a_step_that_diverged_is_still_known_after_a_checkpoint(tmp_path):
    problem = problem_of(counter(tmp_path, "if timestep == 2: raise Diverged"))
    progress, application = run_cell(problem, APPROACHES["baseline"], lambda *_: None)
    write_checkpoint(tmp_path / "saved.npz", CELL, Checkpoint.here(progress, None), application)
    before, diverged = read_checkpoint(tmp_path / "saved.npz", CELL, Method()).progress.knowledge[1:3]
    assert (before.diverged, diverged.diverged, diverged.performance) == (False, True, 0)
    assert diverged.state_score == before.performance > 0


def test_zeros_anywhere_are_noticed_or_harmless(tmp_path):
    progress, application = run_cell(
        problem_of(counter(tmp_path, timesteps=20)), APPROACHES["baseline"], lambda *_: None
    )
    path = tmp_path / "saved.npz"
    write_checkpoint(path, CELL, Checkpoint.here(progress, None), application)
    whole = path.read_bytes()
    for start in (*range(0, 200, 3), *range(len(whole) - 500, len(whole), 3)):
        path.write_bytes((whole[:start] + bytes(64) + whole[start + 64 :])[: len(whole)])
        with suppress(DamagedFile):
            read = read_checkpoint(path, CELL, Method()).progress
            assert read.trace == progress.trace and list(read.state["counts"]) == list(progress.state)
