"""Every approach against every other: on each dataset, over the datasets, and by the paper's ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.engine.metrics import Metric
from ..loading.study import PAIR, Pair, Study, approaches_in, samples
from . import inference
from .boundaries import Boundaries
from .contrasts import boundaries_of
from .inference import ALPHA

_LEAST_DATASETS = 3


class _Comparison(NamedTuple):
    application: str
    dataset: str
    approach: str
    versus: str
    u: float  # This, p_greater and a12 count the better score as the greater.
    p_two_sided: float
    p_greater: float
    p_holm: float  # Over the comparisons on this dataset.
    a12: float
    p_holm_all: float  # Over every comparison in the report.
    p_wilcoxon: float
    difference: float  # The mean over the runs that both have, in the metric's own units and direction.
    low: float
    high: float
    paired_runs: int
    metric: str


class _Overall(NamedTuple):
    application: str
    approach: str
    versus: str
    datasets: int
    wins: int
    losses: int
    ties: int
    p_two_sided: float
    p_holm: float  # Over the comparisons in this application.


@dataclass(frozen=True)
class FriedmanResult:
    """Friedman's test on the mean scores of several datasets."""

    scope: str
    datasets: int
    approaches: list[str]
    test: inference.Friedman


def pairwise(study: Study) -> pd.DataFrame:
    """Both directions of every comparison. Holm's correction counts each comparison once."""
    rows = []
    for pair, results in study.pairs():
        for first, second in combinations(samples(results).items(), 2):
            rows += _both_directions(pair, study.metric(*pair), boundaries_of(study, pair), first, second)
    table = pd.DataFrame(rows, columns=_Comparison._fields)
    if rows:
        once = table[::2]
        table["p_holm"] = np.repeat(once.groupby(PAIR).p_two_sided.transform(inference.holm).to_numpy(), 2)
        table["p_holm_all"] = np.repeat(inference.holm(once.p_two_sided), 2)
    order = study.approaches.index
    places = table.groupby(PAIR, sort=False).ngroup(), table.approach.map(order), table.versus.map(order)
    return table.iloc[np.lexsort(places[::-1])].reset_index(drop=True)


def _both_directions(
    pair: Pair, metric: Metric, boundaries: Boundaries, one: tuple[str, pd.Series], another: tuple[str, pd.Series]
) -> list[_Comparison]:
    """The corrected p-values are left empty, since they depend on the other comparisons."""
    application, dataset = pair
    (name, first), (other, second) = one, another
    runs = min(len(first), len(second))
    test = inference.mann_whitney(metric.signed(first.to_numpy()), metric.signed(second.to_numpy()))
    pairs_of_runs = len(first) * len(second)
    differences = (first - second).dropna().to_numpy()
    low, high = inference.interval(differences, alpha=boundaries.level(ALPHA, runs))
    size = inference.typical_size(first.to_numpy(), second.to_numpy())
    paired = inference.signed_rank(inference.without_noise(differences, size))
    forward = _Comparison(
        application=application,
        dataset=dataset,
        approach=name,
        versus=other,
        u=test.u,
        p_two_sided=boundaries.p_value(test.p_two_sided, runs),
        p_greater=boundaries.one_sided_p_value(test.p_greater, runs),
        p_holm=np.nan,
        a12=test.u / pairs_of_runs,
        p_holm_all=np.nan,
        p_wilcoxon=boundaries.p_value(paired.p_two_sided, runs) if len(differences) else np.nan,
        difference=differences.mean() if len(differences) else np.nan,
        low=low,
        high=high,
        paired_runs=len(differences),
        metric=metric.name,
    )
    backward = forward._replace(
        approach=other,
        versus=name,
        u=pairs_of_runs - test.u,
        p_greater=boundaries.one_sided_p_value(test.p_less, runs),
        a12=(pairs_of_runs - test.u) / pairs_of_runs,
        difference=0 - forward.difference,  # Negating a zero would write -0.0.
        low=0 - high,
        high=0 - low,
    )
    return [forward, backward]


def overall(study: Study) -> pd.DataFrame:
    """Wilcoxon's test of the mean scores on the datasets that both approaches have, in both directions."""
    rows = []
    for application, results in study.applications():
        means = signed_means(study, results)
        forward = [_over_datasets(application, means[list(pair)].dropna()) for pair in combinations(means, 2)]
        forward = [row for row in forward if row.datasets]
        both = []
        for row, p_holm in zip(forward, inference.holm([row.p_two_sided for row in forward]), strict=True):
            row = row._replace(p_holm=p_holm)
            both += [row, row._replace(approach=row.versus, versus=row.approach, wins=row.losses, losses=row.wins)]
        order = list(means).index
        rows += sorted(both, key=lambda row: (order(row.approach), order(row.versus)))
    return pd.DataFrame(rows, columns=_Overall._fields)


def _over_datasets(application: str, means: pd.DataFrame) -> _Overall:
    approach, versus = means.columns
    first, second = means.to_numpy().T
    gaps = first - second
    gaps[inference.without_noise(gaps, np.abs(first)) == 0] = 0
    wins, losses, ties = (int(np.sum(np.sign(gaps) == sign)) for sign in (1, -1, 0))
    p_value = inference.scipys_signed_rank(gaps)
    return _Overall(application, approach, versus, len(gaps), wins, losses, ties, p_value, np.nan)


def beats(tests: pd.DataFrame) -> pd.Series:
    """The paper's rule, which corrects for nothing."""
    return (tests.p_two_sided < ALPHA) & (tests.p_greater < ALPHA)


def ranks(study: Study, tests: pd.DataFrame, among: Sequence[str] = ()) -> pd.DataFrame:
    """With `among`, it is as if only those approaches had run."""
    cells = [*PAIR, "approach"]
    table = study.results[cells].drop_duplicates(ignore_index=True)
    if among:
        table = table[table.approach.isin(among)].reset_index(drop=True)
        tests = tests[tests.versus.isin(among)]
    wins = tests[beats(tests)].groupby(cells).size().to_dict()
    table["wins"] = [wins.get(tuple(row), 0) for row in table.to_numpy()]
    table["rank"] = table.groupby(PAIR).wins.rank(method="dense", ascending=False).astype(int)
    return table


def by_dataset(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Means of one application, with a row for each dataset and a column for each approach."""
    means = rows.pivot_table(column, "dataset", "approach", sort=False, dropna=False)
    return means.reindex(index=rows.dataset.unique(), columns=approaches_in(rows))


def signed_means(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """The mean scores by dataset, such that higher is better."""
    return by_dataset(rows.assign(signed=study.signed(rows, "test_score")), "signed")


def overall_ranks(per_dataset: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The average rank and its dense rank, over the datasets that have every approach."""
    average = per_dataset.dropna().mean()
    return average, average.round(9).rank(method="dense")


def across_datasets(study: Study) -> list[FriedmanResult]:
    """For each application, and for all together, wherever three datasets have three approaches in common."""
    means = {application: signed_means(study, rows) for application, rows in study.applications()}
    scopes = list(means.items())
    if len(means) > 1:
        scopes.append(("all applications", pd.concat(means.values())))
    whole = ((scope, table.dropna()) for scope, table in scopes)
    return [
        FriedmanResult(scope, len(table), list(table.columns), inference.friedman(table.to_numpy()))
        for scope, table in whole
        if len(table) >= _LEAST_DATASETS and table.shape[1] >= 3
    ]
