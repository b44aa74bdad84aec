"""What the record of evaluations and the loop cost.

The first table is for `baseline` on clustering and digits, with 40 timesteps, a GA of 70 by 6 and a checkpoint at every
fourth timestep. The record's CPU time covers making its rows, packing them for checkpoints and writing the table. For
the last two columns, that cell's rows are recorded again in the same way, once and then ten times in a row.

The second gives the wall time of one `pbt` cell of the CNN, with six members. It needs an idle machine. Digits has 8
timesteps, and Fashion-MNIST has 5, with `limit = 4000`. The first evaluation and the trace's scores stay on one core,
and every state is copied between processes. The third gives `Tuner`'s own CPU time for each timestep, with a `step`
that does next to nothing.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest import mock

from onmar.pipeline import Interval, Tuner
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.approaches.optuna_study import Study
from onmar.pipeline.engine.application import Application
from onmar.pipeline.engine.candidates import Candidates
from onmar.pipeline.engine.clock import Clock
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.engine.progress import Progress
from onmar.pipeline.engine.record import Page, Record
from onmar.pipeline.engine.space import new_design
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.experiment.problem import Problem
from onmar.pipeline.storage.checkpoint import Checkpoint, write_checkpoint
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.tables import TableWriter

from .harness import cpu_seconds, each, experiment, problems_of, table

CLUSTERING = """
    runs = 1
    applications.clustering = { datasets = ["digits"], timesteps = 40, population = 70, generations = 6 }
"""
CNN = """
    runs = 1
    datasets.fashion-mnist.limit = 4000
    applications.cnn = {{ training = "{}", datasets = ["{}"], timesteps = {}, budget = {} }}
"""
CNN_CELLS = ("plain", "digits", 8), ("modern", "digits", 8), ("plain", "fashion-mnist", 5)
MEMBERS = 6
CHECKPOINT_INTERVAL = 4
TUNER_TIMESTEPS = (50, 200, 800)
SPACE = {"rate": Interval(1e-4, 1, log=True), "kind": ["a", "b", "c"]}
_OF_THE_RECORD = (Candidates, "_note"), (Record, "plus"), (Page, "of"), (TableWriter, "write_evaluations")
_OF_OPTUNA = (Study, "design_for"), (Study, "goes_on")


@contextmanager
def timing(methods: tuple[tuple[type, str], ...]) -> Iterator[Clock]:
    """The time spent in those methods is charged to the clock's stage "step"."""
    clock = Clock()

    def timed(method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            with clock.charge("step"):
                return method(*arguments)

        return call

    with ExitStack() as patches:
        for owner, name in methods:
            patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        yield clock


def _record_again(record: Record, times: int, writer: TableWriter) -> None:
    by_timestep = [list(rows) for _, rows in groupby(record, lambda row: row.timestep)]
    longer = Record()
    for taken, rows in enumerate(by_timestep * times, start=1):
        longer = longer.plus(rows)
        if taken % CHECKPOINT_INTERVAL == 0:
            Page.of(longer.latest)
    writer.write_evaluations(longer, "validation")


def _record_row(scratch: Path) -> list[object]:
    (problem,) = problems_of(experiment(scratch, CLUSTERING))
    folder, cell = Folder(scratch / "out"), Cell("clustering", "digits", "baseline", 0)
    writer = TableWriter(folder, cell, "", problem.metric)

    def save(progress: Progress, application: Application[Any]) -> None:
        if not progress.tried and len(progress.trace) % CHECKPOINT_INTERVAL == 0:
            checkpoint = Checkpoint.here(progress, None)
            write_checkpoint(folder.path("checkpoints", cell), cell, checkpoint, application, pages_beside=True)

    problem.application(2)  # Its libraries are imported before the timing starts.
    started = time.process_time()
    with timing(_OF_THE_RECORD) as clock:
        record = run_cell(problem, APPROACHES["baseline"], save)[0].record
        writer.write_evaluations(record, "validation")
    whole, own = time.process_time() - started, clock.spent["step"].cpu_seconds
    rows, size = len(record), folder.path("evaluations", cell).stat().st_size
    list(record)  # Its pages are unpacked once.
    costs = [cpu_seconds(partial(_record_again, record, times, writer)) / (times * rows) for times in (1, 10)]
    return [
        f"{rows:,}",
        f"{own / (whole - own):.1%}",
        f"{size / rows:.0f}",
        *(f"{1e6 * cost:.0f} µs" for cost in costs),
    ]


def record_rows() -> list[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        return [_record_row(Path(folder))]


def _wall_seconds(problem: Problem, cores: int) -> float:
    started = time.perf_counter()
    run_cell(problem, APPROACHES["pbt"], lambda *_: None, cores=lambda: cores)
    return time.perf_counter() - started


def cores_rows() -> list[list[object]]:
    rows: list[list[object]] = []
    for training, dataset, timesteps in CNN_CELLS:
        text = CNN.format(training, dataset, timesteps, MEMBERS * timesteps)
        with tempfile.TemporaryDirectory() as folder:
            (problem,) = problems_of(experiment(Path(folder), text))
        # A step that is not timed pays for torch's first use.
        application, rng = problem.application(2), problem.rng("first use")
        application.step(application.start(), new_design(application.space, rng, is_first=True), rng)
        one, two = _wall_seconds(problem, 1), _wall_seconds(problem, 2)
        rows.append([f"{training}, {dataset}", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x"])
    return rows


def _step(loss: float, design: dict[str, Any]) -> float:
    return loss * (1 - design["rate"] * (1 - design["rate"]) / 10)


def _tune(approach: str, timesteps: int) -> None:
    tuner = Tuner(SPACE, 1.0, _step, float, timesteps, approach)
    while tuner.remaining:
        tuner.advance()


def tuner_rows() -> list[list[object]]:
    seconds = {
        approach: [cpu_seconds(partial(_tune, approach, timesteps), repeats=2) for timesteps in TUNER_TIMESTEPS]
        for approach in ("frugal", "pbt", "random-search")
    }
    whole, without = [], []
    for timesteps in TUNER_TIMESTEPS:
        with timing(_OF_OPTUNA) as clock:
            whole.append(cpu_seconds(partial(_tune, "optuna", timesteps)))
        without.append(whole[-1] - clock.spent["step"].cpu_seconds)
    seconds |= {"optuna": whole, "optuna, without its sampler and pruner": without}
    return [
        [name, *(f"{1000 * own / timesteps:.2f} ms" for own, timesteps in zip(theirs, TUNER_TIMESTEPS, strict=True))]
        for name, theirs in seconds.items()
    ]


def measure(scratch: Path) -> str:
    """The parts run one after another, and each is kept, so that any of them can be measured again alone."""
    headings = {
        record_rows: ["evaluations", "the record adds", "bytes a row", "a row, at 40 timesteps", "a row, at 400"],
        cores_rows: ["CNN", "one core", "two cores", "speed-up"],
        tuner_rows: ["approach", *(f"{timesteps} timesteps" for timesteps in TUNER_TIMESTEPS)],
    }
    return "\n\n".join(table(columns, *each(part, [()], scratch)) for part, columns in headings.items())
