"""Judging proposals before they cost an evaluation."""

import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.approach import Context, Moment
from ..engine.ga import neighbour
from ..engine.lineage import Lineage
from ..engine.space import Design
from ..policies.advice import Adviser
from ..policies.evidence import Evidence, Parent
from ..policies.vocabulary import Vocabulary

_UNSCREENED = 0.1  # The share of evaluations that take any proposal, so that no design is out of reach.
_PROPOSALS, _MUTANTS = 32, 20  # For each evaluation. The mutants are those of the best proposal.
_PROPOSALS_WITHOUT_A_POLICY = 6  # One run's evidence is too thin to bear a stricter choice.
_SAMPLES = 200  # That show a design space's genes, where no policy lists them.


class Pick(NamedTuple):
    lineage: Lineage
    design: Design
    expected_gain: float = math.inf  # As the policy gives it, if it was asked.


class Screen:
    """It asks the policy. Without one, it asks how each gene's values have done in this run."""

    def __init__(self, context: Context, adviser: Adviser | None) -> None:
        self._space = context.space
        self._adviser = adviser
        if adviser:
            vocabulary, facts = adviser.vocabulary, adviser.facts
        else:
            rng = context.rng("vocabulary")
            vocabulary, facts = Vocabulary.of(context.space.sample(rng) for _ in range(_SAMPLES)), ()
        self._evidence = Evidence(vocabulary, facts, context.metric, context.settings.timesteps)
        self._picked: dict[int, set[tuple[str, str]]] = {}  # Of the latest timestep.

    def pick(
        self, moment: Moment, parents: Sequence[Lineage], propose: Callable[[Lineage], Design], rng: np.random.Generator
    ) -> Pick:
        """The step that is likely to rise furthest above the first parent. A timestep gets each step only once."""
        self._catch_up(moment)
        first = parents[0]
        if rng.random() < _UNSCREENED:
            ranked = [Pick(first, propose(first))]
        elif self._adviser:
            proposals = {parent: [propose(parent) for _ in range(_PROPOSALS // len(parents))] for parent in parents}
            ranked = self._advised(moment, proposals, first.score)
            mutants = [neighbour(self._space, ranked[0].design, rng) for _ in range(_MUTANTS)]
            ranked = _best_first([*ranked, *self._advised(moment, {ranked[0].lineage: mutants}, first.score)])
        else:
            designs = [propose(first) for _ in range(_PROPOSALS_WITHOUT_A_POLICY)]
            promise = self._evidence.promise(self._codes(moment, first, designs))
            ranked = [Pick(first, designs[at]) for at in np.argsort(-promise, kind="stable")]
        return self._first_new(moment, ranked)

    def _first_new(self, moment: Moment, ranked: Sequence[Pick]) -> Pick:
        picked = self._picked.get(moment.timestep, set())
        self._picked = {moment.timestep: picked}
        for each in ranked:
            key = each.lineage.key, moment.effect(each.lineage, each.design)
            if key not in picked:
                picked.add(key)
                return each
        return ranked[0]

    def _advised(self, moment: Moment, proposals: dict[Lineage, list[Design]], bar: float) -> list[Pick]:
        assert self._adviser
        inputs = []
        for lineage, designs in proposals.items():
            parent = Parent(lineage.design, moment.facts(lineage), lineage.score, lineage.steps)
            inputs.append(self._evidence.inputs(self._codes(moment, lineage, designs), parent, bar))
        gains = self._adviser.expected_gains(np.concatenate(inputs)).tolist()
        steps = [(lineage, design) for lineage, designs in proposals.items() for design in designs]
        return _best_first([Pick(*step, gain) for step, gain in zip(steps, gains, strict=True)])

    def _codes(self, moment: Moment, lineage: Lineage, designs: Sequence[Design]) -> np.ndarray:
        return np.array([self._evidence.vocabulary.codes(moment.genes_read(lineage, each)) for each in designs], int)

    def _catch_up(self, moment: Moment) -> None:
        evidence = self._evidence
        for row in moment.evaluations()[evidence.evaluations :]:
            parent = Parent(row.parent_design, row.parent_facts, row.parent_score, row.steps)
            evidence.add(evidence.vocabulary.codes(json.loads(row.effective)), parent, row.score)


def _best_first(picks: Sequence[Pick]) -> list[Pick]:
    return sorted(picks, key=lambda each: -each.expected_gain)
