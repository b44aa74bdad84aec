"""The anytime search for a template: a portfolio first, then evolution, and a blend of all that was worth keeping."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from ..engine.metrics import Metric
from . import mutation
from .blend import Examples, Folds
from .candidates import Candidate, cross_validated, with_any_rounds
from .cost_model import Size, seconds
from .deadline import fitting
from .outcome import Found, Outcome, accuracy_of, outcome_of
from .portfolio import portfolio
from .tree import MAX_NODES, Node, Template, base_forms, is_blend, modern_forms, walk

CUT_SHORT = "the time limit came before the last generation, so this fit is not repeatable"
GENERATION = 8  # Candidates.
_MOST_KEPT = 40  # Candidates whose models stay in memory. A large table keeps fewer.
_MOST_HELD_OUT = 20_000
_FEW_ROWS = 300  # With fewer, a member should miss as few of them as possible.
_CANDIDATE_SHARE = 0.25  # Of the time limit.
_DEEPEST = 2

# Given the first candidates' accuracies, gives templates that did well on similar data.
Seeder = Callable[[dict[str, float]], Sequence[Template]]


@dataclass(frozen=True)
class Budget:
    seconds: float
    generations: int | None = None  # If given, the clock decides nothing unless the time runs out.
    finalists: int = 20
    final_fits: float = 0  # How often the answer will be fitted to as many rows again, within the seconds.
    threads: int = 1
    one_fold: bool = False  # For a template whose members will each get a shard of the rows.


class Search:
    def __init__(
        self, examples: Examples, metric: Metric, budget: Budget, seed: int, start: float, ordered: bool = False
    ) -> None:
        self.examples = examples
        self.rng = np.random.default_rng([seed, 1])
        self._budget = budget
        self._end = start + budget.seconds
        self._root = _blend_for(
            examples, budget.seconds if budget.generations else self._end - time.monotonic(), budget, ordered
        )
        self._folds = Folds(examples, self._root.parameters, seed, ordered)
        self._judge = self._folds.judge(metric)
        self._kept: list[Candidate] = []  # The best comes first.
        self._blend: list[tuple[Candidate, int]] = []  # Each with its weight.
        self._tried: set[Template] = set()
        self._slowness: dict[frozenset[str], list[float]] = {}  # Measured over estimated times.
        self._closing = 0.0  # The seconds that choosing the weights takes.

    def run(self, seeder: Seeder = lambda _: [], first: Sequence[Template] | None = None) -> Outcome:
        """It starts from the shipped portfolio, unless `first` has other templates."""
        role = self.examples.role
        waiting = list(portfolio(role) if first is None else first)
        waiting += [*modern_forms(role), *base_forms(role)]
        landmarks: dict[str, float] = {}
        generations = idle = 0
        with fitting(), threadpool_limits(1), ThreadPoolExecutor(self._budget.threads) as pool:
            while generations != self._budget.generations and self._seconds_left() > 0 and idle < 20:
                # After the first generation, those that wait share each one with offspring.
                count = GENERATION // (2 if generations else 1)
                waiting = [each for each in dict.fromkeys(waiting) if each not in self._tried]
                proposed, waiting = waiting[:count], waiting[count:]
                proposed += [self._offspring() for _ in range(GENERATION - len(proposed)) if self._kept]
                idle = 0 if self._try(proposed, pool) else idle + 1
                if not generations:
                    landmarks = {str(each.proposed): accuracy_of(each.outputs, self._judge) for each in self._kept}
                    waiting[:0] = [each for each in seeder(landmarks) if not is_blend(each)]
                generations += 1
            if not self._kept:
                self._add([self._last_resort()])
            cut_short = bool(self._budget.generations) and self._seconds_left() <= 0
            found = Found(self._root, self._folds, self._judge, self._kept, self._blend, self._may_stand_together)
            return outcome_of(found, generations, landmarks, cut_short)

    def _try(self, proposed: Sequence[Template], pool: ThreadPoolExecutor) -> bool:
        """Gives whether any of them could be started."""
        new = [each for each in dict.fromkeys(proposed) if each not in self._tried and self._is_affordable(each)]
        self._tried.update(proposed)
        # A search that must be repeatable may not depend on the number of threads.
        size = len(new) if self._budget.generations else 2 * self._budget.threads - 1
        for start in range(0, len(new), max(1, size)):
            evaluate = partial(self._evaluate, rival=self._kept[0] if self._kept else None)
            found = [each for each in pool.map(evaluate, new[start : start + size]) if each]
            self._add(found, reweigh=self._budget.final_fits > 0)
        self._add([])
        return bool(new)

    def _evaluate(self, template: Template, rival: Candidate | None) -> Candidate | None:
        if not self._is_affordable(template):
            return None
        budget = self._budget
        allowed = self._seconds_left() / (1 + budget.final_fits)
        if not budget.generations:
            allowed = min(allowed, self._most_seconds())
        start = time.monotonic()
        found = cross_validated(template, self._folds, self._judge, start + allowed, rival)
        if not budget.generations and (found or time.monotonic() - start > allowed):
            ratio = (time.monotonic() - start) / self._estimate(template)
            self._slowness.setdefault(mutation.families(template), []).append(ratio if found else 2 * ratio)
        return found

    def _add(self, found: Sequence[Candidate], reweigh: bool = True) -> None:
        self._kept = sorted([*self._kept, *found], key=lambda each: each.loss)
        if not (reweigh and self._kept):
            return
        start = time.monotonic()
        counts = self._judge.weights([each.essence for each in self._kept], self._may_stand_together)
        self._blend = [(self._kept[at], int(counts[at])) for at in np.argsort(-counts, kind="stable") if counts[at]]
        most = max(10, min(_MOST_KEPT, 200_000 // len(self.examples.targets)))
        leaders = {id(each) for each in _best_of_each_family(self._kept)}
        self._kept = [each for at, each in enumerate(self._kept) if at < most or counts[at] or id(each) in leaders]
        self._closing = 0.05 + 2 * (time.monotonic() - start)

    def _may_stand_together(self, mask: np.ndarray) -> bool:
        members = [self._kept[at] for at in np.flatnonzero(mask)]
        nodes = sum(1 for each in members for _ in walk(each.template))
        if len(members) > self._budget.finalists or nodes >= MAX_NODES:
            return False
        refitting = self._budget.final_fits * sum(each.seconds for each in members)
        return bool(self._budget.generations) or refitting <= max(0, self._end - time.monotonic())

    def _offspring(self) -> Template:
        """A mutant of a member of the blend, or of the best of a family. Good and quick ones are mutated more often."""
        rng, picks = self.rng, sum(count for _, count in self._blend)
        leaders = _best_of_each_family(self._kept)
        merits = [(each, count / picks) for each, count in self._blend]
        merits += [(each, 0.5 / (rank + 2)) for rank, each in enumerate(leaders)]
        odds = np.array([merit / (0.02 + self._seconds_of(each)) ** 0.7 for each, merit in merits])
        parent = merits[rng.choice(len(merits), p=odds / odds.sum())][0]
        is_modern = mutation.families(parent.proposed) & {form.kind for form in modern_forms(self.examples.role)}
        return with_any_rounds(mutation.mutant(parent.proposed, -1 if is_modern else _DEEPEST, rng, spread=0.2))

    def _seconds_of(self, candidate: Candidate) -> float:
        return self._estimate(candidate.template) if self._budget.generations else candidate.seconds

    def _seconds_left(self) -> float:
        refitting = self._budget.final_fits * sum(each.seconds for each, _ in self._blend)
        return self._end - time.monotonic() - self._closing - refitting

    def _most_seconds(self) -> float:
        """For one candidate. The first may take longer, since without it there is no answer."""
        share = _CANDIDATE_SHARE if self._kept or self._budget.generations else 2 * _CANDIDATE_SHARE
        return self._budget.seconds * share / (1 + self._budget.final_fits / 2)

    def _estimate(self, template: Template) -> float:
        fold = self._folds.folds[0]
        rows, columns = fold.train[0].shape
        size = Size(rows, columns, self._folds.classes or 1)
        return len(self._folds.folds) * seconds(template, size, len(fold.held_out[1]))

    def _is_affordable(self, template: Template) -> bool:
        expected = self._estimate(template) * median(self._slowness.get(mutation.families(template), [1])[-5:])
        if isinstance(template, Node) and "rounds" in template.parameters:
            expected /= 3  # It can stop at any round.
        if self._budget.generations:
            return expected < self._most_seconds() and self._seconds_left() > 0
        return expected < min(self._most_seconds(), self._seconds_left() / (1 + self._budget.final_fits))

    def _last_resort(self) -> Candidate:
        """The time ran out before any candidate was judged."""
        template = Node("NaiveBayes" if self._folds.classes else "Linear")
        found = cross_validated(template, self._folds, self._judge, math.inf, None)
        if not found:
            raise ValueError("no model could be fitted to this table")
        return found


def _best_of_each_family(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Or one lucky family would crowd out all others."""
    found: dict[frozenset[str], Candidate] = {}
    for each in ranked:
        found.setdefault(mutation.families(each.template), each)
    return list(found.values())


def _blend_for(examples: Examples, limit: float, budget: Budget, ordered: bool) -> Node:
    """With as many folds and rows as the time allows. Its one member stands for those that the search will find."""
    rows, columns = examples.inputs.shape
    one_fold = ordered or budget.one_fold
    boosting = modern_forms(examples.role)[0]
    blend = Node("Blend" if examples.classes else "BlendRegressor", children=(boosting,), weights=(1,))
    once = seconds(boosting, Size(rows, columns, examples.classes or 1))
    allowed = max(0.05, 2 * _CANDIDATE_SHARE * limit / (1 + budget.final_fits))
    if rows < _FEW_ROWS and not one_fold:
        return blend.having(folds=10) if 40 * once < allowed else blend
    if rows <= _MOST_HELD_OUT and not one_fold and 5 * once < allowed:
        return blend
    usable = min(rows, max(1000, int(2 * rows * allowed / once)))
    folds = min(20, max(5, math.ceil(usable / _MOST_HELD_OUT)))
    trained = 1 if one_fold else max(1, min(int(allowed / once / 2), folds * _MOST_HELD_OUT // usable))
    return blend.having(folds=folds, trained=trained, **({"rows": usable} if usable < rows else {}))
