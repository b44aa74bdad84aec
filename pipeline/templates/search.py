"""The anytime search for a template: a portfolio first, then evolution, and a blend of all that was worth keeping."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from ..engine.metrics import Metric
from . import mutation
from .blend import Examples, Folds
from .budget import CANDIDATE_SHARE, Budget, plan_for, seconds_without_a_search
from .candidates import Candidate, cross_validated, with_next_fold, without_fitted_parameters
from .cost_model import Size, seconds, usual_rounds
from .deadline import fitting
from .outcome import Found, Outcome, outcome_of
from .portfolio import Experience, portfolio
from .tree import MAX_NODES, Node, Template, base_forms, modern_forms, walk

CUT_SHORT = "the time limit came before the search had ended, so this fit is not repeatable"
GENERATION = 8  # Candidates.
_MOST_KEPT = 40  # Candidates whose models stay in memory. A large table keeps fewer.
_FINISHING_SHARE = 0.45  # Of the time limit.
_REMEMBERED_ROWS = 1000
_DEEPEST = 2
_QUICK_SHARE = 0.01  # Of the time limit.
_PROGRESS = 0.005  # Of a family's loss.
_PATIENCE = 4  # So many mutants without progress halve a family's odds of the next one.


class Search:
    def __init__(
        self, examples: Examples, metric: Metric, budget: Budget, seed: int, start: float, ordered: bool = False
    ) -> None:
        self.examples = examples
        self._rng = np.random.default_rng([seed, 1])
        self._budget = budget
        self._end = start + budget.seconds
        self._limit = budget.seconds  # What the plans go by.
        if budget.generations == 0:
            self._limit = min(budget.seconds, seconds_without_a_search(examples))
        left = self._limit if budget.is_repeatable else self._end - time.monotonic()
        plan = plan_for(examples, left, budget, ordered, seed)
        self._root = plan.root
        self._folds = Folds(examples, plan.root.parameters, seed, ordered)
        self._screened = min(plan.screened, len(self._folds.folds))
        self._size = Size.of(self._folds.folds[0].train.inputs, examples.classes)
        self._judge = self._folds.judge(metric)
        self._kept: list[Candidate] = []  # The best comes first.
        self._blend: list[tuple[Candidate, int]] = []  # Each with its weight.
        self._tried: set[Template] = set()
        self._slowness: dict[frozenset[str], list[float]] = {}  # Measured over estimated times.
        self._in_vain: Counter[frozenset[str]] = Counter()  # Mutants of each family since its best last improved.
        self._closing = 0.0  # The seconds that choosing the weights takes.

    def portfolio(self) -> list[Template]:
        return portfolio(self.examples.role, len(self.examples.targets))

    def run(self, first: Sequence[Template] | None = None) -> Outcome:
        """It starts from the shipped portfolio, unless `first` has other templates."""
        first = self.portfolio() if first is None else first
        with fitting(), threadpool_limits(1), ThreadPoolExecutor(self._budget.threads) as pool:
            generations = self._evolve(first, pool) if self._budget.generations != 0 else self._recommend(first, pool)
            cut_short = self._budget.is_repeatable and self._seconds_left() <= 0
            if not self._kept:
                self._add([self._last_resort()])
            cut_short |= not self._finish(pool) and self._budget.is_repeatable
            root = self._root.having(trained=len(self._folds.folds))
            if root.parameters["trained"] == root.parameters["folds"]:
                root = root.without("trained")
            found = Found(root, self._folds, self._judge, self._kept, self._blend, self._may_stand_together)
            return outcome_of(found, generations, cut_short)

    def experience(self) -> Experience:
        """Of the candidates that were kept, the best first."""
        rows = min(_REMEMBERED_ROWS, *(len(each.essence) for each in self._kept))
        kept = {str(without_fitted_parameters(each.proposed)): each for each in self._kept}
        return Experience(
            self.examples.role,
            {text: self._seconds_a_fold(each) for text, each in kept.items()},
            {text: each.essence[:rows] for text, each in kept.items()},
        )

    def _evolve(self, first: Sequence[Template], pool: ThreadPoolExecutor) -> int:
        """Gives the number of generations. After the first, half of each is from the portfolio, or is a base model."""
        defaults: list[Template] = [*modern_forms(self.examples.role), *base_forms(self.examples.role)]
        waiting = list(dict.fromkeys([*first, *sorted(defaults, key=self._estimate)]))
        generations = idle = 0
        while generations != self._budget.generations and self._seconds_left() > 0 and idle < 20:
            count = GENERATION // 2 if self._kept else GENERATION
            waiting = [each for each in waiting if each not in self._tried]
            proposed = waiting[:count]
            proposed += [self._offspring() for _ in range(GENERATION - len(proposed)) if self._kept]
            if generations == 1 and not self._budget.is_repeatable:  # On a few tables, one of them is far the best.
                proposed += [each for each in defaults if self._estimate(each) < _QUICK_SHARE * self._limit]
            idle = 0 if self._try(proposed, pool) else idle + 1
            generations += 1
        return generations

    def _recommend(self, first: Sequence[Template], pool: ThreadPoolExecutor) -> int:
        """Tries as much of the portfolio as is estimated to fit, and runs no generation."""
        is_staged = self._screened < len(self._folds.folds)
        left = self._limit - self._finishing_seconds() / 2 * is_staged
        chosen = []
        for template in map(self._with_usual_rounds, first):
            if (cost := self._estimate(template)) <= left:
                chosen.append(template)
                left -= cost
        self._try(chosen, pool)
        return 0

    def _with_usual_rounds(self, template: Template) -> Template:
        """On some tables a model goes on learning for several times its estimate."""
        if not (isinstance(template, Node) and "rounds" in template.parameters):
            return template
        rounds = usual_rounds(template.kind, template.parameters, self._size.rows)
        return template.having(rounds=min(int(template.parameters["rounds"]), math.ceil(1.3 * rounds)))

    def _try(self, proposed: Sequence[Template], pool: ThreadPoolExecutor) -> bool:
        """Gives whether any of them could be started."""
        new = [each for each in dict.fromkeys(proposed) if each not in self._tried and self._is_affordable(each)]
        self._tried.update(proposed)
        # A search that must be repeatable may not depend on the number of threads.
        size = len(new) if self._budget.is_repeatable else 2 * self._budget.threads - 1
        must_reserve = self._budget.final_fits > 0 or self._screened < len(self._folds.folds)
        for start in range(0, len(new), max(1, size)):
            evaluate = partial(self._evaluate, rival=self._kept[0] if self._kept else None)
            found = [each for each in pool.map(evaluate, new[start : start + size]) if each]
            self._add(found, reweigh=must_reserve and bool(found))
        self._add([])
        return bool(new)

    def _evaluate(self, template: Template, rival: Candidate | None) -> Candidate | None:
        if not self._is_affordable(template):
            return None
        is_timed = not self._budget.is_repeatable
        allowed = self._seconds_left() / (1 + self._budget.final_fits)
        if is_timed:
            allowed = min(allowed, self._most_seconds())
        start = time.monotonic()
        found = cross_validated(template, self._folds, self._judge, start + allowed, rival, self._screened)
        if is_timed and (found or time.monotonic() - start > allowed):
            ratio = (time.monotonic() - start) / self._estimate(template)
            self._slowness.setdefault(mutation.families(template), []).append(ratio if found else 2 * ratio)
        return found

    def _add(self, found: Sequence[Candidate], reweigh: bool = True) -> None:
        for each in found:
            family = mutation.families(each.template)
            losses = [kept.loss for kept in self._kept if mutation.families(kept.template) == family]
            if each.loss < (1 - _PROGRESS) * min(losses, default=math.inf):
                self._in_vain[family] = 0
            if each.loss not in losses:  # Or its change had no effect on this table.
                self._kept.append(each)
        self._kept.sort(key=lambda each: each.loss)
        if not (reweigh and self._kept):
            return
        start = time.monotonic()
        counts = self._judge.weights([each.essence for each in self._kept], self._may_stand_together)
        self._blend = _weighted(self._kept, counts)
        most = max(10, min(_MOST_KEPT, 200_000 // len(self.examples.targets)))
        leaders = {id(each) for each in _best_of_each_family(self._kept)}
        self._kept = [each for at, each in enumerate(self._kept) if at < most or counts[at] or id(each) in leaders]
        self._closing = 0.05 + 2 * (time.monotonic() - start)

    def _finish(self, pool: ThreadPoolExecutor) -> bool:
        """Trains the blend's members on further folds, and weighs them again. Gives False if one is broken off."""
        members, trained, is_whole = [each for each, _ in self._blend], self._screened, True
        while trained < len(self._folds.folds) and self._can_finish(members, trained + 1):
            refitting = self._budget.final_fits * (trained + 1) * sum(each.seconds for each in members) / trained
            deadline = self._end - self._closing - refitting
            longer = list(pool.map(partial(with_next_fold, self._folds, self._judge, deadline), members))
            if not (is_whole := all(longer)):
                break
            members, trained = [each for each in longer if each], trained + 1
        self._folds.keep(trained)
        self._judge = self._folds.judge(self._judge.metric)
        if trained > self._screened:
            finished = {each.proposed: each for each in members}
            self._kept = [finished.get(each.proposed, each) for each in self._kept]
            self._blend = _weighted(members, self._judge.weights([each.essence for each in members], lambda _: True))
        return is_whole

    def _can_finish(self, members: Sequence[Candidate], folds: int) -> bool:
        each_fold = sum(map(self._seconds_a_fold, members))
        if self._budget.is_repeatable:
            allowed = self._finishing_seconds() / (2 if self._budget.generations == 0 else 1)
            return each_fold * (folds - self._screened) <= allowed
        needed = each_fold * (1 / min(len(members), self._budget.threads) + self._budget.final_fits * folds)
        return needed <= self._end - time.monotonic() - self._closing

    def _may_stand_together(self, mask: np.ndarray) -> bool:
        members = [self._kept[at] for at in np.flatnonzero(mask)]
        nodes = sum(1 for each in members for _ in walk(each.template))
        if len(members) > self._budget.finalists or nodes >= MAX_NODES:
            return False
        refitting = self._budget.final_fits * sum(each.seconds for each in members)
        return self._budget.is_repeatable or refitting <= max(0, self._end - time.monotonic())

    def _offspring(self) -> Template:
        """A mutant of a member of the blend, or of the best of a family.

        Good and quick ones are mutated more often, and so are those whose family still improves.
        """
        rng, picks = self._rng, sum(count for _, count in self._blend)
        leaders = _best_of_each_family(self._kept)
        merits = [(each, count / picks) for each, count in self._blend]
        merits += [(each, 0.5 / (rank + 2)) for rank, each in enumerate(leaders)]
        odds = np.array([merit * self._promise(each) for each, merit in merits])
        parent = merits[rng.choice(len(merits), p=odds / odds.sum())][0]
        self._in_vain[mutation.families(parent.template)] += 1
        is_modern = mutation.families(parent.proposed) & {form.kind for form in modern_forms(self.examples.role)}
        mutant = mutation.mutant(parent.proposed, -1 if is_modern else _DEEPEST, rng, spread=0.2)
        return without_fitted_parameters(mutant)

    def _promise(self, parent: Candidate) -> float:
        seconds = 0.02 + self._screened * self._seconds_a_fold(parent)
        return 1 / seconds**0.7 / (_PATIENCE + self._in_vain[mutation.families(parent.template)])

    def _seconds_a_fold(self, candidate: Candidate) -> float:
        if self._budget.is_repeatable:
            return self._estimate(candidate.template) / self._screened
        return candidate.seconds / len(candidate.models)

    def _seconds_left(self) -> float:
        """For further candidates."""
        budget, folds = self._budget, len(self._folds.folds)
        each_fold = sum(each.seconds for each, _ in self._blend) / self._screened
        reserved = each_fold * budget.final_fits * self._screened
        if not budget.is_repeatable:
            each_later = each_fold * (1 / budget.threads + budget.final_fits)
            later = (self._finishing_seconds() - reserved) // each_later if each_later else 0
            reserved += each_later * min(max(0, later), folds - self._screened)
        return self._end - time.monotonic() - self._closing - reserved

    def _finishing_seconds(self) -> float:
        """The most that is kept for the blend's later folds. They add less where one fold holds out fewer rows."""
        return _FINISHING_SHARE * self._limit * (5 / int(self._root.parameters["folds"])) ** 0.5

    def _most_seconds(self) -> float:
        """For one candidate. The first may take longer, since without it there is no answer."""
        share = CANDIDATE_SHARE if self._kept or self._budget.is_repeatable else 2 * CANDIDATE_SHARE
        return self._budget.seconds * share / (1 + self._budget.final_fits / 2)

    def _estimate(self, template: Template) -> float:
        return self._screened * seconds(template, self._size, len(self._folds.folds[0].held_out.targets))

    def _is_affordable(self, template: Template) -> bool:
        expected = self._estimate(template)
        if isinstance(template, Node) and "rounds" in template.parameters:  # It can stop at any round.
            expected = max(expected / 4, self._estimate(template.having(rounds=1)))
        expected *= median(self._slowness.get(mutation.families(template), [1])[-5:])
        if self._budget.is_repeatable:
            return expected < self._most_seconds() and self._seconds_left() > 0
        return expected < min(self._most_seconds(), self._seconds_left() / (1 + self._budget.final_fits))

    def _last_resort(self) -> Candidate:
        """The time ran out before any candidate was judged."""
        template = Node("NaiveBayes" if self._folds.classes else "Linear")
        found = cross_validated(template, self._folds, self._judge, math.inf, None, self._screened)
        if not found:
            raise ValueError("no model could be fitted to this table")
        return found


def _weighted(candidates: Sequence[Candidate], counts: np.ndarray) -> list[tuple[Candidate, int]]:
    return [(candidates[at], int(counts[at])) for at in np.argsort(-counts, kind="stable") if counts[at]]


def _best_of_each_family(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Or one lucky family would crowd out all others."""
    found: dict[frozenset[str], Candidate] = {}
    for each in ranked:
        found.setdefault(mutation.families(each.template), each)
    return list(found.values())
