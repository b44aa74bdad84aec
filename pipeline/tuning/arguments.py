"""The checks of `Tuner`'s arguments."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

from ..approaches import APPROACHES
from ..common.errors import InputError, unknown
from ..config import tomlfile
from ..config.settings import RIVALS_KEYS, ApplicationSettings
from ..engine.space import Chromosome, Design, Interval, Options, design_text, given_start
from .functions import Functions
from .users_loop import TunerSettings

_TIMESTEPS = 30
_EVALUATIONS = 3  # The default budget for each timestep.
_MOST_TIMESTEPS = 10_000
_DEFAULTS = {"population": 6, "generations": 2}
SETTINGS = ("population", "generations", "theta_t", "theta_p", "theta_p_relative", "search_share", *RIVALS_KEYS)


def space_of(space: Chromosome | Mapping[str, Options], start: Design | None, anneal: str | None) -> Chromosome:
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
    found = space if isinstance(space, Chromosome) else Chromosome(dict(space))
    given: dict[str, Any] = {
        key: value for key, value in {"start": start, "anneal": anneal}.items() if value is not None
    }
    try:
        return replace(found, **given) if given else found
    except ValueError as error:
        raise InputError(str(error)) from None


def fixed_of(fixed: str | Iterable[str], space: Chromosome) -> tuple[str, ...]:
    names = [fixed] if isinstance(fixed, str) else list(fixed)
    for gene in names:
        if gene not in space.genes:
            raise InputError(f"fixed: {unknown('gene', str(gene), space.genes)}")
        if gene == space.anneal:
            raise InputError(f"{gene} cannot be both fixed and annealed")
    return tuple(gene for gene in space.genes if gene in names)


def approach_of(approach: str | None, space: Chromosome, budget: int | None, workers: int) -> str:
    if approach is None:
        return "annealed" if given_start(space) or space.anneal or workers > 1 else "frugal"
    if approach not in APPROACHES:
        raise InputError(unknown("approach", approach, APPROACHES))
    if space.anneal and approach != "annealed":
        raise InputError(f"only the approach annealed lowers a gene; leave out anneal, or approach={approach!r}")
    found = APPROACHES[approach]
    if found.extra and not find_spec(found.extra):
        raise InputError(f"the approach {approach} needs the library {found.extra}: run `pip install {found.extra}`")
    if budget is not None and not found.keeps_to_a_budget:
        warnings.warn(f"{approach} keeps to no budget; population and generations decide its cost", stacklevel=3)
    return approach


def settings_of(
    timesteps: int | None, budget: int | None, space: Chromosome, workers: int, others: dict[str, Any]
) -> ApplicationSettings:
    if timesteps is None and (given_start(space) or space.anneal or workers > 1):
        budget = _EVALUATIONS * _TIMESTEPS if budget is None else whole("budget", budget)
        timesteps = min(math.ceil(budget / workers), _MOST_TIMESTEPS if space.anneal else _TIMESTEPS)
    timesteps = _TIMESTEPS if timesteps is None else timesteps
    threshold = {} if "theta_p" in others else {"theta_p_relative": 0.95}
    keys = _DEFAULTS | threshold | others | {"datasets": ["own"], "timesteps": timesteps, "budget": budget}
    settings = tomlfile.validate(TunerSettings, keys, "Tuner")
    if budget is None:
        return settings.model_copy(update={"budget": _EVALUATIONS * timesteps})
    if budget < timesteps:
        raise InputError(f"budget = {budget} is below timesteps = {timesteps}, and each step is an evaluation")
    return settings


def checked(functions: Functions, state: Any) -> Functions:
    if not (callable(functions.step) and callable(functions.score)):
        raise InputError("step and score should be functions: Tuner(space, state, step, score)")
    for name in ("build", "save", "load"):
        if (function := getattr(functions, name)) is not None and not callable(function):
            raise InputError(f"{name} should be a function, and is {function!r:.60}")
    if (functions.save is None) != (functions.load is None):
        raise InputError("give both save and load, or neither")
    if functions.build and state is not None:
        raise InputError("build makes the first state, so state should be None")
    return functions


def exceptions_of(catch: Any) -> tuple[type[Exception], ...]:
    kinds = tuple(catch) if isinstance(catch, list | tuple) else (catch,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise InputError(f"catch should be classes of exceptions, such as (MemoryError,), and is {catch!r:.60}")
    return kinds


def callbacks_of(callbacks: Any) -> list[Callable[..., object]]:
    functions = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if not all(map(callable, functions)):
        raise InputError(f"callbacks should be functions that take the tuner, and is {callbacks!r:.60}")
    return functions


def whole(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} should be a whole number of at least 1, and is {value!r:.60}")
    return int(value)


def seconds_of(time_limit: Any) -> float | None:
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise InputError(f"time_limit should be a number of seconds above 0, and is {time_limit!r:.60}")
    return None if time_limit is None else float(time_limit)
