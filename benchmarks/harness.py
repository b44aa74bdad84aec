"""What the benchmarks share: running onmar as a user does, and writing a table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from onmar.jobs.preparation import prepare_experiment
from onmar.pipeline.experiment import load_experiment
from onmar.pipeline.problem import Problem, open_problem


class Ran(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of its largest process.


def python(*arguments: object) -> Ran:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args, output)
    return Ran(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)


def onmar(*arguments: object) -> Ran:
    return python("-m", "onmar.jobs", *arguments)


def experiment(folder: Path, text: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "experiment.toml").write_text(text)
    return folder / "experiment.toml"


def results_of(file: Path) -> pd.DataFrame:
    onmar("run", file, "--out", file.parent / "out")
    return pd.read_parquet(file.parent / "out" / "results")


def problems_of(file: Path) -> list[Problem]:
    """The very splits that the experiment's runs have."""
    manifest = prepare_experiment(load_experiment(str(file)))
    return [
        open_problem(setup, manifest.prepared[pair], run)
        for pair, setup in manifest.setups.items()
        for run in range(manifest.experiment.runs)
    ]


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least of some tries."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def shared_data(name: str) -> Path:
    if "ONMAR_TEST_DATA" not in os.environ:
        sys.exit(f"this benchmark needs ONMAR_TEST_DATA to name a folder that holds {name}; see docs/development.md")
    return Path(os.environ["ONMAR_TEST_DATA"]).absolute() / name


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
