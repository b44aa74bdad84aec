"""The anytime evolution of templates: the second paper's Algorithm 1."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np

from . import mutation
from .cost_model import Size, seconds
from .fitness import Record, Validation, stratified_order
from .tree import Node, Template, Wildcard, base_forms

FIRST_ROWS = 500
FIRST_COLUMNS = 200
CUT_SHORT = "the time limit came before the last generation, so this fit is not repeatable"
REPEATS = (3, 6, 10)
_TUNING = 0.75  # From this share of the search on, only parameters change.
_GROWING = 0.3  # By this share of the search, the sample is whole.
_REFINED = 3  # Leaders that get all repeats in each generation.
_NICHE = 2  # Survivors that may have the same base models.
_CANDIDATE_SHARE = 1 / 30  # Of the time limit, for one repeat of one candidate.
_FINAL_FIT_SHARE = 1 / 6  # Of the time limit, for fitting the chosen template to all rows.

# Given the base forms' accuracies, gives templates that did well on similar data.
Seeder = Callable[[dict[str, float]], Sequence[Template]]


@dataclass(frozen=True)
class Budget:
    seconds: float
    generations: int | None  # If given, the clock decides nothing unless the time runs out.
    finalists: int = 5
    final_fits: float = 1  # How often the answer will be fitted to these rows within the seconds.


@dataclass(frozen=True)
class Outcome:
    template: Template
    accuracy: float  # Cross-validated on the rows that chose it, and so too high.
    generations: int
    ranks: dict[str, float]  # Of the last survivors and the seeds, from 0 for the best to 1.
    landmarks: dict[str, float]
    cut_short: bool  # Whether the time ran out before a generation limit.


class Search:
    def __init__(
        self, inputs: np.ndarray, labels: np.ndarray, budget: Budget, rng: np.random.Generator, start: float
    ) -> None:
        self.inputs = inputs
        self.labels = labels
        self._budget = budget
        self.rng = rng
        self._start = start
        self._whole = Size(len(inputs), inputs.shape[1], int(labels.max()) + 1)
        self._rows = stratified_order(labels, rng)
        self._columns = rng.permutation(inputs.shape[1])
        self._doublings = int(math.log2(max(1, len(labels) / FIRST_ROWS, inputs.shape[1] / FIRST_COLUMNS)))
        self._stage = self._generation = 0
        self._validation = self._sample(0)
        self._population: list[Record] = []
        self._slowness: list[float] = []  # Measured over estimated times.
        self._reserve = 0.0  # Seconds, for fitting the answer.

    def run(self, seeder: Seeder) -> Outcome:
        forms = sorted(base_forms("classifier"), key=self._validation.estimate)
        self._select(forms, race=False)
        records = self._validation.records
        judged = [records[form] for form in forms if form in records and records[form].merits]
        landmarks = {str(each.template): self._validation.accuracy(each.merits[:5]) for each in judged}
        merit = {min(mutation.families(each.template)): each.fitness for each in judged}
        seeds = list(seeder(landmarks))
        self._select([*seeds, *self._general_forms(merit)])
        ranks = self._ranks(seeds)
        stagnant = 0
        while self._population and self._progress() < 1:
            self._generation += 1
            before = self._population[0].fitness
            self._select(self._offspring())
            stagnant = 0 if self._population[0].fitness > before + 1e-3 else stagnant + 1
            if self._stage_is_over(stagnant):
                self._next_stage(merit)
                stagnant = 0
        template, accuracy = self._answer()
        ranks |= self._ranks([record.template for record in self._population])
        cut_short = self._generation < (self._budget.generations or 0)
        return Outcome(template, accuracy, self._generation, ranks, landmarks, cut_short)

    def _progress(self) -> float:
        spent = (time.monotonic() - self._start + self._reserve) / self._budget.seconds
        return spent if spent >= 1 or not self._budget.generations else self._generation / self._budget.generations

    def _sample(self, stage: int) -> Validation:
        """Halved from the whole, so that the last doubling is a full one."""
        divisor = 2 ** (self._doublings - stage)
        rows = self._rows[: max(FIRST_ROWS, len(self._rows) // divisor)]
        columns = np.sort(self._columns[: max(FIRST_COLUMNS, len(self._columns) // divisor)])
        return Validation(self.inputs[np.ix_(rows, columns)], self.labels[rows], self._whole.classes, self.rng)

    def _general_forms(self, merit: dict[str, float]) -> list[Template]:
        """Ensembles of the better base models, whichever those are, and of trees, which gain most from them."""
        some = mutation.narrowed(mutation.narrowed(Wildcard("classifier"), merit), merit)
        tree = Node("Tree").having(features=0.4)
        return [
            *(mutation.wrapped(some, kind, self.rng) for kind in ("Bagging", "Boosting", "CascadeGen")),
            mutation.wrapped(tree, "Bagging", self.rng).having(members=25),
            mutation.wrapped(tree.having(depth=3), "Boosting", self.rng).having(members=25),
        ]

    def _offspring(self) -> list[Template]:
        """The winners of tournaments of two, mutated. The population is in order, so the lower place wins."""
        rng = self.rng
        progress = self._progress()
        deepest = -1 if progress >= _TUNING else round(math.cbrt(self._generation / 5)) + 1
        return [
            mutation.mutant(
                self._population[min(rng.integers(len(self._population), size=2))].template,
                deepest,
                rng,
                wildcards=0.5 ** (self._stage + 1),
                spread=0.3 - 0.2 * progress,
            )
            for _ in range(self._population_size())
        ]

    def _population_size(self) -> int:
        return round(math.sqrt(self._generation)) + 9

    def _repeats(self) -> int:
        return REPEATS[max(0, self._stage - self._doublings)]

    def _select(self, candidates: Sequence[Template], race: bool = True) -> None:
        """A first look at each candidate, more repeats for whoever then leads, and the survival of the fittest."""
        records = {record.template: record for record in self._population}
        for template in candidates:
            rival = self._population[0] if race and self._population else None
            if not self._is_affordable(template):
                continue
            record = self._evaluate(template, 1, rival)
            if record.merits:
                records[template] = record
        folds = self._repeats() * self._validation.folds_per_repeat
        while True:
            ranked = _limited_per_family(sorted(records.values(), key=lambda record: -record.fitness), _NICHE)
            owed = [record for record in ranked[:_REFINED] if len(record.merits) < folds and not record.closed]
            if not owed or self._seconds_left() <= 0:
                break
            self._evaluate(owed[0].template, len(owed[0].merits) // self._validation.folds_per_repeat + 1)
        # One that leads on too few folds, because the time ran out, yields to those that have proved themselves.
        proven = min(folds, max((len(record.merits) for record in ranked[: 2 * _REFINED]), default=0))
        leader = next((record for record in ranked if len(record.merits) >= proven), None)
        self._population = sorted(ranked, key=lambda record: record is not leader)[: self._population_size()]
        self._reserve = sum(self._final_seconds(record.template) for record in self._finalists())

    def _evaluate(self, template: Template, repeats: int, rival: Record | None = None) -> Record:
        allowed = math.inf if self._budget.generations else 3 * _CANDIDATE_SHARE * self._budget.seconds
        deadline = time.monotonic() + min(allowed, self._seconds_left())
        record = self._validation.evaluate(template, repeats, deadline, rival)
        if record.merits and not self._budget.generations:
            self._slowness = [*self._slowness[-30:], self._slowness_of(template)]
        return record

    def _seconds_left(self) -> float:
        return self._start + self._budget.seconds - self._reserve - time.monotonic()

    def _slowness_of(self, template: Template) -> float:
        record = self._validation.records.get(template)
        if record and record.merits and not self._budget.generations:
            return record.seconds / len(record.merits) / self._validation.estimate(template)
        return median(self._slowness or [1])

    def _final_seconds(self, template: Template) -> float:
        return self._budget.final_fits * self._slowness_of(template) * seconds(template, self._whole)

    def _repeat_seconds(self, template: Template, validation: Validation) -> float:
        return self._slowness_of(template) * validation.estimate(template) * validation.folds_per_repeat

    def _is_affordable(self, template: Template) -> bool:
        limit = self._budget.seconds
        return (
            self._repeat_seconds(template, self._validation) < max(_CANDIDATE_SHARE * limit, min(0.3, limit / 5))
            and self._final_seconds(template) < _FINAL_FIT_SHARE * limit
            and self._seconds_left() > 0
        )

    def _stage_is_over(self, stagnant: int) -> bool:
        """When it has stagnated, or had its share of the search. A sample's share is in proportion to its size."""
        stages = self._doublings + len(REPEATS)
        repeated = self._stage - self._doublings + 1
        due = _GROWING + (1 - _GROWING) * repeated / len(REPEATS) if repeated > 0 else _GROWING * 2.0**repeated
        patience = 10 + math.cbrt(self._budget.seconds)
        return self._stage < stages - 1 and (stagnant >= patience or due <= self._progress() < 1)

    def _next_stage(self, merit: dict[str, float]) -> None:
        """Twice the sample if the leaders can afford it, and more repeats if not. Either way the wildcards narrow."""
        templates = [mutation.narrowed(record.template, merit) for record in self._population]
        if self._stage < self._doublings:
            larger = self._sample(self._stage + 1)
            costs = [self._repeat_seconds(record.template, larger) for record in self._population]
            time_left = (1 - self._progress()) * self._budget.seconds
            if costs[0] < _CANDIDATE_SHARE * self._budget.seconds and 2 * sum(costs[:_REFINED]) < time_left:
                before = self._validation, self._population
                self._validation = larger
                self._population = []
                self._select(templates, race=False)
                if not self._population:  # None could be evaluated on the larger sample.
                    self._validation, self._population = before
                templates += base_forms("classifier")  # One that lost on few rows may win on many.
            else:
                self._doublings = self._stage
        self._stage += 1
        self._select(templates)

    def _finalists(self) -> list[Record]:
        """The leader, and the best of each other kind that cannot be told from it."""
        found = self._population[:1]
        spent = 0.0
        for record in _limited_per_family(self._population, 1)[1:]:
            gap, error = self._validation.gap(found[0].merits, record.merits)
            spent += self._final_seconds(record.template)
            if not record.closed and gap <= 1.5 * error and spent < _FINAL_FIT_SHARE * self._budget.seconds / 2:
                found.append(record)
        return found[: self._budget.finalists]

    def _answer(self) -> tuple[Template, float]:
        """Among many that score alike, the highest is mostly the luckiest. A vote of them does better on new rows."""
        finalists = self._finalists()
        if not finalists:
            return Node("NaiveBayes"), math.nan  # The time ran out before any was judged.
        for count in range(len(finalists), 1, -1):
            vote = self._validation.vote(finalists[:count])
            gap, error = self._validation.gap(finalists[0].merits, vote)
            if gap <= error:
                with suppress(ValueError):  # Too large together.
                    together = Node("Voting", children=tuple(record.template for record in finalists[:count]))
                    return together, self._validation.accuracy(vote)
        return finalists[0].template, self._validation.accuracy(finalists[0].merits)

    def _ranks(self, templates: Sequence[Template]) -> dict[str, float]:
        """The share of all that were tried on this sample which did better."""
        records = self._validation.records
        return {
            str(template): float(np.mean([other.fitness > records[template].fitness for other in records.values()]))
            for template in templates
            if template in records
        }


def _limited_per_family(ranked: list[Record], most: int) -> list[Record]:
    """With at most so many that have the same base models, or one lucky family would crowd out all others."""
    seen: Counter[frozenset[str]] = Counter()
    kept = []
    for record in ranked:
        family = mutation.families(record.template)
        seen[family] += 1
        if seen[family] <= most:
            kept.append(record)
    return kept
