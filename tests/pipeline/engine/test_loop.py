import builtins
import time

import pytest

from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.loop import run_cell

from plugins import counter
from support import problem_of, trace_of


def test_a_design_whose_step_diverged_scores_nothing_and_is_not_reused(tmp_path):
    """The best design stops working at timestep 3, in trials and steps alike."""
    breaks = "if state[0] >= 3 and design['by'] == 3: raise Diverged\n        return state + (1,"
    file = counter(tmp_path, timesteps=10, population=12, theta_t=1, theta_p=0.01)
    (tmp_path / "counter.py").write_text((tmp_path / "counter.py").read_text().replace("return state + (1,", breaks))
    for learner in ("knn", "rf", "xgb"):
        progress, _ = run_cell(problem_of(file), APPROACHES[f"onmar-{learner}"], lambda *_: None)
        assert [entry.timestep for entry in progress.knowledge if entry.diverged] == [3]
        assert progress.knowledge[3].performance == 0 and progress.trace[4].searched
        assert progress.trace[3].validation_accuracy == progress.trace[2].validation_accuracy
        assert list(progress.state) == [9, 3 * 3 + 6 * 2]


def test_a_library_that_is_imported_on_first_use_is_not_charged_to_the_cell(tmp_path, monkeypatch):
    """The library moves the clock on by an hour."""
    (tmp_path / "slow_to_load.py").write_text("import time\ntime.skipped.append(3600)")
    real, usual_import = time.perf_counter, builtins.__import__
    monkeypatch.setattr(time, "skipped", [], raising=False)
    monkeypatch.setattr(time, "perf_counter", lambda: real() + sum(time.skipped))
    trace = trace_of(problem_of(counter(tmp_path, "import slow_to_load; time.skipped.append(100)")))
    assert 3600 in time.skipped and trace[-1].elapsed_seconds == pytest.approx(600, abs=99)
    assert builtins.__import__ is usual_import
