"""A table as a blend sees it. It extends `Encoding` with dates, gaps, long tails and columns of many categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..tabular.columns import Columns
from ..tabular.dates import DATE_PARTS, date_format, date_parts, in_utc
from ..tabular.encoding import MOST_CATEGORIES, Encoding, Named, category_names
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
        numbers = _numbers(Columns.of(sample), dates, texts)
        gaps = np.isnan(numbers)
        centres, widths = _tails(numbers)
        gappy = np.flatnonzero(gaps.mean(axis=0) > 0.005)
        extended = pd.DataFrame(_extended(numbers, gappy, centres, widths))
        encoding = Encoding.of(pd.concat([extended, sample.iloc[:, texts].reset_index(drop=True)], axis=1))
        return cls(dates, texts, gappy, centres, widths, codes, encoding)

    def __call__(self, table: pd.DataFrame | Columns) -> np.ndarray:
        table = Columns.of(table)
        size = max(500, _CELLS_AT_ONCE // len(table.arrays))
        return np.concatenate([self._encoded(table.rows(at, size)) for at in range(0, len(table.index), size)])

    @property
    def code_counts(self) -> list[int]:
        return [len(names) for names in self.codes.values()]

    def sources(self) -> list[int]:
        """For each column that it gives, the position of the column that it is made from."""
        encoded = self.encoding.sources()
        width = max(encoded) + 1 - len(self.gappy) - (DATE_PARTS - 1) * len(self.dates)
        numbers = [position for position in range(width) if position not in self.texts and position not in self.dates]
        numbers += [position for position in self.dates for _ in range(DATE_PARTS)]
        before_encoding = [*numbers, *(numbers[at] for at in self.gappy), *self.texts]
        return [*(before_encoding[at] for at in encoded), *self.codes]

    def _encoded(self, table: Columns) -> np.ndarray:
        numbers = _extended(_numbers(table, self.dates, self.texts), self.gappy, self.centres, self.widths)
        categories = {position: Named.of(table, position) for position in self.texts}
        parts = [self.encoding.encoded(numbers, list(categories.values()))]
        parts += [categories[position].looked_up(codes, -1) for position, codes in self._codes_by_name.items()]
        return np.column_stack(parts).astype(np.float32)

    @cached_property
    def _codes_by_name(self) -> dict[int, dict[str, int]]:
        return {position: {name: code for code, name in enumerate(names)} for position, names in self.codes.items()}


def _numbers(table: Columns, dates: dict[int, str], texts: list[int]) -> np.ndarray:
    others = {*dates, *texts}
    numeric = [position for position in range(len(table.arrays)) if position not in others]
    parts = [date_parts(in_utc(table.series(position), form)) for position, form in dates.items()]
    numbers = np.column_stack([table.floats(numeric), *parts])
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


def _extended(numbers: np.ndarray, gappy: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    long = np.flatnonzero(widths)
    values = np.column_stack([numbers, np.isnan(numbers[:, gappy])])
    values[:, long] = np.arcsinh((numbers[:, long] - centres[long]) / widths[long])
    return values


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
        weights: np.ndarray | None = None,
    ) -> tuple["TargetEncoding", np.ndarray]:
        """Also gives the training rows encoded, each by other groups alone. `sizes` counts each column's codes."""
        if not sizes:
            return cls([]), inputs
        if targets.dtype.kind != "f":
            common = np.argsort(-np.bincount(targets), kind="stable")[:_MOST_CLASSES_ENCODED]
            targets = targets[:, None] == common[: 1 if len(common) == 2 else None]
        targets = targets.reshape(len(targets), -1).astype(float)
        targets = (targets - np.average(targets, axis=0, weights=weights)) / (targets.std(axis=0) + 1e-12)
        counts = np.ones(len(targets)) if weights is None else weights
        codes = inputs[:, -len(sizes) :].astype(int)

        def fitted(rows: np.ndarray | slice) -> "TargetEncoding":
            columns = zip(codes[rows].T, sizes, strict=True)
            return cls([_effects(each, targets[rows], counts[rows], size) for each, size in columns])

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


def _effects(codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    known = codes >= 0
    sums = np.column_stack([np.bincount(codes[known], (each * weights)[known], size + 1) for each in targets.T])
    return (2 * sums / (np.bincount(codes[known], weights[known], size + 1)[:, None] + _SMOOTHING)).astype(np.float32)
