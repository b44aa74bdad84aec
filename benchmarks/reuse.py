"""Reusing templates on other tables.

A template is evolved for each table, in 20 seconds and on at most 3,000 rows. The first table below repeats section 7.4
of the templates paper. Each row is a template, and each column gives its 5-fold accuracy on one table. The diagonal is
too high, because there the template was chosen on the same rows.

The second table tests the metadatabase with searches of 4 seconds, in an outer cross-validation. An unseeded search has
no metadatabase. A seeded one has the records of the eight other tables. The difference below it has a paired 95%
interval over all folds.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score

from onmar.pipeline import TemplateClassifier, TemplateSearchClassifier

from .harness import difference, table
from .tables import FOLDS, NAMES, each, load, outer_fold


def _sample(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    warnings.simplefilter("ignore")
    inputs, labels = load(name)
    rows = np.random.default_rng(0).permutation(len(labels))[:3000]
    return inputs.iloc[rows], labels[rows]


def evolved(name: str, seconds: int, seed: int, records: Path) -> str:
    return TemplateSearchClassifier(seconds, None, seed, metadatabase=records / name).fit(*_sample(name)).template_


def transferred(source: str, name: str, seed: int, template: str) -> float:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    return float(cross_val_score(TemplateClassifier(template, seed), *_sample(name), cv=folds).mean())


def seeded(name: str, fold: int, with_others: bool, records: Path) -> float:
    warnings.simplefilter("ignore")
    inputs, labels, unseen, truth = outer_fold(name, fold)
    with tempfile.TemporaryDirectory() as own:
        for record in records.glob("*/*.parquet"):
            if with_others and record.parent.name != name:
                shutil.copy(record, own)
        search = TemplateSearchClassifier(4, random_state=fold, metadatabase=own if with_others else None)
        return search.fit(inputs, labels).score(unseen, truth)


def measure(scratch: Path) -> str:
    records = scratch / "records"
    templates = each(evolved, [(name, 20, 0, records) for name in NAMES], scratch)
    jobs = [(source, name, 0, text) for source, text in zip(NAMES, templates, strict=True) for name in NAMES]
    matrix = np.reshape(each(transferred, jobs, scratch), (len(NAMES), -1))
    folds = [(name, fold, on, records) for on in (False, True) for name in NAMES for fold in range(FOLDS)]
    cold, warm = np.reshape(each(seeded, folds, scratch), (2, len(NAMES), FOLDS))

    def row(name: str, values: np.ndarray) -> list[str]:
        return [name, *(f"{value:.3f}" for value in values)]

    gain = difference(pd.Series(warm.ravel()), pd.Series(cold.ravel()))
    return "\n\n".join(
        [
            table(["evolved on", *NAMES], map(row, NAMES, matrix)),
            table(["", *NAMES], [row("unseeded", cold.mean(axis=1)), row("seeded", warm.mean(axis=1))]),
            f"Seeded minus unseeded: {gain} points.",
        ]
    )
