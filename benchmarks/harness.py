"""What the benchmarks share: running onmar as a user does, and writing a table."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from onmar.analysis.statistics.inference import interval
from onmar.pipeline.common.resources import available_cores
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import Problem, open_problem
from onmar.pipeline.storage.preparation import prepare_experiment


class Ran(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int  # Of the process itself.


def python(*arguments: object, prefix: Sequence[str] = ()) -> Ran:
    """Memory is watched from outside, since a child's own count starts at the size of whoever forked it."""
    start = time.perf_counter()
    peak = 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([*prefix, sys.executable, *map(str, arguments)], stdout=output)
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = 1024 * int(found[1]) if found else peak
            time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Ran(output.read(), time.perf_counter() - start, peak)


def onmar(*arguments: object) -> Ran:
    return python("-m", "onmar.jobs", *arguments)


def experiment(folder: Path, text: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "experiment.toml").write_text(text)
    return folder / "experiment.toml"


def results_of(file: Path) -> pd.DataFrame:
    onmar("run", file, "--out", file.parent / "out")
    return pd.read_parquet(file.parent / "out" / "results")


def run_unreported(file: Path, *flags: str) -> Path:
    """`onmar run` without the report, which nobody would read. It gives the folder."""
    without_report = "from onmar.jobs.cli import experiments as cli; cli.report = lambda out: None; cli.main()"
    python("-c", without_report, "run", file, "--out", file.parent / "out", *flags)
    return file.parent / "out"


def problems_of(file: Path) -> list[Problem]:
    """The very splits that the experiment's runs have."""
    manifest = prepare_experiment(load_experiment(str(file)))
    return [
        open_problem(setup, manifest.prepared[pair], run)
        for pair, setup in manifest.setups.items()
        for run in range(manifest.experiment.runs)
    ]


def each(work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], scratch: Path) -> list[Any]:
    """Side by side. Each answer is kept in `scratch`, so that a run that was stopped goes on."""
    scratch.mkdir(parents=True, exist_ok=True)
    files = [scratch / f"{work.__name__}-{'-'.join(str(part) for part in job[:3])}.json" for job in jobs]
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as pool:
        pending = {file: pool.submit(work, *job) for file, job in zip(files, jobs, strict=True) if not file.exists()}
        for file, future in pending.items():
            file.write_text(json.dumps(future.result()))
    return [json.loads(file.read_text()) for file in files]


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least of some tries."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def shared_data(name: str, variable: str = "ONMAR_TEST_DATA") -> Path:
    if variable not in os.environ:
        sys.exit(f"this benchmark needs {variable} to name a folder that holds {name}; see docs/development.md")
    return Path(os.environ[variable]).absolute() / name


def whole_data(name: str) -> Path:
    return shared_data(name, "ONMAR_WHOLE_DATA")


def with_ends(effect: float, low: float, high: float, digits: int = 1, unit: str = "") -> str:
    """Rounding never hides whether zero is inside the interval."""
    middle = _with_its_sign(effect, digits) if low * high > 0 else f"{effect:+z.{digits}f}"
    return f"{middle}{unit} ({_with_its_sign(low, digits)} to {_with_its_sign(high, digits)})"


def _with_its_sign(number: float, digits: int) -> str:
    if abs(number) > 1e-9 and round(number, digits) == 0:
        return np.format_float_positional(number, precision=1, fractional=False, sign=True)
    return f"{number:+z.{digits}f}"


def difference(first: pd.Series, second: pd.Series) -> str:
    """In points, with its paired 95% interval."""
    gaps = 100 * (first - second).to_numpy()
    return with_ends(gaps.mean(), *interval(gaps))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
