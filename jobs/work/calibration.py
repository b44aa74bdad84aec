"""What a cell will cost, from a few real timesteps with a small GA."""

import math
import signal
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from ...pipeline.approaches import APPROACHES
from ...pipeline.approaches.baseline import always_search, effort_of_always_searching
from ...pipeline.backbones.extraction import Extraction
from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.engine.application import Application
from ...pipeline.engine.approach import Approach, Context, Moment, Phase
from ...pipeline.engine.ga import evolve
from ...pipeline.engine.loop import run_cell
from ...pipeline.engine.meta_features import feature_names
from ...pipeline.engine.progress import Entry, Progress
from ...pipeline.engine.space import Design, design_text
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment, Setup
from ...pipeline.experiment.problem import Prepared, Problem, extraction_of, open_problem
from ...pipeline.storage import tables
from ...pipeline.storage.checkpoint import Checkpoint
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.preparation import plugin_digests
from ...pipeline.storage.sharing import followers, stem_length
from ..execution.processes import STOP_SIGNALS, peak_memory
from ..planning.estimates import Cost, Range

_PILOT = Approach((Phase(2, always_search, effort_of_always_searching),))
_LEAST_TIMESTEPS = 2
_FULLER = 40  # Searches of the first flight that the time must allow for, if a larger GA is to be flown.
_MOST_RUNS = 4


class _Enough(Exception):
    pass


def measure(setup: Setup, prepared: Prepared, experiment: Experiment, seconds: float) -> Cost:
    """Runs in a process of its own, whose peak memory is then a cell's."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    settings, extraction = setup.settings, extraction_of(setup, prepared)
    due = extraction if extraction and extraction.due() else None
    plugin_digests(experiment)  # Imports them, off the clock.
    dataset = due.imitated() if due else open_problem(setup, prepared, 0).dataset

    def shrunk(population: int, generations: int) -> ApplicationSettings:
        sizes = {
            "population": min(settings.population, population),
            "generations": min(settings.generations, generations),
        }
        return settings.model_copy(update=sizes)

    # A CNN's evaluation takes a thousand times as long as a clustering's, so the first flight is as short as can be.
    small = shrunk(4, 1)
    progress, application = _fly(problem := Problem(replace(setup, settings=small), dataset, 0), deadline=0)
    flights, deadline = [progress.trace], time.monotonic() + seconds
    if _FULLER * progress.trace[-1].search_seconds < seconds:
        small, flights = shrunk(10, 3), []
    while not flights or (len(flights) < _MOST_RUNS and time.monotonic() + flights[0][-1].elapsed_seconds < deadline):
        problem = Problem(replace(setup, settings=small), dataset, run=len(flights))
        progress, application = _fly(problem, deadline)
        flights.append(progress.trace)
    first = [trace[0] for trace in flights]
    later = [row for trace in flights for row in trace[1:]] or first
    # A node runs a cell to a core, so what counts is CPU time, however busy this machine is.
    busy = sum(trace[-1].elapsed_cpu_seconds for trace in flights) / sum(trace[-1].elapsed_seconds for trace in flights)

    def mean(rows: list[Any], stage: str) -> float:
        return busy * float(np.mean([getattr(row, f"{stage}_seconds") for row in rows]))

    def growth(state: Any) -> float:
        return _evaluations(application, state, settings) / _evaluations(application, state, small)

    first_search, search = (
        mean(first, "search") * growth(application.start()),
        mean(later, "search") * growth(progress.state),
    )
    steps, knowledge = settings.timesteps, _full_knowledge(progress.knowledge, settings.timesteps)
    context = Context(settings, application.space, partial(problem.rng, "pilot"))

    described = mean(later, "meta_features")

    def phase_cost(phase: Phase) -> Range:
        effort = phase.effort(settings)
        fixed = mean(first, "setup") + steps * mean(later, "step")
        if phase.meta_features:
            fixed += (steps - 1) * described + _learner_seconds(phase, context, knowledge)
        if effort.most_searches:
            fixed += first_search - search
        return Range(fixed + effort.fewest_searches * search, fixed + effort.most_searches * search)

    def stem_cost(name: str) -> float:
        """A cell that goes on in the stem's own phase has to set up again."""
        approach, length = APPROACHES[name], stem_length(name, settings)
        timesteps = first_search + length * mean(later, "step") + (length - 1) * (search + described * approach.learns)
        return timesteps + mean(first, "setup") * (len(approach.phases) > 1)

    alone = {name: Range.total(map(phase_cost, experiment.approach(name).phases)) for name in experiment.approaches}
    saved = {name: stem_cost(name) for name in followers(experiment.approaches) if experiment.share_work}
    cell_seconds = {name: Range(*(end - saved.get(name, 0) for end in spread)) for name, spread in alone.items()}
    shard = _shard_seconds(due) if due else 0.0
    disk = _disk(problem, progress, knowledge, application)
    return Cost(cell_seconds, alone, peak_memory(), disk, shard, extraction.disk_bytes() if extraction else 0)


