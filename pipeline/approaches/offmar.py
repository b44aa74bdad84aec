"""OffMAR: search through one fold, then let a meta-learner replace the GA on the other."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..config.settings import META_LEARNING_KEYS, ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Learner, Phase, Rule, threshold
from ..engine.progress import Entry
from ..engine.space import design_text
from .baseline import always_search, effort_of_always_searching


def offmar(learner: Learner) -> Approach:
    phases = (
        Phase(1, always_search, effort_of_always_searching),
        Phase(2, partial(recall, learner), _effort_of_recalling, adds_knowledge=False),
    )
    if isinstance(learner, str):
        return Approach(phases, META_LEARNING_KEYS, stem="first-phase")
    return Approach(phases, META_LEARNING_KEYS, plugin=learner)


def _effort_of_recalling(settings: ApplicationSettings) -> Effort:
    return Effort(0, 0, predictions=range(settings.timesteps))


def prune(knowledge: Sequence[Entry], theta_p: float) -> tuple[list[Entry], bool]:
    """The entries that reach theta_p; failing any, the best tenth and True."""
    knowledge = [entry for entry in knowledge if not entry.diverged] or knowledge
    kept = [entry for entry in knowledge if entry.performance >= theta_p]
    if kept:
        return kept, False
    return sorted(knowledge, key=lambda entry: -entry.performance)[: math.ceil(len(knowledge) / 10)], True


def recall(learner: Learner, context: Context, knowledge: Sequence[Entry]) -> Rule:
    """The second phase. Each surviving design is a class, so a prediction is always a valid design."""
    from .learners import fit_classifier  # Planning lists the approaches, and must not wait for scikit-learn.

    theta_p = threshold(context, knowledge)
    kept, fallback = prune(knowledge, theta_p)
    _, examples, classes = np.unique(
        [design_text(entry.design) for entry in kept], return_index=True, return_inverse=True
    )
    inputs = np.array([entry.meta_features for entry in kept])
    predict = fit_classifier(learner, inputs, classes, context.rng(0, "learner"))
    return lambda moment: Choice(
        kept[examples[predict(np.array(moment.meta_features))]].design, theta_p=theta_p, pruning_fallback=fallback
    )
