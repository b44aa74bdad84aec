"""`Tuner`: real-time AutoML inside the user's own training loop, on the engine that runs the grid."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ..approaches import APPROACHES
from ..approaches.annealed import Means, annealed
from ..common.errors import InputError, unknown
from ..common.terminal import progress_bar
from ..engine.lineage import best_of
from ..engine.loop import Loop
from ..engine.progress import Timestep
from ..engine.space import Chromosome, Options
from ..tuning import arguments, pickles
from ..tuning.calls import as_table, deafness
from ..tuning.folder import TunersFolder
from ..tuning.functions import Functions, copied
from ..tuning.own_pool import one_thread
from ..tuning.pickles import Standing
from ..tuning.states import Kept, States
from ..tuning.users_loop import Findings, Question, Scored, TunerSettings, UsersEvaluator, UsersLoop
from ..tuning.workers import Executor, Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Pickles without a format number name these.
_Scored, _Settings, _UsersLoop = Scored, TunerSettings, SimpleNamespace
_CALLS_WATCHED = 60  # For designs that make no difference.


class Tuner:
    """Tunes the hyperparameters of your training loop while it runs, within a budget of steps.

    >>> from onmar.pipeline import Interval
    >>> def step(weight, design):
    ...     return weight - design["rate"] * 2 * (weight - 3)
    >>> space = {"rate": Interval(1e-4, 1, log=True)}
    >>> tuner = Tuner(space, 0.0, step, lambda weight: (weight - 3) ** 2, start={"rate": 0.001}, anneal="rate").run()
    >>> round(tuner.state, 2)
    3.0

    Args:
        space: For each gene, an `Interval` or a list of options. A design is a dictionary with a value for each gene.
        state: All that training changes, such as a tuple of a model and its optimiser.
        step: `step(state, design)` returns the state one step later. It gets a copy, so it may change it.
        score: `score(state)` returns a number from validation data. It may return a dictionary of numbers, whose
            entry "score", or else whose first entry, is tuned.
        timesteps: The most steps that lead to any one state. With `anneal` it is `budget / workers`, rounded up.
            With only `start` or several workers it is that, but at most 30. Otherwise it is 30.
        approach: The rule. It is "annealed" if there is a `start`, an `anneal` or several workers, or else "frugal".
            Any built-in approach will do, but those with a genetic algorithm keep to no budget.
        budget: The most calls of `step`. It is 90, or three times the `timesteps` that you give.
        maximise: Whether a higher score is better.
        seed: It decides every random choice, also those that your functions draw from the global generators.
        start: The design that you would use anyway.
        anneal: The gene that falls towards 0 as a run nears its end, such as the learning rate.
        fixed: The genes that a run sets once, at its first step.
        build: `build(design)` makes a run's first state. `state` is then None.
        save: `save(state)` gives something that can be copied and pickled, for a state that cannot.
        load: `load(saved)` makes a state of that again.
        max_states: The most states in memory at once. The others wait in files.
        keep_best: How many of the best states `states` gives.
        workers: How many steps run at once. The result depends on it.
        executor: Where they run: anything whose `submit` returns an object with `result()`. By default, processes.
        folder: The tuner saves itself there after each timestep, and the same call goes on from it.
        time_limit: The most seconds of tuning, with those that the folder holds. A run cools down in time.
        catch: Classes of exceptions that fail only their design, and do not reach you.
        callbacks: Each is called with the tuner after every timestep.
        settings: `population`, `generations` and the other keys of an experiment that the approach reads.
    """

    def __init__(
        self,
        space: Chromosome | Mapping[str, Options],
        state: Any,
        step: Callable[[Any, dict[str, Any]], Any],
        score: Callable[[Any], Any],
        timesteps: int | None = None,
        approach: str | None = None,
        budget: int | None = None,
        maximise: bool = False,
        seed: int = 0,
        *,
        start: Mapping[str, Any] | None = None,
        anneal: str | None = None,
        fixed: Iterable[str] = (),
        build: Callable[[dict[str, Any]], Any] | None = None,
        save: Callable[[Any], Any] | None = None,
        load: Callable[[Any], Any] | None = None,
        max_states: int | None = None,
        keep_best: int = 1,
        workers: int = 1,
        executor: Executor | None = None,
        folder: str | Path | None = None,
        time_limit: float | None = None,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
        callbacks: Iterable[Callable[["Tuner"], object]] = (),
        **settings: Any,
    ) -> None:
        for key in settings.keys() - set(arguments.SETTINGS):
            raise InputError(unknown("argument", key, [*arguments.SETTINGS, *inspect.signature(Tuner).parameters]))
        functions = arguments.checked(Functions(step, score, build, save, load, arguments.exceptions_of(catch)), state)
        genes, workers = arguments.space_of(space, start, anneal), arguments.whole("workers", workers)
        question = Question(
            space=genes,
            approach=arguments.approach_of(approach, genes, budget, workers),
            settings=arguments.settings_of(timesteps, budget, genes, workers, settings),
            maximise=bool(maximise),
            seed=int(seed),
            fixed=arguments.fixed_of(fixed, genes),
            workers=workers,
        )
        most = None if max_states is None else arguments.whole("max_states", max_states)
        self._folder = None if folder is None else TunersFolder(folder, most)
        states = self._folder.states if self._folder else States(most)
        standing = self._folder.read(question) if self._folder else None
        if standing is None:
            first = states.add(None if build else copied(functions.saved(state)))
            standing = Standing(first, Scored(first, (), None))
        keep_best = arguments.whole("keep_best", keep_best)
        self._begin(question, functions, states, standing, keep_best, arguments.seconds_of(time_limit))
        self.executor = executor
        self.callbacks = arguments.callbacks_of(callbacks)

    def _begin(
        self,
        question: Question,
        functions: Functions,
        states: States,
        standing: Standing,
        keep_best: int,
        time_limit: float | None,
    ) -> None:
        self._question, self._functions, self._states, self._standing = question, functions, states, standing
        self._workers = Workers(functions, states, question.workers, None)
        self._algorithm = UsersLoop(question, standing.first, states, self._workers, keep_best)
        self._time_limit = time_limit
        self._loop: Loop | None = None
        self._is_running = self._is_stopping = self._has_warned = False
        self._paces: list[float] = []  # The seconds of a round of steps, at each timestep of this process.

    @property
    def executor(self) -> Executor | None:
        """Like `callbacks`, it is not pickled. Set it again after loading."""
        return self._workers.executor

    @executor.setter
    def executor(self, executor: Executor | None) -> None:
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise InputError(f"an executor should have the method submit, and {executor!r:.60} has none")
        self._workers.executor = executor

    @property
    def remaining(self) -> int:
        """How often `advance` can still be called. It is 0 once the time limit would be passed."""
        if self._rounds_in_time() < 1:
            return 0
        phases = len(APPROACHES[self._question.approach].phases)
        return phases * self._question.settings.timesteps - len(self._standing.progress.trace)

    @property
    def state(self) -> Any:
        """The best so far. Copy it before you change it, if the tuner is to go on."""
        return self._state_of(self._standing.best.state)

    @property
    def states(self) -> list[Any]:
        """The `keep_best` best states, for an ensemble. The first is `state`."""
        best = self._standing.best
        others = [each for each in self._standing.findings.best if each.schedule != best.schedule]
        return [self._state_of(each.state) for each in [best, *others][: self._algorithm.keep_best]]

    @property
    def score(self) -> float:
        """That of `state`. It is NaN until a step has succeeded."""
        score = self._standing.best.score
        return math.nan if score is None else score

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """The designs that led to `state`."""
        return [dict(design) for design in self._standing.best.schedule]

    @property
    def trace(self) -> pd.DataFrame:
        """A row for each timestep."""
        return pd.DataFrame(self._standing.progress.trace, columns=Timestep._fields)

    @property
    def evaluations(self) -> pd.DataFrame:
        """A row for each call of `step`, with a column for each gene and for each further metric.

        `parent` is the row whose state it went on from, and `steps` is its depth. `error` says why a step failed.
        """
        return as_table(self._standing.findings.calls, list(self._question.space.genes))

    def advance(self) -> Self:
        """One timestep. If it is interrupted, the tuner stays as it was before."""
        if not self.remaining:
            if self._rounds_in_time() < 1:
                raise InputError(f"the tuner has used its time limit of {self._time_limit:g} seconds")
            raise InputError(f"the tuner has taken all of its {self._question.settings.timesteps} timesteps")
        with self._running():
            standing = self._next_standing()
            if self._folder:
                self._folder.write(self._question, standing)
            self._standing = standing
        self._warn()
        for callback in self.callbacks:
            callback(self)
        return self

    def run(self) -> Self:
        """Takes all the remaining timesteps, and shows their progress."""
        self._is_stopping = False
        with self._running(), progress_bar("tuning", self.remaining) as advance:
            while self.remaining and not self._is_stopping:
                self.advance()
                advance(1)
        return self

    def stop(self) -> None:
        """Makes `run` return after this timestep, as a callback may want. Calling `run` again goes on."""
        self._is_stopping = True

    def replay(self, step: Callable[[Any, dict[str, Any]], Any] | None = None) -> Any:
        """Trains the first state along `schedule` with the same seeds, and returns it.

        With the tuner's own `step` that gives `state` again. Another `step` may train on more data.
        Where the tuner starts its own workers, it uses one thread as they do.
        """
        if not self.schedule:
            raise InputError("there is no schedule to replay, since no step has succeeded yet")
        functions = replace(self._functions, step=step or self._functions.step, catch=())
        kept, schedule = self._standing.first, self._standing.best.schedule
        for depth, design in enumerate(schedule):
            self._states.make_room(1)
            order = self._algorithm.order(schedule[:depth], design)
            with one_thread() if self._workers.are_own_processes else nullcontext():
                done = functions.take(partial(self._states.own_copy, kept), order)
            if done.error:
                raise InputError(f"the replay failed at step {depth + 1} of {len(schedule)}: {done.error}")
            kept = Kept(done.saved)
        return functions.loaded(kept.saved)

    def plot(self) -> "Figure":
        """A matplotlib figure of every run's scores, and of each gene along `schedule`."""
        from ..tuning.figure import figure_of

        best = self._standing.best
        return figure_of(self._standing.findings.calls, best.number, best.schedule, self._question.space)

    def __getstate__(self) -> dict[str, Any]:
        limits = {
            "max_states": self._states.most,
            "keep_best": self._algorithm.keep_best,
            "time_limit": self._time_limit,
        }
        stored = pickles.as_stored(self._question, self._standing, self._states.peek)
        return stored | {"functions": dict(vars(self._functions)), "limits": limits}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        stored = pickles.upgraded(stored)
        limits = stored["limits"]
        states = States(limits["max_states"])
        question, standing = pickles.question_in(stored), pickles.standing_in(stored, states.add)
        self._begin(
            question, Functions(**stored["functions"]), states, standing, limits["keep_best"], limits["time_limit"]
        )
        self._folder, self.callbacks = None, []

    def _state_of(self, kept: Kept) -> Any:
        if self._functions.build and kept is self._standing.first:
            return None
        if self._functions.load:
            return self._functions.loaded(self._states.own_copy(kept))
        return self._states.get(kept)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """The tuner's own workers, and its hold on the folder, last as long as the outermost call."""
        if self._is_running:
            yield
            return
        with self._folder.locked() if self._folder else nullcontext(), closing(self._workers):
            self._is_running = True
            try:
                yield
            finally:
                self._is_running = False

    def _next_standing(self) -> Standing:
        began, before, algorithm = time.monotonic(), self._standing, self._algorithm
        calls = before.findings.calls
        algorithm.findings = Findings(list(calls), before.findings.best, len(before.progress.trace))
        is_in_step = self._loop and len(self._loop.progress.trace) == len(before.progress.trace)
        loop = self._loop if self._loop and is_in_step else self._new_loop()
        self._loop = None  # An interruption may leave its rule in the middle of the timestep.
        loop.advance()
        loop.progress = algorithm.with_fixed_genes(loop.progress)
        if not loop.remaining:
            loop.progress = loop.result()
        latest = best_of(loop.progress.lineages).state
        best = before.best if latest.score is None else max(latest, before.best, key=algorithm.score)
        seconds = time.monotonic() - began
        if rounds := math.ceil((len(algorithm.findings.calls) - len(calls)) / self._question.workers):
            self._paces.append(seconds / rounds)
        self._loop = loop
        return Standing(before.first, best, loop.progress, algorithm.findings, before.seconds + seconds)

    def _new_loop(self) -> Loop:
        question = self._question
        approach = APPROACHES[question.approach]
        if question.approach == "annealed":
            approach = annealed(Means(question.workers, question.fixed, lambda: self._rounds_in_time() - 1))
        build, progress = self._algorithm.for_a_phase, self._standing.progress
        return Loop(approach, question.settings, build, progress, make_evaluator=UsersEvaluator)

    def _rounds_in_time(self) -> float:
        """How many more steps each worker can take, at the pace of the latest timesteps."""
        if self._time_limit is None:
            return math.inf
        left, standing = self._time_limit - self._standing.seconds, self._standing
        if paces := self._paces[1:][-10:]:  # The first step is often slow, since it imports and compiles.
            return left * len(paces) / (sum(paces) or 1e-9)
        if len(standing.progress.trace) > 1:
            return left * len(standing.findings.calls) / self._question.workers / (standing.seconds or 1e-9)
        return math.inf if left > 0 else 0

    def _warn(self) -> None:
        calls, is_over = self._standing.findings.calls, not self.remaining
        level = 4 if self._is_running else 3  # That of the user's call.
        if is_over and self._standing.best.score is None:
            last = f" (the last: {calls[-1].error})" if calls else ""
            warnings.warn(
                f"every step diverged or scored NaN{last}, so the state is still the first one", stacklevel=level
            )
        is_due = not self._has_warned and (is_over or len(calls) <= _CALLS_WATCHED)
        if is_due and (message := deafness(calls, is_over)):
            self._has_warned = True
            warnings.warn(message, stacklevel=level)
