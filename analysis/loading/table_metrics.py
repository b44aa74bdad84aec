"""Which metric each row of a table of results has, and in which direction it is better."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import name_key, some
from ...pipeline.engine.metrics import METRICS
from .study import PAIR, metric_named
from .table_numbers import BLANK

_OTHER_NAMES = {
    "acc": "accuracy",
    "macrof1": "f1_macro",
    "crossentropy": "log_loss",
    "auc": "roc_auc",
    "aucroc": "roc_auc",
    "auroc": "roc_auc",
    "rootmeansquarederror": "rmse",
    "meanabsoluteerror": "mae",
    "rsquared": "r2",
}
TRUE = frozenset({"true", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai"})
_FALSE = frozenset({"false", "no", "n", "0", "0.0", "0,0", "falsch", "faux"})


def read_metrics(path: Path, text: pd.DataFrame, names: pd.DataFrame) -> pd.DataFrame:
    """The columns `metric` and `higher_is_better`. `text` and `names` are indexed by line."""
    found = names[PAIR].assign(metric=_metric_names(path, text.metric))
    for (application, dataset), metrics in found.groupby(PAIR, sort=False).metric:
        firsts = metrics.drop_duplicates()
        if len(firsts) > 1:
            listed = some([f"{name} (line {line})" for line, name in firsts.items()])
            raise InputError(
                f"{path}: {application}/{dataset} has the metrics {listed}. A report compares one metric on each "
                "dataset, so keep the rows of one, or give each metric its own name in the application column"
            )
    stated = text.get("higher_is_better", pd.Series("", text.index)).str.lower()
    directions = {name: _direction(path, name, stated[rows.index]) for name, rows in found.groupby("metric")}
    return found[["metric"]].assign(higher_is_better=found.metric.map(directions))


def _metric_names(path: Path, column: pd.Series) -> pd.Series:
    """Our own metrics may be spelled in any usual way. Of any other, the first spelling stands for all."""
    spellings = {_letters(name): name for name in METRICS} | _OTHER_NAMES
    names = {}
    for line, typed in column.drop_duplicates().items():
        if typed.lower() in BLANK:
            raise InputError(f"{path}, line {line}: the metric is empty")
        plain = unicodedata.normalize("NFC", " ".join(typed.split()))
        names[typed] = spellings.get(_letters(typed)) or spellings.setdefault(name_key(plain), plain)
    return column.map(names)


def _letters(name: str) -> str:
    """A minus sign in front stays, since it turns a metric round."""
    return re.sub(r"(?<=.)[\s_^-]", "", name_key(name))


def _direction(path: Path, metric: str, stated: pd.Series) -> bool:
    known = METRICS[metric].higher_is_better if metric in METRICS else None
    for line, word in stated[~stated.isin(BLANK)].drop_duplicates().items():
        if word not in TRUE | _FALSE:
            raise InputError(f"{path}, line {line}: higher_is_better is {word!r}; write true or false")
        if known is not None and known != (word in TRUE):
            source = "it is known to be" if metric in METRICS else "an earlier line has"
            raise InputError(
                f"{path}, line {line}: higher_is_better is {word!r}, but for {metric} {source} the opposite"
            )
        known = word in TRUE
    if known is None:
        raise InputError(
            f"{path}, line {stated.index[0]}: onmar does not know whether a higher {metric!r} is better. Add a column "
            f"higher_is_better that holds true or false, or use one of {some(list(METRICS), len(METRICS))}"
        )
    return known


def check_ranges(path: Path, results: pd.DataFrame) -> None:
    """A score outside its metric's range is a percentage, or has had its sign changed."""
    for (name, higher_is_better), rows in results.groupby(["metric", "higher_is_better"]):
        metric = metric_named(name, higher_is_better)
        lowest, highest = metric.bounds
        for column in rows.columns.intersection(["test_score", "validation_score", "chance_score"]):
            for line, score in rows[column][(rows[column] < lowest) | (rows[column] > highest)].head(1).items():
                if score > highest:
                    cure = f"write it as a number up to {highest:g}, or with a % sign"
                else:
                    cure = f"it cannot be below {lowest:g}, so if its sign was changed, change it back"
                raise InputError(f"{path}, line {line}: {column} is {score:g}, and the metric is {name}; {cure}")
