"""`learned`: a policy from other datasets' evaluations chooses which designs are worth an evaluation.

Without a policy, it takes the one of a few proposals whose values have done best in this run, with a bonus for values
that were little tried.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.approach import Context, Keep, Moment, Rule
from ..engine.lineage import Lineage, best_so_far
from ..engine.space import Design, Neighbourhood, given_start
from ..policies.advice import load_adviser
from .budget import Spending, budgeted, keep
from .frugal import Frugal, changed
from .screen import Screen

NOTHING_TO_GAIN = "its policy expected no further gain"
_RUNNERS_UP = 2
_HOPELESS = 0.001  # An expected gain, in per cent, that is not worth an evaluation.


@dataclass(frozen=True)
class _ScreenedFrugal(Frugal):
    """`frugal`, but each new design is the most promising of several."""

    screen: Screen

    def _first_steps(
        self, moment: Moment, fresh: Lineage, rng: np.random.Generator
    ) -> Iterator[tuple[Lineage, Design]]:
        space = self.context.space
        if (start := given_start(space)) and not moment.spent():
            yield fresh, start
        while True:
            yield fresh, self.screen.pick(moment, [fresh], lambda _: space.sample(rng), rng).design

    def _change(self, moment: Moment, parent: Lineage, design: Design, rng: np.random.Generator) -> Design:
        return self.screen.pick(moment, [parent], lambda _: changed(self.context.space, design, rng), rng).design


@dataclass(frozen=True)
class _Climb:
    """Where each step is a gamble and no good design is known, the policy also chooses the state to step from.

    A slightly worse state can be the better start, as when two classes share a cluster that has just been split.
    """

    context: Context
    screen: Screen

    def __call__(self, moment: Moment) -> Keep:
        context = self.context
        rng = context.rng(moment.timestep, "learned")
        fresh, *states = moment.lineages

        def propose(parent: Lineage) -> Design:
            return changed(context.space, parent.design, rng) if parent.steps else context.space.sample(rng)

        spending = Spending(context, moment)
        while spending.room():
            is_starting = moment.spent() < math.sqrt(context.settings.most_evaluations / 2)
            parents = [each for each in states if each.steps < context.settings.timesteps]
            pick = self.screen.pick(moment, [fresh] if is_starting or not parents else parents, propose, rng)
            if not is_starting and pick.expected_gain < _HOPELESS:
                return Keep([fresh, *states], stopped=NOTHING_TO_GAIN)
            child = spending.step(pick.lineage, pick.design)
            if not child.diverged:
                states = self._worth_keeping(states, child)
        return keep(context, moment, [fresh, *states])

    def _worth_keeping(self, states: Sequence[Lineage], newest: Lineage) -> list[Lineage]:
        """The best state, and then those that can go on: the runners-up and the newest."""
        best = best_so_far(*states, newest)
        others = [
            each for each in states if each not in (best, newest) and each.steps < self.context.settings.timesteps
        ]
        runners_up = sorted(others, key=lambda each: -each.score)[:_RUNNERS_UP]
        return list(dict.fromkeys([best, *runners_up, newest]))


def _make_rule(context: Context) -> Rule:
    adviser = load_adviser(context.settings.policy, context.policy) if context.policy else None
    options = context.settings.rule_options()
    starts_well = isinstance(context.space, Neighbourhood)
    if starts_well and not adviser:  # Around a good design, choosing by one run's evidence did worse than not choosing.
        return Frugal(context, options)
    screen = Screen(context, adviser)
    if adviser and options.undo_losses and not starts_well:
        return _Climb(context, screen)
    return _ScreenedFrugal(context, options, screen)


LEARNED = budgeted(_make_rule, reads=["policy"])
