"""`guarded`: try the design before keeping it, and repair it with a few candidates that a meta-learner has screened.

It has no threshold, only a budget: `search_share` of the evaluations that searching at every timestep would take.
It runs the GA only at timestep 0. In its trace, a later timestep counts as `searched` if it evaluated more than the
current design. Its defaults were developed with small populations only.
"""

from collections.abc import Sequence

import numpy as np

from ..engine.approach import Approach, Choice, Context, Moment, Phase, Rule
from ..engine.ga import MUTATION_RATE
from ..engine.metrics import Scale
from ..engine.progress import Entry
from ..engine.space import Design, DesignSpace
from .controls import effort_of_a_share

_ROUNDS = 2  # Of repair in a timestep, each around the best design so far.
_EMERGENCY = 3  # Times its usual share that a timestep may spend while every candidate loses ground.
_SLIP = 0.01  # A smaller loss is no emergency.
_RESERVED = 0.6  # Of an even share, for each later timestep. With less, a harmful design goes unrepaired.
_SCREENED = 4  # Designs drawn for each that is tried.
_RANDOM = 0.6  # The share of those that are random, where the space's own searches start from random designs.
_MEMORY = 300  # Evaluations that the meta-learner learns from: the latest.
_WORST_GAIN = -0.05  # How much worse than this a design is says nothing of which are good.
_RIDGE = 3.0


def guard(context: Context, knowledge: Sequence[Entry]) -> Rule:
    screen = _Screen(context.space, context.metric)

    def choose(moment: Moment) -> Choice:
        if moment.design is None:
            return Choice(moment.search(), remember=True)
        rng = context.rng(moment.timestep, "repair")
        last = moment.knowledge[-1].state_score
        best = moment.design
        (best_score,) = moment.try_out([best])
        seen = {moment.effective(best)}
        usual, most, size = _ration(context, moment)
        slip = _SLIP * _unit(context.metric, last)
        while len(seen) + size / 2 <= min(most, usual * (_EMERGENCY if best_score < last - slip else 1)):
            drawn = [_draw(context.space, best, rng) for _ in range(_SCREENED * (size + 1))]
            by_key = {moment.effective(design): design for design in drawn}
            fresh = {key: design for key, design in by_key.items() if key not in seen}
            if not fresh:
                break
            # An emergency that outlasts the usual rounds shows that what the meta-learner knows no longer holds.
            trusted = len(seen) + size / 2 <= usual
            candidates = screen.most_promising(fresh, moment.knowledge, size) if trusted else list(fresh)[:size]
            seen.update(candidates)
            for key, score in zip(candidates, moment.try_out([fresh[key] for key in candidates]), strict=True):
                if score > best_score:
                    best, best_score = fresh[key], score
        return Choice(best, remember=True)

    return choose


def _unit(metric: Scale, score: float) -> float:
    """What a gain or a loss is a part of: the whole range of a share, and otherwise the score itself."""
    return 1.0 if metric.is_share else abs(score) or 1.0


def _draw(space: DesignSpace, best: Design, rng: np.random.Generator) -> Design:
    random_share = 0 if space.mutant_share else _RANDOM
    if rng.random() < random_share:
        return space.sample(rng)
    return space.mutate(best, MUTATION_RATE, rng)


def _ration(context: Context, moment: Moment) -> tuple[float, float, int]:
    """This timestep's evaluations: as usual, at most, and in a round.

    A search is taken to be as long as the first was, less the designs that differed only in how they start.
    """
    settings, later = context.settings, context.settings.timesteps - 1 - moment.timestep
    even = settings.search_share * len({moment.effective(design) for design, _ in moment.knowledge[0].tried})
    left = even * settings.timesteps - sum(len(entry.tried) for entry in moment.knowledge)
    # The last timestep, whose score is reported, may have an emergency.
    shares = later + _EMERGENCY - 1 if later else 0
    usual = left / (shares + 1)
    most = max(usual, left - shares * max(1, _RESERVED * even))
    return usual, most, max(1, round((min(usual, 1.5 * even) - 1) / _ROUNDS))


class _Screen:
    """Ridge regression of a candidate's gain on its genes, and on which of them differ from the current design's.

    All that it holds follows from the knowledge repository, so a resumed cell's is the same.
    """

    def __init__(self, space: DesignSpace, metric: Scale) -> None:
        self._metric = metric
        self._space, self._timesteps = space, 0
        self._inputs: list[np.ndarray] = []
        self._gains: list[float] = []

    def most_promising(self, designs: dict[str, Design], knowledge: Sequence[Entry], count: int) -> list[str]:
        """By the predicted gain plus its uncertainty, so that what has not been tried gets its turn."""
        if len(knowledge) > self._timesteps:
            self._learn(knowledge)
        inputs = self._describe(list(designs.values()), knowledge[-1].design) - self._mean
        hope = inputs @ self._weights + np.sqrt(np.sum(inputs @ self._doubt * inputs, axis=1))
        keys = list(designs)
        return [keys[index] for index in np.argsort(-hope, kind="stable")[:count]]

    def _learn(self, knowledge: Sequence[Entry]) -> None:
        for t in range(self._timesteps, len(knowledge)):
            designs, scores = zip(*knowledge[t].tried, strict=True)
            before = knowledge[t - 1] if t else None
            self._inputs += list(self._describe(designs, before.design if before else None))
            start = before.state_score if before else max(scores)
            unit = _unit(self._metric, start)
            self._gains += [(score - start) / unit if score != start else 0.0 for score in scores]
        self._timesteps, self._inputs, self._gains = len(knowledge), self._inputs[-_MEMORY:], self._gains[-_MEMORY:]
        self._mean, gains = np.mean(self._inputs, axis=0), np.maximum(self._gains, _WORST_GAIN)
        inputs = np.array(self._inputs) - self._mean
        self._doubt = np.linalg.inv(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]))
        self._weights = self._doubt @ (inputs.T @ (gains - gains.mean())) / (gains.std() + 1e-9)

    def _describe(self, designs: Sequence[Design], current: Design | None) -> np.ndarray:
        own = np.array([self._space.encode(design) for design in designs])
        return np.hstack([own, np.abs(own - (self._space.encode(current) if current else own))])


GUARDED = Approach((Phase(2, guard, effort_of_a_share, meta_features=False),), frozenset({"search_share"}))
