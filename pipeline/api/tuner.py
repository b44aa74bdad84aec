"""`Tuner`: real-time AutoML inside the user's own training loop, on the engine that runs the grid."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any, Self

import pandas as pd

from ..approaches import APPROACHES
from ..common.errors import InputError, unknown
from ..common.terminal import progress_bar
from ..config import tomlfile
from ..config.settings import RIVALS_KEYS, ApplicationSettings
from ..engine.lineage import best_of
from ..engine.loop import Loop
from ..engine.progress import Progress, Timestep
from ..engine.space import Chromosome, Interval, Options, design_text
from . import tuner_pickles
from .users_loop import Scored, TunerSettings, UsersLoop

# Pickles without a format number name these.
_Scored, _Settings, _UsersLoop = Scored, TunerSettings, UsersLoop

_EVALUATIONS = 3  # The default budget for each timestep.
_DEFAULTS = {"population": 6, "generations": 2}
_SETTINGS = ("population", "generations", "theta_t", "theta_p", "theta_p_relative", "search_share", *RIVALS_KEYS)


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
        self._algorithm = UsersLoop(_space(space), copy.deepcopy(state), step, score, validated, maximise, int(seed))
        self._progress = Progress()
        self._best = self._algorithm.start()
        self._loop: Loop | None = None

    @property
    def remaining(self) -> int:
        """How often `advance` can still be called."""
        phases = len(APPROACHES[self._approach].phases)
        return phases * self._algorithm.settings.timesteps - len(self._progress.trace)

    @property
    def state(self) -> Any:
        """The best so far. Copy it before you change it, if the tuner is to go on."""
        return self._best.state

    @property
    def score(self) -> float:
        """That of `state`. It is NaN until a step has succeeded."""
        return math.nan if self._best.score is None else self._best.score

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """The designs that led to `state`."""
        return [dict(design) for design in self._best.schedule]

    @property
    def trace(self) -> pd.DataFrame:
        return pd.DataFrame(self._progress.trace, columns=Timestep._fields)

    def advance(self) -> Self:
        """One timestep. If it is interrupted, the tuner stays as it was before."""
        if not self.remaining:
            raise InputError(f"the tuner has taken all of its {self._algorithm.settings.timesteps} timesteps")
        algorithm = self._algorithm
        loop = self._loop or Loop(APPROACHES[self._approach], algorithm.settings, algorithm.for_a_phase, self._progress)
        self._loop = None  # An interruption may leave its rule in the middle of the timestep.
        loop.advance()
        progress = loop.progress if loop.remaining else loop.result()
        latest = best_of(progress.lineages).state
        self._progress, self._loop = progress, loop
        if latest.score is not None:
            self._best = max(latest, self._best, key=algorithm.score)
        elif not self.remaining:
            warnings.warn("every step diverged or scored NaN, so the state is still the first one", stacklevel=2)
        return self

    def run(self) -> Self:
        with progress_bar("tuning", self.remaining) as advance:
            while self.remaining:
                self.advance()
                advance(1)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return tuner_pickles.as_stored(self._approach, self._algorithm, self._progress, self._best)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self._approach, self._algorithm, self._progress, self._best = tuner_pickles.from_stored(stored)
        self._loop = None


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
    settings = tomlfile.validate(TunerSettings, keys, "Tuner")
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
