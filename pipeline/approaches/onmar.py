"""OnMAR: keep the design for as long as a meta-learner expects it to do well."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..config.settings import META_LEARNING_KEYS, ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Learner, Moment, Phase, threshold

Predictor = Callable[[Context, Moment], float]  # Of the score that keeping the design would give.


def onmar(learner: Learner) -> Approach:
    phases = (Phase(2, lambda context, _: partial(gate, partial(_predict, learner), context), effort_of_a_gate),)
    if isinstance(learner, str):
        return Approach(phases, META_LEARNING_KEYS, stem="warm-up")
    return Approach(phases, META_LEARNING_KEYS, plugin=learner)


def effort_of_a_gate(settings: ApplicationSettings) -> Effort:
    """It searches up to theta_t, and after that as often as its gate says."""
    warm_up = min(settings.warm_up + 1, settings.timesteps)
    return Effort(warm_up, settings.timesteps, predictions=range(warm_up, settings.timesteps))


def gate(predict: Predictor, context: Context, moment: Moment) -> Choice:
    """Lines 4 to 11 of the paper's Algorithm 1."""
    if moment.design is None or moment.timestep <= context.settings.warm_up:
        return Choice(moment.search())
    if moment.knowledge[-1].diverged:  # The state is as it was, so the same design would break down again.
        return Choice(moment.search())
    predicted = predict(context, moment)
    theta_p = threshold(context, moment.knowledge)
    return Choice(moment.search() if predicted < theta_p else moment.design, predicted, theta_p)


def _predict(learner: Learner, context: Context, moment: Moment) -> float:
    """Line 14 trains at every timestep. Training only when asked gives the same answers."""
    from .learners import fit_regressor  # Planning lists the approaches, and must not wait for scikit-learn.

    assert moment.design is not None
    encode = context.space.encode
    inputs = np.array([[*entry.meta_features, *encode(entry.design)] for entry in moment.knowledge])
    scores = np.array([entry.performance for entry in moment.knowledge])
    predict = fit_regressor(learner, inputs, scores, context.rng(moment.timestep, "learner"))
    # Boosted trees can overshoot the range that the metric has.
    return context.metric.clipped(predict(np.array([*moment.meta_features, *encode(moment.design)])))