def _shard_seconds(extraction: Extraction) -> float:
    """From one clip, or a few images."""
    from ...pipeline.backbones.extractor import Extractor  # Only some experiments need torch.

    shard = extraction.due()[0]
    rows, arrays = extraction.shards[shard][: 1 if extraction.frames else 8], extraction.lacking(shard)
    with Extractor(extraction) as extractor:
        start = time.monotonic()
        extractor.extract(rows, [])
        for name in set(arrays) & set(extraction.weights):
            extractor.backbone(name)
        loaded = time.monotonic()
        extractor.extract(rows, arrays)
    return loaded - start + (time.monotonic() - loaded) * len(extraction.shards[0]) / len(rows)


def _fly(problem: Problem, deadline: float) -> tuple[Progress, Application[Any]]:
    def observe(progress: Progress, application: Application[Any]) -> None:
        if len(progress.trace) >= _LEAST_TIMESTEPS and time.monotonic() > deadline:
            raise _Enough(progress, application)

    try:
        return run_cell(problem, _PILOT, observe)
    except _Enough as stop:
        return stop.args[0], stop.args[1]


def _evaluations(application: Application[Any], state: Any, settings: ApplicationSettings) -> float:
    """How many distinct designs a GA of this size tries. Repeats are free, so it is far less than its size."""
    population = min(settings.population, 200)
    generations = min(settings.generations, 100)
    rng, counts = np.random.default_rng(0), []
    for _ in range(min(20, math.ceil(8000 / (population * generations)))):
        weights = rng.standard_normal(len(application.space.encode(application.space.sample(rng))))
        scores: dict[str, float] = {}

        def fitness(design: Design, weights: np.ndarray = weights, scores: dict[str, float] = scores) -> float:
            return scores.setdefault(
                design_text(application.effective(state, design)), weights @ application.space.encode(design)
            )

        evolve(application.space, lambda designs: list(map(fitness, designs)), None, population, generations, rng)
        counts.append(len(scores))
    return float(np.mean(counts)) * settings.population * settings.generations / (population * generations)


def _full_knowledge(knowledge: tuple[Entry, ...], timesteps: int) -> list[Entry]:
    """As long as a real one. Noise keeps the repeated rows apart, or trees would stop growing early."""
    rng = np.random.default_rng(0)
    return [
        Entry(t, tuple(features * rng.normal(1, 0.05, len(features))), design, score * rng.normal(1, 0.01))
        for t, (_, features, design, score, _) in enumerate(islice(cycle(knowledge), timesteps))
    ]


def _learner_seconds(phase: Phase, context: Context, knowledge: list[Entry]) -> float:
    """Making the rule, and asking it at every timestep, which is taken to cost what it does midway through asking."""
    steps, start = len(knowledge), time.process_time()
    rule = phase.make_rule(context, knowledge)
    made = time.process_time()
    asked = len(phase.effort(context.settings).predictions)
    t = min(steps - asked // 2, steps - 1)
    rule(
        Moment(
            t,
            knowledge[t].meta_features,
            knowledge[t].design,
            knowledge[:t],
            lambda: knowledge[t].design,
            lambda designs: [knowledge[t].performance] * len(designs),
            design_text,
        )
    )
    return made - start + max(asked, 0) * (time.process_time() - made)


def _disk(problem: Problem, progress: Progress, knowledge: list[Entry], application: Application[Any]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder, cell = Folder(Path(scratch)), Cell(problem.setup.application, problem.setup.dataset, "pilot", 0)
        tables.write_knowledge(folder, cell, knowledge, feature_names(application))
        tables.write_trace(folder, cell, list(islice(cycle(progress.trace), len(knowledge))))
        tables.write_result(folder, cell, tables.summarise(problem, Checkpoint(progress, "", "")))
        return sum(file.stat().st_size for file in folder.root.rglob("*.parquet"))
