"""The template search against AutoGluon.

Each method has one core, and optimises the log loss or the squared error. The 23 tables have 178 to 30,000 rows, and
30% of them are test rows. The search was developed on other tables, and its portfolio is learned here without each
table and its relatives. A gain is 100 times the logarithm of the ratio of two test losses, to each of which 0.01 is
added. So a small gain is about a percentage. Brackets give 95% intervals over the tables.

AutoGluon 1.6 has 30 seconds and its preset `best`, without fastai. It does not stack, which would halve the time of its
base models. It is built for much longer limits, at which we have not compared the two. "Boosting" is scikit-learn's
histogram boosting with its defaults. The last row covers all 101 tables, and so includes the development data.
`ONMAR_RIVALS_PYTHON` must name a Python that has `autogluon.tabular[lightgbm,catboost,xgboost]`, `torch` and `pyarrow`.
"""

from pathlib import Path

import pandas as pd

from .harness import table
from .learn_portfolio import left_out_in
from .table_fits import fits
from .tables import GAIN_HEADINGS, REPORTED, gain, with_interval


def _row(name: str, rival: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    accuracy = with_interval(100 * (ours.accuracy - theirs.accuracy), 1)
    ratios = ours.seconds / theirs.seconds
    return [name, rival, *gain(ours.loss, theirs.loss), accuracy, f"{ratios.median():.1f} ({ratios.max():.1f})"]


def measure(scratch: Path) -> str:
    everywhere = left_out_in(scratch)
    firsts = {name: everywhere[name] for name in REPORTED}
    rival = fits("AutoGluon", 30, firsts, scratch)
    rows = [_row(f"{limit} s", "AutoGluon", fits("templates", limit, firsts, scratch), rival) for limit in (10, 30)]
    for name, tables in (("`generations=0`", firsts), ("the same, on all tables", everywhere)):
        rows.append(_row(name, "boosting", fits("templates", 0, tables, scratch), fits("boosting", 0, tables, scratch)))
    headings = ["templates", "against", *GAIN_HEADINGS, "accuracy, in points", "median ratio of times (highest)"]
    return table(headings, rows)
