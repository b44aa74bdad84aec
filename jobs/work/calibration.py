"""What the parts of a timestep cost, from a few real timesteps with a small GA."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from ...pipeline.approaches.baseline import always_search, effort_of_always_searching
from ...pipeline.common.resources import peak_memory
from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.datasets.cache import Dataset
from ...pipeline.engine.application import Application, measured
from ...pipeline.engine.approach import Approach, Phase
from ...pipeline.engine.loop import run_cell
from ...pipeline.engine.meta_features import feature_names
from ...pipeline.engine.progress import Entry, Progress, Timestep
from ...pipeline.engine.record import Record
from ...pipeline.engine.space import DesignSpace, design_text
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Setup
from ...pipeline.experiment.problem import Problem, open_problem
from ...pipeline.storage.checkpoint import Checkpoint
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.tables import TableWriter, summarise
from .pair import Pair
from .search_sizes import search_size, trial_seconds

_SAMPLE = Approach((Phase(2, always_search, effort_of_always_searching),))
_LEAST_TIMESTEPS = 2
_FULLER = 40  # Searches of the first sample that the time must allow for, if a larger GA is to be timed.
_MOST_RUNS = 4
_WORTH_REPEATING = 2.0  # Seconds.


@dataclass(frozen=True)
class Calibration:
    """In seconds, for the GA of the real settings."""

    setup: float
    first_search: float
    search: float
    search_evaluations: float  # Of a search after the first.
    trial: float  # A whole one.
    first_step: float
    step: float
    meta_features: float
    scoring: float  # Of each timestep, for its trace. Like the next, it is off the cell's own clock.
    overhead: float  # Opening the data, using each library for the first time, and writing the tables.
    memory: int
    disk: int  # Of a cell's tables, but for its evaluations.
    empty_record_bytes: int
    evaluation_bytes: float
    # These four are of the last sample, as it ended.
    problem: Problem
    application: Application[Any]
    state: Any
    knowledge: tuple[Entry, ...]
    caveat: str
    # How many times as long the first and the later searches of another GA take, and how many times as much they try.
    sizes: Callable[[ApplicationSettings], tuple[float, float, float]]

    def for_the_ga_of(self, settings: ApplicationSettings) -> "Calibration":
        """A variant may have another population, or other generations."""
        first, later, evaluations = self.sizes(settings)
        return replace(
            self,
            first_search=self.first_search * first,
            search=self.search * later,
            search_evaluations=self.search_evaluations * evaluations,
        )


@dataclass(frozen=True)
class _Sample:
    problem: Problem
    progress: Progress
    application: Application[Any]


class _Enough(Exception):
    pass


def as_timed(setup: Setup) -> tuple[Setup, str]:
    """The setup that can be timed on this machine, and a caveat if that is not the one that will run."""
    if setup.settings.device_name() == "cpu":
        return setup, ""
    import torch

    if torch.cuda.is_available():
        return setup, ""
    on_the_cpu = replace(setup, settings=setup.settings.model_copy(update={"device": "cpu"}))
    return on_the_cpu, "this machine has no GPU, so it was timed on the CPU, and will be quicker than estimated"


@cache
def calibrate(pair: Pair, seconds: float) -> Calibration:
    """Runs in a process of its own, whose peak memory is then a cell's."""
    setup, caveat = as_timed(pair.setup)
    settings = setup.settings
    extraction = pair.extraction
    started = time.process_time()
    dataset = (
        extraction.imitated() if extraction and extraction.due() else open_problem(setup, pair.prepared, 0).dataset
    )
    _ = Problem(setup, dataset, 0).folds
    opening = time.process_time() - started

    samples, cold_start = _take_samples(setup, dataset, seconds)
    last = samples[-1]
    traces = [_with_cpu_shares(sample.progress.trace) for sample in samples]
    first = [trace[0] for trace in traces]
    later = [row for trace in traces for row in trace[1:]] or first

    def typical(rows: Sequence[tuple[Timestep, float]], part: Callable[[Timestep], float]) -> float:
        return mean(share * part(row) for row, share in rows)

    record = Record().plus(row for sample in samples for row in sample.progress.record)
    begun_trial, whole_trial = trial_seconds(record, last.problem.metric)

    def growth(old: ApplicationSettings, new: ApplicationSettings) -> tuple[float, float, float]:
        if (old.population, old.generations) == (new.population, new.generations):
            return 1, 1, 1
        old_first, new_first, old_later, new_later = (
            search_size(last.application, state, each, is_first=is_first)
            for state, is_first in ((last.application.start(), True), (last.progress.state, False))
            for each in (old, new)
        )
        early_share = begun_trial / whole_trial
        return (
            new_first.whole_trials(early_share) / old_first.whole_trials(early_share),
            new_later.whole_trials(early_share) / old_later.whole_trials(early_share),
            new_later.evaluations / old_later.evaluations,
        )

    origin = pair.manifest.origin(pair.name).text()
    writing, disk = _write_tables(last, settings.timesteps, origin)
    empty, full = (_bytes_of(each, last.problem, origin) for each in (Record(latest=(record[0],)), record))
    first_growth, later_growth, more_evaluations = growth(last.problem.settings, settings)
    search = typical(later, lambda row: row.search_seconds)
    return Calibration(
        setup=typical(first, lambda row: row.setup_seconds),
        first_search=typical(first, lambda row: row.search_seconds) * first_growth,
        search=search * later_growth,
        search_evaluations=mean(row.evaluations for row, _ in later) * more_evaluations,
        trial=whole_trial if settings.races_trials else search / mean(row.evaluations for row, _ in later),
        first_step=typical(first, lambda row: row.step_seconds),
        step=typical(later, lambda row: row.step_seconds),
        meta_features=typical(later, lambda row: row.meta_features_seconds),
        scoring=_scoring_seconds(last),
        overhead=opening + cold_start + writing,
        memory=peak_memory(),
        disk=disk,
        empty_record_bytes=empty,
        evaluation_bytes=(full - empty) / max(1, len(record) - 1),
        problem=last.problem,
        application=last.application,
        state=last.progress.state,
        knowledge=last.progress.knowledge,
        caveat=caveat,
        sizes=partial(growth, settings),
    )


