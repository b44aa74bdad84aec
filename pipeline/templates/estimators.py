"""Templates as scikit-learn estimators. Each takes an array, a sparse matrix or a table, and each may hold NaN."""

import math
import numbers
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from ..engine.metrics import Metric
from .blend import Examples, blend_of
from .budget import Budget
from .deadline import fitting
from .importance import Shuffling, seconds_for_importances
from .lesson import Lesson
from .metadatabase import search_with_memory
from .modern import Rows
from .on_tables import Classifying, OnTables, Regressing
from .outcome import Outcome, seconds_to_score
from .scoring import Task, metric_for, metric_name
from .search import CUT_SHORT, Search

MAX_SECONDS = 30 * 86400
_TEXT_SHARE = 0.4  # Of the time limit, at most.


class TemplateClassifier(Classifying):
    """The classifier that a template's text describes. Its folds and early stopping never part one of the `groups`.

    `template` is a text such as "Bagging{Tree}", or the `template_` that a search found. The same `random_state` gives
    the same model. It takes an array, a sparse matrix or a DataFrame, which may have categories, free text and gaps.
    """

    def __init__(self, template: str = "Bagging{Tree}", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        return self._train(self.template, X, y, groups, sample_weight)


class TemplateRegressor(Regressing):
    """The regressor that a template's text describes. Its folds and early stopping never part one of the `groups`.

    `template` and `random_state` are as in `TemplateClassifier`. The target needs no scaling.
    """

    def __init__(self, template: str = "Linear", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        return self._train(self.template, X, y, groups, sample_weight)


class _Searching(OnTables):
    _later_parameters: ClassVar[dict[str, Any]] = {
        "ordered": False,
        "n_jobs": None,
        "scoring": "accuracy",
        "metadatabase": None,
        "seed_from_same_data": False,
    }
    time_limit: float
    generations: int | None
    finalists: int
    metadatabase: str | Path | None
    seed_from_same_data: bool
    scoring: Any
    ordered: bool
    n_jobs: int | None

    @property
    def leaderboard_(self) -> pd.DataFrame:
        """The best candidates, with their `score` on so many held-out `rows` and their `weight` in the blend."""
        return pd.DataFrame(self._finding("leaderboard"))

    @property
    def importances_(self) -> pd.Series:
        """For each column, how much the held-out loss rises if it is shuffled. A constant prediction's loss is 1."""
        return pd.Series(self._finding("importances"), name="importance")

    def _finding(self, name: str) -> Any:
        check_is_fitted(self, "model_")
        if not hasattr(self, "_findings"):
            raise AttributeError(f"this estimator was fitted by an earlier onmar, which kept no {name}; fit it again")
        return self._findings[name]

    def _search(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Outcome:
        start = time.monotonic()
        budget = self._budget()
        if isinstance(self.scoring, str):  # A misspelt one should not wait for the table to be prepared.
            metric_name(self.scoring, "regressor" if isinstance(self, Regressing) else "classifier")
        if self.ordered and groups is not None:
            raise ValueError("rows can be held out by their groups or by their order, but not by both")
        table, prepared, sources, lesson = self._begin(
            X, y, groups, sample_weight, self.ordered, _TEXT_SHARE * self.time_limit
        )
        if len(lesson.targets) < 2:
            raise ValueError("a search needs more than one sample")
        examples = Examples.of(prepared, lesson.targets, lesson.groups, lesson.weights)
        if examples.classes == 1:
            raise ValueError("the target holds one class, and a search needs two")
        metric, for_importances = self._metric(lesson), seconds_for_importances(self.time_limit)
        if self.generations is None:
            closing = for_importances + seconds_to_score(metric, examples)
            budget = replace(budget, seconds=max(budget.seconds - closing, budget.seconds / 2))
        search = Search(examples, metric, budget, lesson.seed, start, self.ordered)
        outcome = search_with_memory(search, table, self.metadatabase, self.seed_from_same_data)

        deadline = time.monotonic() + for_importances
        if self.generations is not None:
            deadline = max(deadline, start + self.time_limit)
        rows = Rows(examples.inputs, examples.targets, examples.weights)
        shuffling = Shuffling(rows, [sources[at] for at in examples.features.sources()], lesson.seed)
        self._keep(outcome, metric, shuffling.importances(outcome.held_out(), deadline, self.generations is not None))
        self.encoding_, self.model_ = examples.features, outcome.model
        if self.ordered:  # The search's models have not seen the latest rows.
            with fitting(), threadpool_limits(1):
                self.model_ = blend_of(outcome.template, examples, lesson.seed)
        return outcome

    def _keep(self, outcome: Outcome, metric: Metric, importances: dict[str, float]) -> None:
        scale = self.target_scale_
        unit = scale.unit_of(metric.name) if scale else 1
        self.template_, self.generations_ = str(outcome.template), outcome.generations
        self.cv_score_ = unit * outcome.score
        leaderboard = outcome.leaderboard | {"score": [unit * score for score in outcome.leaderboard["score"]]}
        self._findings: dict[str, Any] = {"leaderboard": leaderboard, "importances": importances}
        if outcome.cut_short:
            warnings.warn(CUT_SHORT, stacklevel=4)
        if math.isnan(self.cv_score_):
            warnings.warn(
                f"cv_score_ is undefined, since all held-out rows have the same target, or {metric.name} "
                "cannot be computed on them",
                stacklevel=4,
            )

    def _metric(self, lesson: Lesson) -> Metric:
        task = Task(lesson.targets, is_weighted=lesson.weights is not None)
        if self.target_scale_:
            return metric_for(self.scoring, replace(task, restored=self.target_scale_.for_a_scorer))
        return metric_for(self.scoring, replace(task, classes=self.classes_))

    def _budget(self) -> Budget:
        check_scalar(self.time_limit, "time_limit", numbers.Real, min_val=0.01, max_val=MAX_SECONDS)
        check_scalar(self.finalists, "finalists", numbers.Integral, min_val=1, max_val=20)
        if self.generations is not None:
            check_scalar(self.generations, "generations", numbers.Integral, min_val=0, max_val=1_000_000)
        threads = effective_n_jobs(self.n_jobs)
        return Budget(self.time_limit, self.generations, self.finalists, 1.1 if self.ordered else 0, threads)


class TemplateSearchClassifier(Classifying, _Searching):
    """Finds a blend of templates for the data within `time_limit` seconds, which include fitting it.

    With `generations` it stops after that many, and the same `random_state` gives the same model. With 0 it trains
    what the portfolio recommends. The blend has up to `finalists` members. With `ordered`, candidates are judged on
    the last rows. `metadatabase` is a folder that the search is seeded from and adds to; records of the same rows are
    passed over unless `seed_from_same_data`. `n_jobs` is the number of threads.

    `scoring` is a metric's name or a scorer of scikit-learn. One such as "f1" or "balanced_accuracy" moves the
    decision of `predict`, and leaves `predict_proba` calibrated.

    Once fitted, `template_` is the template's text and `generations_` the number that ran. `cv_score_` and
    `cv_accuracy_` are its scores within the search, which are optimistic. See also `leaderboard_` and `importances_`.
    """

    def __init__(
        self,
        time_limit: float = 60,
        generations: int | None = None,
        random_state: Any = None,
        *,
        finalists: int = 20,
        metadatabase: str | Path | None = None,
        seed_from_same_data: bool = False,
        scoring: Any = "accuracy",
        ordered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.random_state = random_state
        self.finalists = finalists
        self.metadatabase = metadatabase
        self.seed_from_same_data = seed_from_same_data
        self.scoring = scoring
        self.ordered = ordered
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        self.cv_accuracy_ = self._search(X, y, groups, sample_weight).accuracy
        return self


class TemplateSearchRegressor(Regressing, _Searching):
    """Finds a blend of templates that predicts a quantity, within `time_limit` seconds.

    `generations`, `random_state`, `finalists`, `metadatabase`, `seed_from_same_data`, `ordered` and `n_jobs` are as in
    `TemplateSearchClassifier`. `scoring` is a metric's name or a scorer of scikit-learn, for regression. Once fitted,
    `template_` is the template's text. See also `leaderboard_` and `importances_`.
    """

    def __init__(
        self,
        time_limit: float = 60,
        generations: int | None = None,
        random_state: Any = None,
        *,
        finalists: int = 20,
        metadatabase: str | Path | None = None,
        seed_from_same_data: bool = False,
        scoring: Any = "rmse",
        ordered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.random_state = random_state
        self.finalists = finalists
        self.metadatabase = metadatabase
        self.seed_from_same_data = seed_from_same_data
        self.scoring = scoring
        self.ordered = ordered
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        self._search(X, y, groups, sample_weight)
        return self
