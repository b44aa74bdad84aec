"""A fold's rows as a template sees them."""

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
        self._fences = {name: Fence.of(column.to_numpy()) for name, column in numbers.items()} if guarded else {}
        table = self._tamed(table)
        self._encoding = Encoding.of(table)
        self._parts: dict[Part, np.ndarray] = {}
        self.train = self._encoding(table)[order]
        self.labels = fold.labels("train")[order]
        if guarded and fold.is_regression:
            self.labels = Fence.of(self.labels).tamed(self.labels)

    def inputs(self, part: Part) -> np.ndarray:
        if part not in self._parts:
            self._parts[part] = self._encoding(self._tamed(self._fold.table(part)))
        return self._parts[part]

    def regressor(self, template: str, seed: int) -> Any:
        """Some ensembles feed predictions to later members as inputs, which must be on the scale of the others."""
        regressor = Regressor(template, seed)
        spread = self.labels.std()
        # `StandardScaler` keeps the single precision that some models predict in, which is too little for these.
        is_extreme = abs(self.labels.mean()) > _FAR_OFFSET * spread or not _SINGLE_RANGE[0] < spread < _SINGLE_RANGE[1]
        if self._guarded and is_extreme:
            scale = TargetScale.of(self.labels)
            return TransformedTargetRegressor(
                regressor, func=scale.standardised, inverse_func=scale.restored, check_inverse=False
            )
        return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)

    def _tamed(self, table: pd.DataFrame) -> pd.DataFrame:
        tamed = table.copy()
        for name, fence in self._fences.items():
            values = table[name].to_numpy()
            if fence.is_wild(values).any():
                tamed[name] = fence.tamed(values)
        return tamed
