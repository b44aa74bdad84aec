"""The timestep loop that serves every approach and every application."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..common.errors import Diverged
from ..experiment.problem import Problem
from .application import Application
from .approach import Approach, Context, Moment, Phase, Rule
from .clock import STAGES, Clock, Spent
from .evaluation import DIVERGED, Trials
from .ga import evolve
from .meta_features import meta_features
from .progress import Entry, Progress, Timestep
from .space import Design, design_text

# Told of every evaluation and timestep, off the clock. The application is the one that can save the state.
Observer = Callable[[Progress, Application[Any]], None]


def run_cell(
    problem: Problem,
    approach: Approach,
    observe: Observer,
    start: Progress | None = None,
    cores: Callable[[], int] = lambda: 1,
) -> tuple[Progress, Application[Any]]:
    """Run to the end, from the beginning or from `start`, whose state is as `Application.save` gave it."""
    progress = start or Progress()
    settings = problem.setup.settings
    for index, phase in enumerate(approach.phases):
        done = len(progress.trace) - index * settings.timesteps
        if done >= settings.timesteps and phase is not approach.phases[-1]:
            continue
        clock = Clock()
        # A resumed phase has paid for its set-up in its first timestep.
        with clock.charge(None if done else "setup"):
            application = problem.application(phase.fold)
            state = application.load(progress.state) if done else application.start()
        context = Context(settings, application.space, partial(problem.rng, phase.fold))
        with clock.charge(None if done else "learner"):
            rule = phase.make_rule(context, progress.knowledge)
        progress = replace(progress, state=state)
        with closing(Trials(application, settings, context.rng, cores)) as trials:
            runner = _Runner(problem, phase, application, context, rule, trials, observe)
            for timestep in range(done, settings.timesteps):
                progress = runner.advance(progress, timestep, clock)
                observe(progress, application)
                clock = Clock()
    return progress, application


@dataclass(frozen=True)
class _Runner:
    problem: Problem
    phase: Phase
    application: Application[Any]
    context: Context
    rule: Rule
    trials: Trials
    observe: Observer

    def advance(self, progress: Progress, t: int, clock: Clock) -> Progress:
        """The body of the paper's Algorithm 1. Its lines 4 to 11 are the rule."""
        application, settings, rng = self.application, self.context.settings, self.context.rng
        state, tried = progress.state, dict(progress.tried)
        current = json.loads(progress.trace[-1].design) if t else None
        clock.spent["search"] = progress.searching

        candidates: dict[str, Design] = {}
        searched = False

        def effective(design: Design) -> str:
            return design_text(application.effective(state, design))

        def try_out(designs: Sequence[Design]) -> list[float]:
            keys = [effective(design) for design in designs]
            for key, design in zip(keys, designs, strict=True):
                candidates.setdefault(key, design)
            untried = {key: candidates[key] for key in keys if key not in tried}
            known = max(clock.spent["search"].seconds, progress.trace[-1].search_seconds if t else 0)
            with clock.charge(None):
                for key, score, cost in self.trials.run(t, state, untried, known):
                    tried[key], clock.spent["search"] = score, clock.spent["search"].plus(cost)
                    self.observe(replace(progress, tried=dict(tried), searching=clock.spent["search"]), application)
            return [tried[key] for key in keys]

        def search() -> Design:
            nonlocal searched
            searched = True
            with clock.charge("search"):
                return evolve(
                    application.space, try_out, current, settings.population, settings.generations, rng(t, "search")
                )

        features: tuple[float, ...] = ()
        if self.phase.meta_features:
            with clock.charge("meta_features"):
                features = meta_features(application, state, self.problem.folds[self.phase.fold], settings, t, rng)
        with clock.charge("learner"):
            choice = self.rule(Moment(t, features, current, progress.knowledge, search, try_out, effective))
        diverged = sum(score == DIVERGED for score in tried.values())
        with clock.charge("step"):
            try:
                state = application.step(state, choice.design, rng(t, "step", effective(choice.design)))
            except Diverged:
                diverged += 1  # The timestep is lost, and the state stays as it was.
            performance = self.trials.performance(state)
        validation, test = application.score(state, "validation"), application.score(state, "test")  # Off the clock.

        last = progress.trace[-1] if progress.trace else None
        elapsed = Spent(last.elapsed_seconds, last.elapsed_cpu_seconds) if last else Spent()
        for spent in clock.spent.values():
            elapsed = elapsed.plus(spent)
        row = Timestep(
            phase=self.phase.fold,
            timestep=t,
            searched=searched or len(tried) > 1,
            evaluations=len(tried),
            diverged=diverged,
            predicted_accuracy=choice.predicted,
            theta_p=choice.theta_p,
            pruning_fallback=choice.pruning_fallback,
            validation_accuracy=validation.accuracy,
            validation_balanced_accuracy=validation.balanced_accuracy,
            test_accuracy=test.accuracy,
            test_balanced_accuracy=test.balanced_accuracy,
            test_average_precision=test.average_precision,
            elapsed_seconds=elapsed.seconds,
            elapsed_cpu_seconds=elapsed.cpu_seconds,
            meta_features_cpu_seconds=clock.spent["meta_features"].cpu_seconds,
            design=design_text(choice.design),
            **{f"{stage}_seconds": clock.spent[stage].seconds for stage in STAGES},
        )
        kept = tuple((design, tried[key]) for key, design in candidates.items() if choice.remember)
        entry = Entry(t, features, choice.design, performance, kept)
        knowledge = (*progress.knowledge, entry) if self.phase.adds_knowledge else progress.knowledge
        return Progress((*progress.trace, row), knowledge, state)
