"""What a search may spend, and the folds and rows that it can afford with that."""

import math
from dataclasses import dataclass

import numpy as np

from .blend import Examples, splits
from .cost_model import Size, seconds
from .tree import Node, modern_forms

CANDIDATE_SHARE = 0.3  # Of the time limit.
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 800, 20_000
_ROWS_IN_A_FOLD = 2000  # A large table has more folds, so that each model learns from more of it.
_FEWEST_CANDIDATES = 60  # Time for more of them goes into judging each on more folds.
_TIMES_BOOSTING = 3


@dataclass(frozen=True)
class Budget:
    seconds: float
    generations: int | None = None  # If given, the clock decides nothing unless the time runs out.
    finalists: int = 20
    final_fits: float = 0  # How often the answer will be fitted to as many rows again, within the seconds.
    threads: int = 1
    one_fold: bool = False  # For a template whose members will each get a shard of the rows.

    @property
    def is_repeatable(self) -> bool:
        return self.generations is not None


@dataclass(frozen=True)
class Plan:
    root: Node  # The blend's own parameters. Its one member stands for those that the search will find.
    screened: int  # Every candidate is trained on so many folds, and only the blend's members on the others.


def seconds_without_a_search(examples: Examples) -> float:
    """A few times what a hundred rounds of gradient boosting take, by the cost model's clock."""
    rows, columns = examples.inputs.shape
    trees = 100 * (3 if examples.classes > 2 else 1)
    each = 2e-4 + min(31, rows / 20) * (4e-5 + 1e-6 * columns) + rows * (1.2e-7 + 2e-9 * columns)
    return _TIMES_BOOSTING * trees * each


def plan_for(examples: Examples, limit: float, budget: Budget, ordered: bool, seed: int) -> Plan:
    rows = len(examples.inputs)
    boosting = modern_forms(examples.role)[0].having(rate=0.2, depth=5)
    blend = Node("Blend" if examples.classes else "BlendRegressor", children=(boosting,), weights=(1,))
    once = seconds(boosting, Size.of(examples.inputs, examples.classes))
    allowed = max(0.05, limit / 2 / (1 + budget.final_fits))
    usable = min(rows, max(1000, int(2 * rows * allowed / once))) if budget.generations != 0 else rows
    if ordered or budget.one_fold:
        folds, most_trained = min(20, max(5, math.ceil(usable / _MOST_HELD_OUT))), 1
    else:
        folds = min(20, max(5, usable // _ROWS_IN_A_FOLD))
        most_trained = min(folds, max(1, 2 * folds * _MOST_HELD_OUT // usable))
    needed = math.ceil(folds * _FEWEST_HELD_OUT / usable)
    trained = min(most_trained, max(needed, int(3 * allowed / once)))
    wanted = max(needed, int(limit / once / _FEWEST_CANDIDATES))
    screened = min(trained, wanted, max(1, folds * _MOST_HELD_OUT // usable))
    blend = blend.having(folds=folds, **({"rows": usable} if usable < rows else {}))
    if examples.groups is not None and not ordered:
        screened = max(screened, _folds_with_enough_rows(examples, blend, seed))
    return Plan(blend.having(trained=max(trained, screened)), screened)


def _folds_with_enough_rows(examples: Examples, blend: Node, seed: int) -> int:
    """Groups can make the folds very unequal."""
    masks = splits(examples, blend.parameters, False, np.random.default_rng(seed))
    held_out = np.cumsum([held.sum() for _, held in masks])
    return 1 + int(np.searchsorted(held_out, min(_FEWEST_HELD_OUT, held_out[-1])))
