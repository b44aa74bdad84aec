"""What the learned portfolio adds.

An unseeded search starts from each base model with its defaults, the strongest kinds first. Every portfolio is learned
without the table that it is tried on, and without that table's relatives. Gains are defined as in the section above.

The first table has real fits on one core. The second replays searches of 5 seconds from the pool's stored predictions
and times, on another split. There a mutant is a pool template of the same kind as a member of the blend, which gives
the unseeded search good settings for nothing. The pool uses at most 4,000 rows, so a replay cannot show what large
tables need. The paper's choice takes the best template of each of the most similar tables.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.pipeline.templates.grammar import Role
from onmar.pipeline.templates.metadatabase import nearness
from onmar.pipeline.templates.tree import base_forms, modern_forms

from .harness import table
from .learn_portfolio import SIZE, left_out, left_out_in
from .pool import Evaluated, evaluated
from .table_fits import fits
from .tables import GAIN_HEADINGS, REPORTED, gain, relatives

SECONDS = 5
_REPEATS = 3
_STRONGEST = ("Scaled", "Gradient", "Feature", "Logistic", "Extra")


def unseeded(role: Role) -> list[str]:
    texts = [str(form) for form in (*modern_forms(role), *base_forms(role))]
    return list(dict.fromkeys([*(text for kind in _STRONGEST for text in texts if text.startswith(kind)), *texts]))


def _kind(text: str) -> str:
    return text.partition("(")[0]


def replayed(found: Evaluated, first: Sequence[str], seed: int, seconds: float = SECONDS) -> float:
    """The test loss. As in a search, some of the time is kept for the folds that remain."""
    rng, left = np.random.default_rng(seed), seconds * (1 if found.folds == 5 else 0.55)
    waiting, untried = [text for text in first if text in found.trials], sorted(found.trials)
    kept: list[str] = []
    for _ in range(10):
        count = 4 if kept else 8
        proposed, waiting = waiting[:count], waiting[count:]
        if kept:
            weights = found.weights(kept) + 0.5
            for parent in rng.choice(kept, 8 - len(proposed), p=weights / weights.sum()):
                proposed += rng.permutation([text for text in untried if _kind(text) == _kind(parent)])[:1].tolist()
        for text in proposed:
            if text in untried and found.trials[text].seconds < min(left, seconds / 2):
                untried.remove(text)
                left -= found.trials[text].seconds
                kept += [text] * found.trials[text].has_finished
    return found.test_loss(kept)


def _alone(found: Evaluated) -> pd.Series:
    return pd.Series({text: found.judge.losses(each).mean() for text, each in found.experience.essences.items()})


def _facts(found: Evaluated) -> dict[str, float]:
    """The table's statistics, and the paper's landmarks: how well each base model does there."""
    losses = _alone(found)
    return found.statistics | np.log((losses + 0.02) / (losses.min() + 0.02)).filter(unseeded(found.role)).to_dict()


def by_similar_tables(tables: Sequence[Evaluated]) -> dict[str, list[str]]:
    facts = {each.name: _facts(each) for each in tables}
    best = {each.name: str(_alone(each).idxmin()) for each in tables}
    found = {}
    for own in tables:
        others = [each.name for each in tables if each.role == own.role and each.name not in relatives(own.name)]
        near = nearness(facts[own.name], [facts[name] for name in others])
        found[own.name] = list(dict.fromkeys(best[others[at]] for at in np.argsort(-near)))[:SIZE]
    return found


def losses_of(tables: Sequence[Evaluated], firsts: dict[str, list[str]], seconds: float = SECONDS) -> pd.Series:
    return pd.Series(
        {
            each.name: np.mean([replayed(each, firsts[each.name], seed, seconds) for seed in range(_REPEATS)])
            for each in tables
        }
    )


def measure(scratch: Path) -> str:
    seeded = left_out_in(scratch)
    tables = evaluated(scratch.parent / "pool")
    defaults = {each.name: unseeded(each.role) for each in tables}
    without, ours = losses_of(tables, defaults), losses_of(tables, seeded)
    replays = {
        "the portfolio": ours,
        "one portfolio for all sizes": losses_of(tables, left_out(tables, lambda each: each.role)),
        "the paper's choice": losses_of(tables, by_similar_tables(tables)),
    }
    real, rival = fits("templates", SECONDS, seeded, scratch), fits("unseeded", SECONDS, defaults, scratch)
    longer = fits("unseeded", 3 * SECONDS, {name: defaults[name] for name in REPORTED}, scratch)
    rivals = {
        f"the unseeded search at {SECONDS} s": rival,
        "the same, on the 23 tables": rival.loc[list(REPORTED)],
        f"the unseeded search at {3 * SECONDS} s, on those": longer,
    }
    return "\n\n".join(
        [
            table(
                [f"the portfolio at {SECONDS} s, against", *GAIN_HEADINGS],
                ([name, *gain(real.loss, each.loss)] for name, each in rivals.items()),
            ),
            table(
                ["replayed, against the unseeded search", *GAIN_HEADINGS],
                ([name, *gain(losses, without)] for name, losses in replays.items()),
            ),
            f"The blend's members took {real.in_members.mean():.0%} of the time of a fit.",
        ]
    )
