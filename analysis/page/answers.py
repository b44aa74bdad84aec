"""The first screen: for each application, which approach is best, by how much, at what cost, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import count, duration, some
from ..loading.study import Study, cost_name, metric_name, samples
from ..statistics.comparisons import by_dataset
from ..statistics.inference import ALPHA, interval


@dataclass(frozen=True)
class Answer:
    application: str
    verdict: str
    details: list[str]


def answers(study: Study, tests: pd.DataFrame) -> list[Answer]:
    return [
        _answer(application, rows, tests[tests.application == application], study.cost)
        for application, rows in study.applications()
    ]


def _answer(application: str, rows: pd.DataFrame, tests: pd.DataFrame, cost: str | None) -> Answer:
    everywhere = by_dataset(rows, "score")
    means = everywhere.dropna()
    if means.empty:
        return Answer(application, "No dataset has results of every approach yet.", [])
    rows = rows[rows.dataset.isin(means.index)]
    tests = tests[tests.dataset.isin(means.index)]
    overall = means.mean().round(12).sort_values(ascending=False, kind="stable")
    best, *others = overall.index
    where = f"on {means.index[0]}" if len(means) == 1 else f"over {len(means)} datasets"
    if len(everywhere) > len(means) > 1:
        where += " (those that have every approach)"
    level = f"{overall[best]:.3f} {where}"
    if not others:
        return Answer(application, f"Only {best} has results.", [f"Its mean {metric_name(rows)} is {level}."])

    sure = tests[(tests.approach == best) & (tests.p_holm_all < ALPHA)]
    won = sure.versus[sure.a12 > 0.5].value_counts()
    lost = sure.versus[sure.a12 < 0.5].value_counts()
    beaten = [other for other in others if other in won and other not in lost]
    undecided = [other for other in others if other not in beaten]
    if not undecided:
        verdict = f"{best} is the most accurate."
    elif beaten:
        verdict = f"{best} leads, but is not clearly ahead of {some(undecided, 6)}."
    else:
        verdict = "No approach is clearly the most accurate."
    rivals = [others[0]]
    if "baseline" in others[1:]:
        rivals.append("baseline")
    leads = some([_lead(rows, best, rival, overall[best] - overall[rival]) for rival in rivals])
    details = [f"{best} has the highest mean {metric_name(rows)}, {level}: {leads}."]
    if cost:
        details += _cost(by_dataset(rows, cost).dropna(), cost_name(cost), best, rivals[-1], undecided)
    return Answer(application, verdict, [*details, _certainty(best, won, lost, len(means))])


def _lead(rows: pd.DataFrame, best: str, rival: str, lead: float) -> str:
    by_run = (samples(pair) for _, pair in rows.groupby("dataset"))
    low, high = interval(*((found[best] - found[rival]).dropna().to_numpy() for found in by_run))
    spread = "" if math.isnan(low) else f" (95% interval {100 * low:.1f} to {100 * high:.1f})"
    return f"{100 * lead:.1f} points above {rival}{spread}" if lead else f"level with {rival}"


def _cost(seconds: pd.DataFrame, name: str, best: str, rival: str, undecided: list[str]) -> list[str]:
    seconds = seconds[(seconds > 0).all(axis=1)]
    if seconds.empty:
        return []
    typical = np.exp(np.log(seconds).mean())  # A geometric mean, so that no one dataset decides a ratio.
    found = [
        f"A run of it takes {duration(typical[best])} of {name}, "
        f"{typical[best] / typical[rival]:.2f} times that of {rival}."
    ]
    cheapest = typical[[best, *undecided]].idxmin()
    if cheapest != best:
        share = typical[cheapest] / typical[best]
        found.append(
            f"The cheapest approach that it does not clearly beat is {cheapest}, at {share:.2f} times its {name}."
        )
    return found


def _certainty(best: str, won: pd.Series, lost: pd.Series, datasets: int) -> str:
    def listed(counts: pd.Series) -> str:
        if datasets == 1:
            return some(list(counts.index), 6)
        return some([f"{name} (on {count(times, 'dataset')})" for name, times in counts.items()], 6)

    found = [f"{side} than {listed(counts)}" for side, counts in (("better", won), ("worse", lost)) if len(counts)]
    claim = ", and ".join(found) if found else "different from no other approach"
    return f"With Holm's correction over every comparison in this report, {best} is significantly {claim}."
