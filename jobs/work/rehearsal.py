"""What a rule asks for in a cell, and how long it takes to decide, from running it in the real loop.

The first timesteps are real, and a stand-in answers in the rest. Searches are always small and go to the stand-in,
since calibration has timed real ones.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean
from typing import NamedTuple

import numpy as np

from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.engine.algorithm import Algorithm
from ...pipeline.engine.approach import Approach, Choice, Context, Keep, Moment, Phase, Rule
from ...pipeline.engine.clock import Clock, imports_off_the_clock
from ...pipeline.engine.ga import evolve
from ...pipeline.engine.loop import Loop
from ...pipeline.engine.on_fold import OnFold
from ...pipeline.engine.progress import Entry
from ...pipeline.engine.space import Design
from .calibration import Calibration
from .stand_in import StandIn, Trend

_LARGEST_POPULATION, _MOST_GENERATIONS = 10, 3
_FEWEST_TIMESTEPS = 3  # That a cell takes, however short it is made and however late it is.
_FEWEST_REQUESTS = 20  # A timestep is broken off only once it has asked for so many designs.
_NOISE = 1.2  # A smaller ratio between two timings is no sign of growth.
_FEWEST_FOR_GROWTH = 12  # Timesteps. A shorter cell is mostly its start, which is cheap.


class Demand(NamedTuple):
    """Of a whole cell."""

    searches: float = 0
    trials: float = 0  # Outside the searches.
    first_steps: float = 0
    later_steps: float = 0
    choices: float = 0  # Those of the steps that a `Choice` asks for, which are no evaluations.
    deciding_seconds: float = 0  # With the loop's own time.


@dataclass(frozen=True)
class Rehearsal:
    demand: Demand
    # For the rule's own designs, as far as their steps were real.
    first_step_seconds: float
    later_step_seconds: float
    caveat: str = ""


def rehearse(
    approach: Approach, settings: ApplicationSettings, prices: Calibration, seconds: float, trend: Trend = "level"
) -> Rehearsal:
    """It takes a few times `seconds` at most, and extrapolates a cell that needs longer."""
    cell = _Cell(approach, settings, prices, trend)
    # A second phase begins by fitting a model to the whole first one, and no deadline could interrupt that.
    has_one_phase = len(approach.phases) == 1
    if has_one_phase:
        is_affordable = trend == "level" and prices.step < seconds
        cell.play(seconds, real_seconds=seconds if is_affordable else 0)
    timed = cell.stand_in.step_seconds
    step_seconds = mean([prices.first_step, *timed["first step"]]), mean([prices.step, *timed["later step"]])
    timesteps = len(approach.phases) * settings.timesteps
    if cell.has_ended:
        return Rehearsal(cell.demand_of(timesteps), *step_seconds)

    shorter = _shorter_cells(approach, settings, prices, seconds, trend)
    demand = (cell if has_one_phase else shorter[-1]).demand_of(timesteps)
    if len(shorter) >= 2:
        demand = demand._replace(deciding_seconds=_deciding_seconds(shorter[-2], shorter[-1], timesteps))
    if has_one_phase and not cell.taken:
        return Rehearsal(
            demand, *step_seconds, "its first timestep was too long to time, so it is priced at its budget"
        )
    return Rehearsal(demand, *step_seconds)


def _shorter_cells(
    approach: Approach, settings: ApplicationSettings, prices: Calibration, seconds: float, trend: Trend
) -> list["_Cell"]:
    """Each is twice as long as the one before. They show how a rule's time grows, which a beginning may not."""
    cells: list[_Cell] = []
    deadline = time.monotonic() + seconds
    for timesteps in _doubling_up_to(settings.timesteps):
        cell = _Cell(approach, _shortened(settings, timesteps), prices, trend)
        is_needed = len(approach.phases) > 1 and len(cells) < 2  # There is no beginning to fall back on.
        if is_needed or time.monotonic() < deadline:
            cell.play(math.inf if is_needed else deadline - time.monotonic())
        if not cell.has_ended:
            break
        cells.append(cell)
    return cells


def _doubling_up_to(timesteps: int) -> list[int]:
    sizes = [timesteps]
    while math.ceil(sizes[0] / 2) >= _FEWEST_TIMESTEPS:
        sizes.insert(0, math.ceil(sizes[0] / 2))
    return sizes


def _shortened(settings: ApplicationSettings, timesteps: int) -> ApplicationSettings:
    theta_t = settings.warm_up * timesteps // settings.timesteps
    budget = math.ceil(settings.most_evaluations * timesteps / settings.timesteps)
    return settings.model_copy(update={"timesteps": timesteps, "theta_t": theta_t, "budget": budget})


