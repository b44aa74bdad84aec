"""The column of row weights that `--weight` names. It stays in the shards, and is no input."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..tabular.header import column_name


def weights_in(table: pd.DataFrame, request: Mapping[str, Any]) -> np.ndarray | None:
    return table[column_name(request["weight"])].to_numpy(float) if request.get("weight") else None


def rows_that_count(path: Path, weights: pd.Series) -> np.ndarray:
    """A row with a weight of 0 is left out altogether. The index holds the lines."""
    is_bad = ~(weights >= 0)
    if is_bad.any():
        line = is_bad.idxmax()
        found = "empty" if np.isnan(weights[line]) else f"{weights[line]:g}"
        raise InputError(f"{path}, line {line}: {weights.name} should be a weight of 0 or more, and is {found}")
    return (weights > 0).to_numpy()
