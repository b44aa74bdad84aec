"""Evolved templates against default models and FLAML.

The figures are accuracies in an outer 5-fold cross-validation. The template search and FLAML each get 60 seconds on one
core for each fold, and neither uses results from other tables. The other five are scikit-learn's models with default
settings, on the standardised numeric columns. "Boosting" is histogram gradient boosting.

We developed the search on other tables: scikit-learn's own, synthetic ones, and the airlines table with late arrivals
as its target. The airlines table below has late departures as its target, and the mean rank leaves it out. This
benchmark needs the extra `.[peers]`.
"""

import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from onmar.pipeline import TemplateSearchClassifier

from .harness import table
from .tables import FOLDS, NAMES, each, outer_fold

SECONDS = 60
DEFAULTS = {
    "forest": RandomForestClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "SVC": SVC(),
    "logistic": LogisticRegression(max_iter=1000),
    "5-NN": KNeighborsClassifier(),
}


def scored(model: str, name: str, fold: int, folds: int = FOLDS) -> tuple[float, float]:
    """The accuracy, and the seconds that the fit took."""
    warnings.simplefilter("ignore")  # Ecoli has classes with fewer rows than there are folds.
    inputs, labels, unseen, truth = outer_fold(name, fold, folds)
    start = time.monotonic()
    if model == "templates":
        fitted = TemplateSearchClassifier(SECONDS, random_state=fold).fit(inputs, labels)
    elif model == "FLAML":
        from flaml import AutoML

        text = inputs.select_dtypes("string").columns
        inputs, unseen = (rows.astype(dict.fromkeys(text, object)).reset_index(drop=True) for rows in (inputs, unseen))
        fitted = AutoML(task="classification", metric="accuracy", time_budget=SECONDS, n_jobs=1, seed=fold, verbose=0)
        fitted.fit(inputs, pd.Series(labels, dtype=object))
    else:
        inputs = inputs.select_dtypes("number")
        unseen = unseen.select_dtypes("number")
        fitted = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), DEFAULTS[model]).fit(inputs, labels)
    seconds = time.monotonic() - start
    return float((fitted.predict(unseen) == truth).mean()), seconds


def measure(scratch: Path) -> str:
    models = ["templates", "FLAML", *DEFAULTS]
    jobs = [(model, name, fold) for model in models for name in NAMES for fold in range(FOLDS)]
    found = pd.DataFrame(jobs, columns=["model", "name", "fold"])
    found[["accuracy", "seconds"]] = each(scored, jobs, scratch)
    means = found.pivot_table("accuracy", "name", "model").loc[list(NAMES), models]
    ranks = means.drop("airlines").round(9).rank(axis=1, ascending=False).mean()
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in means.iterrows()]
    seconds = found.groupby("model").seconds
    tenfold = each(scored, [("templates", "spirals", fold, 10) for fold in range(10)], scratch / "tenfold")
    figures = table(
        ["", *models],
        [
            *rows,
            ["mean rank", *(f"{rank:.2f}" for rank in ranks)],
            ["longest fit", *(f"{seconds.max()[model]:.1f} s" for model in models)],
        ],
    )
    spirals = pd.DataFrame(tenfold)[0].mean()
    return f"{figures}\n\nSpirals has only 192 rows. With ten folds, templates score {spirals:.3f} on it."