def _with_cpu_shares(trace: Sequence[Timestep]) -> list[tuple[Timestep, float]]:
    """A node runs a cell to a core, so what counts is CPU time. This machine may be busier at one timestep."""
    cpu = np.diff([row.elapsed_cpu_seconds for row in trace], prepend=0)
    wall = np.diff([row.elapsed_seconds for row in trace], prepend=0)
    return list(zip(trace, (cpu / wall).tolist(), strict=True))


def _take_samples(setup: Setup, dataset: Dataset, seconds: float) -> tuple[list[_Sample], float]:
    """Also gives how much longer the first took for being the first in its process, which matters for tiny cells."""
    # A CNN's evaluation takes a thousand times as long as a clustering's, so the first is as short as can be.
    small = _shrunk(setup, population=4, generations=1)
    started = time.process_time()
    samples = [_sample(Problem(small, dataset, 0), deadline=0)]
    cold = time.process_time() - started
    cold_start = 0.0
    if cold < _WORTH_REPEATING:
        samples = [_sample(Problem(small, dataset, 0), deadline=0)]
        cold_start = max(0, cold - samples[0].progress.trace[-1].elapsed_cpu_seconds)
    deadline = time.monotonic() + seconds
    if _FULLER * samples[0].progress.trace[-1].search_seconds < seconds:
        small = _shrunk(setup, population=10, generations=3)
        samples = [_sample(Problem(small, dataset, 0), deadline)]
    length = samples[0].progress.trace[-1].elapsed_seconds
    while len(samples) < _MOST_RUNS and time.monotonic() + length < deadline:
        samples.append(_sample(Problem(small, dataset, run=len(samples)), deadline))
    return samples, cold_start


def _shrunk(setup: Setup, population: int, generations: int) -> Setup:
    sizes = {
        "population": min(setup.settings.population, population),
        "generations": min(setup.settings.generations, generations),
    }
    return replace(setup, settings=setup.settings.model_copy(update=sizes))


def _sample(problem: Problem, deadline: float) -> _Sample:
    def observe(progress: Progress, application: Application[Any]) -> None:
        if len(progress.trace) >= _LEAST_TIMESTEPS and time.monotonic() > deadline:
            raise _Enough(progress, application)

    try:
        return _Sample(problem, *run_cell(problem, _SAMPLE, observe))
    except _Enough as stop:
        return _Sample(problem, *stop.args)


def _scoring_seconds(sample: _Sample) -> float:
    started = time.process_time()
    measured(sample.application, sample.progress.state, "test", sample.problem.metric)
    return time.process_time() - started


def _write_tables(sample: _Sample, timesteps: int, origin: str) -> tuple[float, int]:
    """The seconds and the bytes that a cell's tables take."""
    progress = sample.progress
    knowledge = _lengthened(progress.knowledge, timesteps, sample.application.space)
    with tempfile.TemporaryDirectory() as scratch:
        tables = _writer(scratch, sample.problem, origin)
        started = time.process_time()
        tables.write_knowledge(knowledge, feature_names(sample.application))
        tables.write_trace(list(islice(cycle(progress.trace), timesteps)))
        tables.write_result(summarise(sample.problem, _SAMPLE, Checkpoint(progress, "", "")))
        return time.process_time() - started, _bytes_in(scratch)


def _bytes_of(record: Record, problem: Problem, origin: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        _writer(scratch, problem, origin).write_evaluations(record, problem.settings.select_on)
        return _bytes_in(scratch)


def _writer(scratch: str, problem: Problem, origin: str) -> TableWriter:
    setup = problem.setup
    return TableWriter(Folder(Path(scratch)), Cell(setup.application, setup.dataset, "sample", 0), origin, setup.metric)


def _bytes_in(scratch: str) -> int:
    return sum(file.stat().st_size for file in Path(scratch).rglob("*.parquet"))


def _lengthened(knowledge: Sequence[Entry], timesteps: int, space: DesignSpace) -> list[Entry]:
    """A made-up knowledge repository of that length. Its design changes as often as that of the real one did.

    Noise keeps the repeated rows apart, or they would compress too well.
    """
    rng = np.random.default_rng(0)
    novelty = len({design_text(entry.design) for entry in knowledge}) / len(knowledge)
    rows: list[Entry] = []
    for t, entry in enumerate(islice(cycle(knowledge), timesteps)):
        is_new = t >= len(knowledge) and rng.random() < novelty
        design = space.sample(rng) if is_new else entry.design
        features = entry.meta_features * rng.normal(1, 0.05, len(entry.meta_features))
        rows.append(Entry(t, tuple(features), design, entry.performance * rng.normal(1, 0.01)))
    return rows
