"""The Parquet tables. Each file has one writer, its own cell, and every file of a table has the same columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, get_args, get_type_hints

import numpy as np
import pyarrow as pa

from ..backbones.weights import are_random
from ..config.plugins import Needs
from ..config.settings import Part
from ..datasets.splits import Fold
from ..engine.application import ACCURACIES, Application, checked_predictions, gives_probabilities
from ..engine.approach import Approach
from ..engine.metrics import Metric
from ..engine.progress import Entry, Result, Timestep
from ..engine.record import Record
from ..engine.space import design_text
from ..experiment.cell import Cell
from ..experiment.problem import Problem
from .checkpoint import Checkpoint
from .evaluations import SCHEMA, evaluation_tables
from .folder import Folder, Kind
from .parquet import write_in_parts, write_parquet

_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}


def summarise(problem: Problem, approach: Approach, final: Checkpoint) -> Result:
    trace = final.progress.trace
    last, settings = trace[-1], problem.setup.settings
    fold = problem.folds[2]
    asked = [row for row in trace if row.predicted_score is not None]
    return Result(
        test_accuracy=last.test_accuracy,
        validation_accuracy=last.validation_accuracy,
        test_balanced_accuracy=last.test_balanced_accuracy,
        seconds=last.elapsed_seconds,
        cpu_seconds=last.elapsed_cpu_seconds,
        searches=sum(row.searched for row in trace),
        evaluations=sum(row.evaluations for row in trace),
        design=last.design,
        validation_balanced_accuracy=last.validation_balanced_accuracy,
        test_average_precision=last.test_average_precision,
        shared_cpu_seconds=final.shared_cpu_seconds,
        diverged=sum(row.diverged for row in trace),
        gate_asked=len(asked),
        gate_reused=sum(not row.searched for row in asked),
        theta_p=last.theta_p,
        pruning_fallback=last.pruning_fallback,
        majority_accuracy=None if fold.is_regression else fold.majority_accuracy(),
        classes=None if fold.is_regression else fold.classes,
        metric=settings.metric,
        select_on=settings.select_on,
        random_weights=any(map(are_random, problem.dataset.weights.values())),
        code=final.code,
        cpu_model=final.cpu_model,
        validation_score=last.validation_score,
        test_score=last.test_score,
        higher_is_better=problem.metric.higher_is_better,
        chance_score=_chance_score(fold, problem.metric),
        budget=settings.most_evaluations if approach.keeps_to_a_budget else None,
        stopped=final.progress.stopped,
        gate_searches=final.progress.gate_searches,
    )


def _chance_score(fold: Fold, metric: Metric) -> float:
    """On test, of always giving train's commonest class, its shares of the classes, or its mean."""
    if metric.name in ACCURACIES:  # These also hold for clips with several genres.
        return fold.majority_accuracy() if metric.name == "accuracy" else 1 / fold.classes
    train, test = fold.labels("train"), fold.labels("test")
    if fold.is_regression:
        return float(metric.function(test, np.full(len(test), train.mean())))
    shares = np.tile(np.bincount(train, minlength=fold.classes) / len(train), (len(test), 1))
    return float(metric.function(test, shares if metric.needs == "probabilities" else shares.argmax(axis=1)))


@dataclass(frozen=True)
class TableWriter:
    folder: Folder
    cell: Cell
    origin: str
    metric: Metric

    def write_trace(self, trace: Sequence[Timestep]) -> None:
        self._write("traces", _columns(Timestep, trace))

    def write_result(self, result: Result) -> None:
        """Marks the cell done, so it comes last."""
        self._write("results", _columns(Result, [result]))

    def write_knowledge(self, knowledge: Sequence[Entry], feature_names: Sequence[str]) -> None:
        """The baseline's file has the meta-features' columns too, all null: pandas takes the first file's columns."""
        columns = {
            "timestep": pa.array([entry.timestep for entry in knowledge], pa.int64()),
            "design": pa.array([design_text(entry.design) for entry in knowledge], pa.string()),
            "performance": pa.array([self.metric.signed(entry.performance) for entry in knowledge], pa.float64()),
        }
        for name, *values in zip_longest(feature_names, *(entry.meta_features for entry in knowledge)):
            columns.setdefault(str(name), pa.array(values, pa.float64(), from_pandas=True))  # NaN becomes null.
        self._write("knowledge", columns)

    def write_evaluations(self, record: Record, select_on: Part) -> None:
        """Nothing from the test part enters this table, which others learn from."""
        tables = evaluation_tables(record, self.cell, self.metric, with_scores=select_on != "test")
        write_in_parts(self.folder.path("evaluations", self.cell), SCHEMA, tables, self.cell, self.origin)

    def write_predictions(self, application: Application[Any], state: Any) -> None:
        """A row for each example of the validation and the test part."""
        parts: tuple[Part, ...] = ("validation", "test")
        fold = application.fold

        def predicted(needs: Needs) -> np.ndarray:
            return np.concatenate([checked_predictions(application, state, part, needs) for part in parts])

        rows = np.concatenate([fold.rows[part] for part in parts])
        columns = {"part": np.repeat(parts, [len(fold.rows[part]) for part in parts]), "example": rows}
        if fold.is_regression:
            columns |= {"true_value": fold.dataset.labels[rows], "predicted_value": predicted("numbers")}
        else:
            names = np.array(fold.dataset.class_names)
            columns["true_class"] = names[fold.dataset.labels[rows]]
            columns["predicted_class"] = names[predicted("classes").astype(int)]
            if gives_probabilities(type(application)):
                columns |= zip(probability_columns(names.tolist()), predicted("probabilities").T, strict=True)
        self._write("predictions", {name: pa.array(column) for name, column in columns.items()})

    def _write(self, kind: Kind, columns: dict[str, pa.Array]) -> None:
        rows = len(next(iter(columns.values())))
        table = pa.table(_columns(Cell, [self.cell] * rows) | columns)
        write_parquet(self.folder.path(kind, self.cell), table, self.cell, self.origin)


def probability_columns(classes: Sequence[str]) -> list[str]:
    return [f"probability_{name}" for name in classes]


def _columns(record: type, rows: Sequence[tuple[Any, ...]]) -> dict[str, pa.Array]:
    """Typed by the record's annotations, or a column of nulls would have another type than its neighbours."""
    return {
        name: pa.array([row[index] for row in rows], _TYPES[(get_args(hint) or [hint])[0]])
        for index, (name, hint) in enumerate(get_type_hints(record).items())
    }
