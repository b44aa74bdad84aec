"""`Tuner`: real-time AutoML inside the user's own training loop, on the engine that runs the grid."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..approaches import APPROACHES
from ..common.errors import Diverged, InputError, unknown
from ..common.global_random import globally_seeded
from ..common.terminal import progress_bar
from ..config import tomlfile
from ..config.settings import ApplicationSettings, Part
from ..datasets.cache import Dataset
from ..datasets.splits import Fold
from ..engine.application import Application
from ..engine.lineage import Lineage, best_of
from ..engine.loop import run_cell
from ..engine.metrics import Metric
from ..engine.progress import Progress, Timestep
from ..engine.randomness import seed_from, stream
from ..engine.space import Chromosome, Design, DesignSpace, Interval, Options, design_text

_EVALUATIONS = 3  # The default budget for each timestep.
_DEFAULTS = {"population": 6, "generations": 2}
_SETTINGS = ("population", "generations", "theta_t", "theta_p", "theta_p_relative", "search_share")
# The user's functions hold the data, so the engine sees a regression on none.
_NO_DATA = Fold(Dataset(Path(), "", np.zeros((0, 0)), np.zeros(0), ()), {"train": np.zeros(0, int)})


class _Settings(ApplicationSettings):
    races_first: ClassVar[bool] = True


class _Scored(NamedTuple):
    state: Any
    schedule: tuple[Design, ...]  # Without the steps that diverged.
    score: float | None  # The first state is never scored, since an untrained model may not be able to predict.


@dataclass
class _UsersLoop(Application[Any]):
    """It is both the engine's subject and that subject's application."""

    space: DesignSpace
    first: Any
    user_step: Callable[[Any, dict[str, Any]], Any]
    user_score: Callable[[Any], Any]
    settings: ApplicationSettings
    maximise: bool
    seed: int

    @property
    def metric(self) -> Metric:
        return Metric("score", "score", self.maximise, "numbers", lambda *_: math.nan)

    @property
    def folds(self) -> dict[int, Fold]:
        return {1: _NO_DATA, 2: _NO_DATA}

    def application(self, fold: int) -> Self:
        return self

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, "tuner", *purpose)

    def start(self) -> _Scored:
        return _Scored(self.first, (), None)

    def step(self, state: _Scored, design: Design, rng: np.random.Generator) -> _Scored:
        """Candidates for the same step get the same seed, so that they differ by their designs and not by luck."""
        with globally_seeded(seed_from(self.rng("user", len(state.schedule)))):
            after = self.user_step(copy.deepcopy(state.state), copy.deepcopy(dict(design)))
            if after is None:
                raise InputError("step should return the state, and it returned None")
            score = self.user_score(after)
        try:
            score = float(score.item() if hasattr(score, "item") else score)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"score should return one number, and it returned {score!r:.60}") from None
        if not math.isfinite(score):
            raise Diverged
        return _Scored(after, (*state.schedule, design), score)

    def measure(self, state: _Scored, part: Part, metric: Metric) -> float:
        if part == "test":
            return math.nan
        return metric.signed(metric.worst) if state.score is None else state.score

    def predict(self, state: _Scored, part: Part) -> np.ndarray:
        raise NotImplementedError("a tuner has scores, and no predictions")

    def load(self, arrays: Any) -> _Scored:
        """Its states stay in memory between timesteps."""
        return arrays


class Tuner:
    """`step(state, design)` returns the state one timestep on, and may change it. `score(state)` returns a number."""

    def __init__(
        self,
        space: Chromosome | Mapping[str, Options],
        state: Any,
        step: Callable[[Any, dict[str, Any]], Any],
        score: Callable[[Any], Any],
        timesteps: int = 30,
        approach: str = "frugal",
        budget: int | None = None,
        maximise: bool = False,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        self._approach = _known(approach, budget)
        if not (callable(step) and callable(score)):
            raise InputError("step and score should be functions: Tuner(space, state, step, score)")
        validated = _settings(timesteps, budget, settings)
        self._loop = _UsersLoop(_space(space), copy.deepcopy(state), step, score, validated, maximise, int(seed))
        self._progress = Progress()
        self._best: Lineage | None = None

    @property
    def remaining(self) -> int:
        """How often `advance` can still be called."""
        return len(APPROACHES[self._approach].phases) * self._loop.settings.timesteps - len(self._progress.trace)

    @property
    def state(self) -> Any:
        """The best so far. Copy it before you change it, if the tuner is to go on."""
        return self._best.state.state if self._best else self._loop.first

    @property
    def score(self) -> float:
        """That of `state`. It is NaN until a step has succeeded."""
        return self._best.state.score if self._best else math.nan

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """The designs that led to `state`."""
        return [dict(design) for design in self._best.state.schedule] if self._best else []

    @property
    def trace(self) -> pd.DataFrame:
        return pd.DataFrame(self._progress.trace, columns=Timestep._fields)

    def advance(self) -> Self:
        """One timestep. If it is interrupted, the tuner stays as it was before."""
        if not self.remaining:
            raise InputError(f"the tuner has taken all of its {self._loop.settings.timesteps} timesteps")
        done = len(self._progress.trace)
        start = self._progress if done else None
        self._progress, _ = run_cell(self._loop, APPROACHES[self._approach], lambda *_: None, start, until=done + 1)
        latest = best_of(self._progress.lineages)
        if latest.state.score is not None:
            self._best = best_of([latest, self._best or latest])
        elif not self.remaining:
            warnings.warn("every step diverged or scored NaN, so the state is still the first one", stacklevel=2)
        return self

    def run(self) -> Self:
        with progress_bar("tuning", self.remaining) as advance:
            while self.remaining:
                self.advance()
                advance(1)
        return self


def _known(approach: str, budget: int | None) -> str:
    if approach not in APPROACHES:
        raise InputError(unknown("approach", approach, APPROACHES))
    found = APPROACHES[approach]
    if found.extra and not find_spec(found.extra):
        raise InputError(f"the approach {approach} needs the library {found.extra}: run `pip install {found.extra}`")
    if budget is not None and not found.keeps_to_a_budget:
        warnings.warn(f"{approach} keeps to no budget; population and generations decide its cost", stacklevel=3)
    return approach


def _settings(timesteps: int, budget: int | None, others: dict[str, Any]) -> ApplicationSettings:
    for key in others.keys() - set(_SETTINGS):
        raise InputError(unknown("argument", key, [*_SETTINGS, "maximise", "timesteps", "budget", "approach", "seed"]))
    threshold = {} if "theta_p" in others else {"theta_p_relative": 0.95}
    keys = _DEFAULTS | threshold | others | {"datasets": ["own"], "timesteps": timesteps, "budget": budget}
    settings = tomlfile.validate(_Settings, keys, "Tuner")
    if budget is None:
        return settings.model_copy(update={"budget": _EVALUATIONS * timesteps})
    if budget < timesteps:
        raise InputError(f"budget = {budget} is below timesteps = {timesteps}, and each step is an evaluation")
    return settings


def _space(space: Chromosome | Mapping[str, Options]) -> Chromosome:
    genes = space.genes if isinstance(space, Chromosome) else space
    if not isinstance(genes, Mapping) or not genes:
        raise InputError('the space should name some genes, as {"rate": Interval(1e-4, 0.1, log=True)} does')
    for gene, options in genes.items():
        if isinstance(options, Interval):
            continue
        if not isinstance(options, list | tuple | range) or not options:
            raise InputError(f"the gene {gene} should have an Interval or a list of options, and has {options!r:.60}")
        try:
            design_text({gene: list(options)})
        except TypeError:
            raise InputError(f"the options of {gene} should be plain numbers or names that `step` looks up") from None
    return space if isinstance(space, Chromosome) else Chromosome(dict(space))
