"""A fold's rows as a template sees them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from ...config.settings import Part
from ...datasets.splits import Fold
from ...tabular.encoding import Encoding
from ...tabular.wild import Fence
from ...templates.building import Regressor
from ...templates.preparation import TargetScale

_FAR_OFFSET = 1000  # Standard deviations.
_SINGLE_RANGE = 1e-30, 1e30


class Rows:
    """Unless `guarded`, wild values and a target's offset are left as they are, as they were for older models."""

    def __init__(self, fold: Fold, order: np.ndarray, guarded: bool) -> None:
        self._fold, self._guarded = fold, guarded
        table = fold.table("train")
        numbers = table.select_dtypes("number")
        self.fences = {name: Fence.of(column.to_numpy()) for name, column in numbers.items()} if guarded else {}
        table = tamed(table, self.fences)
        self.encoding = Encoding.of(table)
        self._parts: dict[Part, np.ndarray] = {}
        self.train = self.encoding(table)[order]
        self.labels = fold.labels("train")[order]
        if guarded and fold.is_regression:
            self.labels = Fence.of(self.labels).tamed(self.labels)

    def inputs(self, part: Part) -> np.ndarray:
        if part not in self._parts:
            self._parts[part] = self.encoding(tamed(self._fold.table(part), self.fences))
        return self._parts[part]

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


def tamed(table: pd.DataFrame, fences: Mapping[Any, Fence]) -> pd.DataFrame:
    found = table.copy()
    for name, fence in fences.items():
        values = table[name].to_numpy()
        if fence.is_wild(values).any():
            found[name] = fence.tamed(values)
    return found
