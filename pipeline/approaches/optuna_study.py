"""The trials of the approach `optuna`, which its TPE sampler proposes and its pruner ends."""

import math
import warnings
from typing import Any

import optuna
from optuna.trial import TrialState

from ..config.settings import ApplicationSettings
from ..engine.approach import Context
from ..engine.lineage import Lineage
from ..engine.randomness import seed_from
from ..engine.space import Design, Interval, Options, Parametric, Pick, new_design
from .trials import can_go_on

_RANDOM_TRIALS = 5  # From the space's own sampler, which knows what designs are usual.
_GOOD_SHARE = 0.1  # Of the trials, which TPE takes as its good group. Optuna 6 allows no other.
_POOL = 100
_PATIENCE = 4  # A trial ends after so many steps without a new best score.


class _Pool:
    """Stands for a space that has no parameters to model. The only choice is then among some random designs."""

    def __init__(self, context: Context) -> None:
        rng = context.rng("optuna", "pool")
        self._designs = [context.space.sample(rng) for _ in range(_POOL)]

    def assemble(self, pick: Pick) -> Design:
        return self._designs[int(pick("design", [str(number) for number in range(_POOL)]))]

    def parameters(self, design: Design) -> dict[str, Any]:
        return {}


def _tpe(seed: int) -> optuna.samplers.TPESampler:
    """With every option that Optuna has not deprecated, since its defaults change between versions."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=_RANDOM_TRIALS,
            n_ei_candidates=24,
            multivariate=True,
            group=False,
            constant_liar=False,
        )


def _pruner(settings: ApplicationSettings) -> optuna.pruners.BasePruner:
    if settings.optuna_pruner == "hyperband":
        return optuna.pruners.HyperbandPruner(min_resource=1, max_resource=settings.timesteps, reduction_factor=3)
    return optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3)


class Study:
    """Its notes hold each trial's parameters and scores. A resumed cell replays them into a new study."""

    def __init__(self, context: Context, notes: list[dict[str, Any]] | None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._context = context
        self._space = context.space if isinstance(context.space, Parametric) else _Pool(context)
        name = str(seed_from(context.rng("optuna", "name")))  # Hyperband draws each trial's bracket from it.
        self._study = optuna.create_study(study_name=name, direction="maximize", pruner=_pruner(context.settings))
        self._records: list[dict[str, Any]] = []
        for record in notes or []:
            self._begin(record["parameters"])
            for score, could_go_on in record["steps"]:
                self._report(score, could_go_on)

    def design_for(self, trial: Lineage) -> Design:
        if trial.steps:
            return trial.design
        return self._begin({} if self._can_model() else self._random_parameters(len(self._records)))

    def goes_on(self, trial: Lineage) -> bool:
        return self._report(trial.score, can_go_on(self._context, trial))

    def notes(self) -> list[dict[str, Any]]:
        return list(self._records)

    def _can_model(self) -> bool:
        """TPE always fills its good group, and would do so with diverged trials if too few others had a score."""
        trials = len(self._records)
        scored = sum(self._has_a_score(record) for record in self._records)
        return trials >= _RANDOM_TRIALS and scored >= math.ceil(_GOOD_SHARE * trials)

    def _has_a_score(self, record: dict[str, Any]) -> bool:
        return any(score > self._context.metric.worst for score, _ in record["steps"])

    def _random_parameters(self, number: int) -> dict[str, Any]:
        """As Optuna holds them: an option is given by its index."""
        design = new_design(self._context.space, self._context.rng("optuna", number), is_first=not number)
        values = self._space.parameters(design)
        parameters = {}

        def pick(name: str, options: Options) -> Any:
            parameters[name] = values[name] if isinstance(options, Interval) else options.index(values[name])
            return values[name]

        if values:
            self._space.assemble(pick)
        return parameters

    def _begin(self, parameters: dict[str, Any]) -> Design:
        # A sampler for each trial, since a resumed cell could not restore one sampler's random state.
        seed = seed_from(self._context.rng("optuna", "sampler", len(self._records)))
        self._study.sampler = _tpe(seed) if self._can_model() else optuna.samplers.RandomSampler(seed)
        if parameters:
            self._study.enqueue_trial(parameters)
        self._trial = self._study.ask()
        design = self._space.assemble(self._suggest)
        self._records.append({"parameters": self._trial.params, "steps": []})
        return design

    def _suggest(self, name: str, options: Options) -> Any:
        trial = self._trial
        if isinstance(options, Interval):
            low, high = sorted((options.low, options.high))
            if options.integer:
                return trial.suggest_int(name, int(low), int(high), log=options.log)
            return options.nearest(trial.suggest_float(name, low, high, log=options.log))
        if all(type(option) in (int, float) for option in options) and list(options) == sorted(options):
            return options[trial.suggest_int(name, 0, len(options) - 1)]
        return options[trial.suggest_categorical(name, range(len(options)))]

    def _report(self, score: float, could_go_on: bool) -> bool:
        record = self._records[-1]
        steps = [*record["steps"], [score, could_go_on]]
        self._records[-1] = record | {"steps": steps}  # Notes that were handed out must not change.
        scores = [score for score, _ in steps]
        best = max(scores)
        self._trial.report(best, len(steps))
        if not self._has_a_score(self._records[-1]):
            # TPE ranks every complete trial above every pruned one, whatever their scores. This way it comes last.
            self._study.tell(self._trial, state=TrialState.PRUNED)
            return False
        if not could_go_on or len(scores) - 1 - scores.index(best) >= _PATIENCE:
            self._study.tell(self._trial, best)
            return False
        if self._trial.should_prune():
            self._study.tell(self._trial, state=TrialState.PRUNED)
            return False
        return True
