"""Every call of the user's `step`: as a table, and as evidence of a mistake."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ..engine.space import Design, design_text

_OWN_COLUMNS = {"timestep": int, "parent": "Int64", "steps": int, "score": float, "seconds": float, "error": object}
_ENOUGH_TIES = 3
_ENOUGH_CALLS = 8


class Call(NamedTuple):
    timestep: int
    parent: int | None  # The number of the call whose state it went on from.
    steps: int  # That led to the new state.
    design: Design
    score: float  # NaN if it failed.
    metrics: dict[str, float]
    error: str | None
    seconds: float


def as_table(calls: Sequence[Call], genes: Sequence[str]) -> pd.DataFrame:
    """A gene or a metric whose name is taken gets a prefix."""
    table = pd.DataFrame({name: [getattr(call, name) for call in calls] for name in _OWN_COLUMNS}).astype(_OWN_COLUMNS)
    for gene in genes:
        table[f"gene_{gene}" if gene in table else gene] = [call.design.get(gene) for call in calls]
    for metric in dict.fromkeys(name for call in calls for name in call.metrics):
        values = [call.metrics.get(metric, float("nan")) for call in calls]
        table[f"metric_{metric}" if metric in table else metric] = values
    return table.rename_axis("number")


def deafness(calls: Sequence[Call], is_over: bool) -> str | None:
    """A warning, if no design has ever made a difference."""
    succeeded = [call for call in calls if not call.error]
    designs = {design_text(call.design) for call in succeeded}
    if len(succeeded) < _ENOUGH_CALLS and not is_over:
        return None
    has_gone_on = is_over or any(call.steps > 1 for call in succeeded)
    if not has_gone_on:  # One step may be too little to change an accuracy.
        return None
    if len(designs) > 2 and len({call.score for call in succeeded}) == 1:
        return (
            f"{len(designs)} different designs all scored exactly {succeeded[0].score:g}, so `step` may not train the "
            "state that `score` reads. Each step gets a copy of the state. An optimiser outside the state, a "
            "compiled `forward`, or a function that names your first model will go on using the original."
        )
    if _siblings_always_tie(succeeded):
        return (
            "from the same state, different designs have always scored exactly the same, so `step` may not be "
            "using its design. A scheduler may be overwriting the rate that you set."
        )
    return None


def _siblings_always_tie(calls: Sequence[Call]) -> bool:
    families: dict[int | None, dict[str, float]] = defaultdict(dict)
    for call in calls:
        if call.parent is not None or call.steps == 1:  # An old pickle does not know the parents.
            families[call.parent][design_text(call.design)] = call.score
    ties = sum(len(scores) - 1 for scores in families.values())
    return ties >= _ENOUGH_TIES and all(len(set(scores.values())) == 1 for scores in families.values())
