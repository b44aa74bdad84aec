"""A table as a blend sees it. It extends `Encoding` with dates, gaps, long tails and columns of many categories."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..tabular.dates import date_format, date_parts
from ..tabular.encoding import MOST_CATEGORIES, Encoding, category_names
from .groups import random_folds

_CELLS_AT_ONCE = 1_000_000
_MOST_CODES = 100_000
_LONG_TAILED = 8  # Kurtosis.
_SMOOTHING = 4  # Rows' worth of the overall mean in each category's mean.
_INNER_FOLDS = 5
_MOST_CLASSES_ENCODED = 12


@dataclass(frozen=True)
class Features:
    """No label enters it. Its last columns hold the codes of categories, for `TargetEncoding`."""

    dates: dict[int, str]  # The format, by position. Only older models have any, since they lack a `Preparation`.
    texts: list[int]
    gappy: np.ndarray  # Among the numbers, those that get an indicator for a missing value.
    centres: np.ndarray
    widths: np.ndarray  # Beyond which a long tail is squashed. It is 0 for the other numbers.
    codes: dict[int, list[str]]
    encoding: Encoding

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Features":
        others = [position for position, dtype in enumerate(table.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
        dates = {position: form for position in others if (form := date_format(table.iloc[:, position]).form)}
        texts = [position for position in others if position not in dates]
        codes = {}
        for position in texts:
            counts = table.iloc[:, position].value_counts(sort=False).sort_values(ascending=False, kind="stable")
            if len(counts) > MOST_CATEGORIES and counts.iloc[0] > 1:
                codes[position] = category_names(counts.index.to_series()[:_MOST_CODES]).unique().tolist()
        rows = np.random.default_rng(0).permutation(len(table))[: max(500, _CELLS_AT_ONCE // table.shape[1])]
        sample = table.iloc[np.sort(rows)]
        numbers = _numbers(sample, dates, texts)
        gaps = np.isnan(numbers)
        centres, widths = _tails(numbers)
        gappy = np.flatnonzero(gaps.mean(axis=0) > 0.005)
        encoding = Encoding.of(_prepared(sample, numbers, texts, gappy, centres, widths))
        return cls(dates, texts, gappy, centres, widths, codes, encoding)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        size = max(500, _CELLS_AT_ONCE // table.shape[1])
        return np.concatenate([self._encoded(table.iloc[at : at + size]) for at in range(0, len(table), size)])

    def _encoded(self, table: pd.DataFrame) -> np.ndarray:
        numbers = _numbers(table, self.dates, self.texts)
        parts = [self.encoding(_prepared(table, numbers, self.texts, self.gappy, self.centres, self.widths))]
        parts += [pd.Index(names).get_indexer(category_names(table.iloc[:, at])) for at, names in self.codes.items()]
        return np.column_stack(parts).astype(np.float32)


def _numbers(table: pd.DataFrame, dates: dict[int, str], texts: list[int]) -> np.ndarray:
    numeric = np.setdiff1d(np.arange(table.shape[1]), [*dates, *texts])
    parts = [date_parts(table.iloc[:, position], form) for position, form in dates.items()]
    numbers = np.column_stack([table.iloc[:, numeric].to_numpy(float, na_value=np.nan), *parts])
    if np.isinf(numbers).any():
        raise ValueError("the table holds inf; leave such a value out, as NaN")
    return numbers


def _tails(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centres = pd.DataFrame(numbers).median().fillna(0).to_numpy()
    distances = np.nan_to_num(np.abs(numbers - centres))
    widths = distances.mean(axis=0)
    squares = np.square(distances / np.where(widths, widths, 1))
    is_long = np.square(squares).mean(axis=0) > _LONG_TAILED * squares.mean(axis=0) ** 2
    return centres, np.where(is_long, widths, 0)


def _prepared(
    table: pd.DataFrame,
    numbers: np.ndarray,
    texts: list[int],
    gappy: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray,
) -> pd.DataFrame:
    long = np.flatnonzero(widths)
    values = np.column_stack([numbers, np.isnan(numbers[:, gappy])])
    values[:, long] = np.arcsinh((numbers[:, long] - centres[long]) / widths[long])
    return pd.concat([pd.DataFrame(values), table.iloc[:, texts].reset_index(drop=True)], axis=1)


@dataclass(frozen=True)
class TargetEncoding:
    """Replaces each category's code by how far its rows' targets lie from the mean, in standard deviations."""

    effects: list[np.ndarray]  # For each coded column: code by target. The last row is for an unknown category.

    @classmethod
    def cross_fitted(
        cls,
        inputs: np.ndarray,
        targets: np.ndarray,
        groups: np.ndarray | None,
        sizes: list[int],
        rng: np.random.Generator,
    ) -> tuple["TargetEncoding", np.ndarray]:
        """Also gives the training rows encoded, each by other groups alone. `sizes` counts each column's codes."""
        if not sizes:
            return cls([]), inputs
        if targets.dtype.kind != "f":
            common = np.argsort(-np.bincount(targets), kind="stable")[:_MOST_CLASSES_ENCODED]
            targets = targets[:, None] == common[: 1 if len(common) == 2 else None]
        targets = targets.reshape(len(targets), -1).astype(float)
        targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-12)
        codes = inputs[:, -len(sizes) :].astype(int)

        def fitted(rows: np.ndarray | slice) -> "TargetEncoding":
            return cls([_effects(each, targets[rows], size) for each, size in zip(codes[rows].T, sizes, strict=True)])

        fold_of = random_folds(len(inputs), groups, _INNER_FOLDS, rng)
        encoded = np.zeros((len(inputs), inputs.shape[1] + len(sizes) * (targets.shape[1] - 1)), np.float32)
        for fold in range(_INNER_FOLDS):
            encoded[fold_of == fold] = fitted(fold_of != fold)(inputs[fold_of == fold])
        return fitted(slice(None)), encoded

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        if not self.effects:
            return inputs
        plain, codes = np.split(inputs, [-len(self.effects)], axis=1)
        return np.hstack([plain, *(each[code] for each, code in zip(self.effects, codes.T.astype(int), strict=True))])


def _effects(codes: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
    known = codes >= 0
    sums = np.column_stack([np.bincount(codes[known], each[known], size + 1) for each in targets.T])
    return (2 * sums / (np.bincount(codes[known], minlength=size + 1)[:, None] + _SMOOTHING)).astype(np.float32)
