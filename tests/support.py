"""What tests in several folders need."""

import json
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pytest

from onmar.jobs.cli import experiments
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here
from onmar.pipeline.storage.preparation import prepare_experiment

ROOT = Path(__file__).parents[1]
ONMAR = [sys.executable, "-m", "onmar.jobs"]
# Most tests of `run` have no use for the seconds that its report takes.
UNREPORTED = [
    sys.executable,
    "-c",
    "from onmar.jobs.cli import experiments as cli; cli.report = lambda out: None; cli.main()",
]
SMALL_VIDEO = {
    "datasets": ["synthetic-clips"],
    "backbones": ["shufflenet_v2_x1_0"],
    "weights": {"shufflenet_v2_x1_0": "random"},
    "input_size": 32,
    "frames": 10,
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def write_toml(path, **keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in keys.items()))
    return path


def experiment(folder, application="clustering", *, runs=1, approaches=("baseline",), top=None, **settings):
    """A tiny experiment on digits, unless told otherwise."""
    settings = {"datasets": ["digits"], "timesteps": 6, "population": 4, "generations": 2} | settings
    keys = {"runs": runs, "approaches": list(approaches), "applications": {application: settings}} | (top or {})
    return write_toml(folder / "experiment.toml", **keys)


def problem_of(file, run=0):
    manifest = prepare_experiment(load_experiment(str(file)))
    pair = next(iter(manifest.setups))
    return extracted_here(manifest.setups[pair], manifest.prepared[pair], run)


def trace_of(problem, approach="baseline"):
    return run_cell(problem, APPROACHES[approach], lambda *_: None)[0].trace


def untimed(trace):
    return [{key: value for key, value in row._asdict().items() if not key.endswith("seconds")} for row in trace]


def call(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_in_process(file, out, *flags):
    """`onmar run` without its report. It is seconds quicker than a new process, since the fork server is kept."""
    arguments = ["onmar", "run", *map(str, [file, "--out", out, *flags])]
    with (
        mock.patch.object(sys, "argv", arguments),
        mock.patch.object(experiments, "report"),
        pytest.raises(SystemExit) as ended,
    ):
        experiments.main()
    assert ended.value.code == 0


def assert_same_scores(out, other):
    """In all tables, in every column but the times."""
    pairs = [path.relative_to(other) for path in other.glob("knowledge/*/*")]
    for table in ("results", "traces", "evaluations", *pairs):
        ours, theirs = (pd.read_parquet(root / table).filter(regex="(?<!seconds)$") for root in (out, other))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert_evaluations_are_counted(out)


def assert_evaluations_are_counted(out):
    """Each cell and each timestep has as many rows as it counts, numbered from 0."""
    results, traces, rows = (pd.read_parquet(out / table) for table in ("results", "traces", "evaluations"))
    cell = ["application", "dataset", "approach", "run"]
    for table, keys in ((results, cell), (traces, [*cell, "phase", "timestep"])):
        counted = table.set_index(keys).evaluations
        assert rows.groupby(keys).size().to_dict() == counted[counted > 0].to_dict()
    assert list(rows.number) == list(rows.groupby(cell).cumcount())


def finished(out):
    """Each results file, with what would show that it was written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in out.glob("results/*/*/*/run-*")}


def checkpoints(out):
    return list(out.glob("checkpoints/*/*/*/run-*"))


def workers_below(pid):
    """The children of the fork server."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        try:
            if "forkserver" in " ".join(process.parent().cmdline()):
                found.append(process)
        except (psutil.Error, AttributeError):
            continue
    return found


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def loans(path, rows=300, seed=0):
    """A table with words and gaps, whose class follows from two of its columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.normal(size=rows).round(4),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40, 9, rows).round(2)),
            "town": rng.choice(["Oslo", "Pune", "Lima"], rows),
        }
    )
    table["repaid"] = np.where(table.income + (table.town == "Oslo") > 0.3, "yes", "=no")
    table.to_csv(path, index=False)
    return table


def houses(path, rows=200, seed=0):
    """A table whose price follows from its other columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"area": rng.uniform(30, 200, rows).round(1), "town": rng.choice(["Oslo", "Pune"], rows)})
    table["price"] = (3 * table.area + 100 * (table.town == "Oslo") + rng.normal(0, 10, rows)).round(2)
    table.to_csv(path, index=False)
    return table