def _deciding_seconds(half: "_Cell", whole: "_Cell", timesteps: int) -> float:
    """One part grows as the timesteps, and another as their square. Two sizes part them."""
    earlier, later = half.deciding_seconds / half.taken, whole.deciding_seconds / whole.taken  # For each timestep.
    grows = later > _NOISE * earlier and whole.taken >= _FEWEST_FOR_GROWTH
    slope = (later - earlier) / (whole.taken - half.taken) if grows else 0
    return timesteps * (later + min(slope, later / whole.taken) * (timesteps - whole.taken))


class _OutOfTime(BaseException):
    """It passes through a plug-in's `except Exception`."""


class _Cell:
    def __init__(self, approach: Approach, settings: ApplicationSettings, prices: Calibration, trend: Trend) -> None:
        self._history = [Demand()]  # By the number of timesteps taken.
        self._settings = settings
        self._prices = prices
        self._clock = Clock()
        self._deadline = math.inf
        self._searches = self._search_trials = self._choices = 0
        self._requests = 0  # In this timestep, outside its searches.
        self._is_searching = False
        self._left_out = 0.0  # The evaluations that searches of the real size would have added.

        problem = prices.problem
        real = OnFold(prices.application, problem.folds[2], settings, problem.metric, partial(problem.rng, 2))
        self.stand_in = StandIn(real, prices, trend, settings.timesteps, self._clock, self._on_request)
        phases = tuple(replace(phase, make_rule=partial(self._make_rule, phase)) for phase in approach.phases)
        self._loop = Loop(replace(approach, phases=phases), settings, self._build)

    @property
    def has_ended(self) -> bool:
        return not self._loop.remaining

    @property
    def taken(self) -> int:
        return len(self._history) - 1

    @property
    def deciding_seconds(self) -> float:
        return self._clock.spent["learner"].cpu_seconds

    @imports_off_the_clock()
    def play(self, seconds: float, real_seconds: float = 0) -> None:
        self.stand_in.real_seconds = real_seconds
        self._deadline = time.monotonic() + seconds + real_seconds
        while self._loop.remaining and (self.taken < _FEWEST_TIMESTEPS or time.monotonic() < self._deadline):
            self._requests = 0
            try:
                with self._clock.charge("learner"):
                    self._loop.advance()
            except _OutOfTime:
                return
            self._history.append(self._demand_so_far())

    def demand_of(self, timesteps: int) -> Demand:
        """The timesteps still to come are like the later half of those taken. Without any, it spends its budget."""
        taken = self.taken
        if not taken:
            steps = max(self._settings.most_evaluations, self.stand_in.calls["first step"])
            return Demand(first_steps=steps, deciding_seconds=self.deciding_seconds * max(1, steps / self._requests))
        middle = min(taken // 2 + 1, taken - 1)
        then, now = np.array(self._history[middle]), np.array(self._history[taken])
        return Demand(*(now + (now - then) * (timesteps - taken) / (taken - middle)).tolist())

    def _demand_so_far(self) -> Demand:
        calls = self.stand_in.calls
        return Demand(
            searches=self._searches,
            trials=calls["trial"] - self._search_trials,
            first_steps=calls["first step"],
            later_steps=calls["later step"],
            choices=self._choices,
            deciding_seconds=self.deciding_seconds,
        )

    def _build(self, fold: int) -> tuple[Algorithm, Context]:
        problem = self._prices.problem
        rng = partial(problem.rng, fold)
        context = Context(self._settings, self.stand_in.space, rng, problem.metric, *problem.names, problem.policy)
        return self.stand_in, context

    def _make_rule(self, phase: Phase, context: Context, knowledge: Sequence[Entry]) -> Rule:
        rule = phase.make_rule(context, knowledge)

        def with_small_searches(moment: Moment) -> Choice | Keep:
            search = partial(self._search, context, moment)
            decision = rule(replace(moment, search=search, spent=lambda: moment.spent() + round(self._left_out)))
            self._choices += isinstance(decision, Choice)
            return decision

        return with_small_searches

    def _search(self, context: Context, moment: Moment) -> Design:
        settings = self._settings
        sizes = min(settings.population, _LARGEST_POPULATION), min(settings.generations, _MOST_GENERATIONS)
        self._on_request()
        self._deadline -= max(0, self.stand_in.real_seconds)
        self.stand_in.real_seconds = 0
        before = moment.spent()
        self._is_searching = True
        with self._clock.charge(None):
            best = evolve(context.space, moment.try_out, moment.design, *sizes, context.rng(moment.timestep, "search"))
        self._is_searching = False
        tried = moment.spent() - before
        if tried:  # A second search in one timestep repeats the first, and is free.
            self._searches += 1
            self._search_trials += tried
            if sizes != (settings.population, settings.generations):
                self._left_out += max(0, self._prices.search_evaluations - tried)
        return best

    def _on_request(self) -> None:
        self._requests += not self._is_searching
        if self._requests >= _FEWEST_REQUESTS and time.monotonic() > self._deadline:
            raise _OutOfTime
