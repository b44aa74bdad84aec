"""A fold's rows as a template sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from ...config.settings import Part
from ...datasets.splits import Fold
from ...tabular.dates import is_unreadable
from ...tabular.encoding import Encoding
from ...tabular.wild import Fence
from ...templates.blend_inputs import BlendInputs
from ...templates.building import Regressor
from ...templates.lesson import Lesson
from ...templates.preparation import Dates, TargetScale

_FAR_OFFSET = 1000  # Standard deviations.
_SINGLE_RANGE = 1e-30, 1e30


@dataclass(frozen=True)
class Stage:
    """The first training rows, and how any other row becomes inputs like theirs."""

    train: np.ndarray
    fences: dict[Any, Fence]
    encoding: Encoding | BlendInputs
    parts: dict[Part, np.ndarray] = field(default_factory=dict)  # Their inputs, kept once made.

    def inputs(self, fold: Fold, part: Part) -> np.ndarray:
        if part not in self.parts:
            self.parts[part] = encoded(fold.table(part), self.fences, self.encoding)
        return self.parts[part]


class Rows:
    """Unless `guarded`, wild values and a target's offset are left as they are, as they were for older models."""

    def __init__(self, fold: Fold, order: np.ndarray, guarded: bool) -> None:
        self._fold, self._order, self._guarded = fold, order, guarded
        self.labels = fold.labels("train")[order]
        if guarded and fold.is_regression:
            self.labels = Fence.of(self.labels).tamed(self.labels)

    def stage(self, count: int) -> Stage:
        return replace(self._whole, train=self._whole.train[:count])

    @cached_property
    def _whole(self) -> Stage:
        table = self._fold.table("train")
        numbers = table.select_dtypes("number")
        fences = {name: Fence.of(column.to_numpy()) for name, column in numbers.items()} if self._guarded else {}
        table = _tamed(table, fences)
        encoding = Encoding.of(table)
        return Stage(encoding(table)[self._order], fences, encoding)

    def regressor(self, template: str, seed: int) -> Any:
        """Some ensembles feed predictions to later members as inputs, which must be on the scale of the others."""
        regressor = Regressor(template, seed)
        if scale := self.extreme_scale():
            return TransformedTargetRegressor(
                regressor, func=scale.standardised, inverse_func=scale.restored, check_inverse=False
            )
        return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)

    def extreme_scale(self) -> TargetScale | None:
        """`StandardScaler` keeps the single precision that some models predict in, which is too little for these."""
        spread = self.labels.std()
        is_extreme = abs(self.labels.mean()) > _FAR_OFFSET * spread or not _SINGLE_RANGE[0] < spread < _SINGLE_RANGE[1]
        return TargetScale.of(self.labels) if self._guarded and is_extreme else None


class FullyPreparedRows(Rows):
    """Labels enter this preparation, so each stage has its own, from its training rows alone."""

    def __init__(self, fold: Fold, order: np.ndarray) -> None:
        super().__init__(fold, order, guarded=True)
        self._stages: dict[int, Stage] = {}

    def stage(self, count: int) -> Stage:
        if count not in self._stages:
            fold, first = self._fold, self._order[:count]
            targets, groups = self.labels[:count], fold.dataset.groups
            if fold.is_regression:
                targets = TargetScale.of(targets).standardised(targets)
            if groups is not None:
                groups = pd.factorize(groups[fold.rows["train"][first]])[0]
            # The rows are in a random order already, and a checkpoint needs the same inputs again. So one seed serves.
            encoding, train = BlendInputs.of(fold.table("train").iloc[first], Lesson(targets, 0, groups))
            self._stages[count] = Stage(train, {}, encoding)
        return self._stages[count]


def encoded(table: pd.DataFrame, fences: Mapping[Any, Fence], encoding: Encoding | BlendInputs) -> np.ndarray:
    """For rows of the dataset. An odd value among dates counts as missing, so that it cannot end an experiment."""
    table = _tamed(table, fences)
    treatments = encoding.preparation.columns if isinstance(encoding, BlendInputs) else {}
    for position, treatment in treatments.items():
        if isinstance(treatment, Dates):
            column = table.iloc[:, position]
            table.isetitem(position, column.mask(is_unreadable(column, treatment.form)))
    return encoding(table)


def _tamed(table: pd.DataFrame, fences: Mapping[Any, Fence]) -> pd.DataFrame:
    found = table.copy()
    for name, fence in fences.items():
        values = table[name].to_numpy()
        if fence.is_wild(values).any():
            found[name] = fence.tamed(values)
    return found
