"""What earlier searches found, to start new ones from: a folder with one Parquet file for each table searched."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import kurtosis, skew

from ..common import atomic
from ..common.errors import InputError
from ..engine.meta_features import imbalance
from .search import Outcome, Search
from .text import parse
from .tree import Template

FORMAT = 1
SEEDS = 8
_SKETCH = 512  # Rows whose hashes a record keeps: the lowest, so that any two samples of a table keep the same ones.
_SAME_DATA = 0.05  # The share of those which must turn up again.


def search_with_memory(search: Search, table: pd.DataFrame, folder: str | Path | None, same_data: bool) -> Outcome:
    """Seeded from the folder and recorded in it, if there is one. `table` is the search's rows before encoding."""
    if folder is None:
        return search.run()
    examples = search.examples
    memory = Metadatabase(
        Path(folder).expanduser(), row_hashes(table), statistics(table, examples.inputs, examples.targets)
    )
    outcome = search.run(lambda landmarks: memory.seeds(landmarks, search.rng, same_data))
    try:
        memory.add(outcome.landmarks, outcome.ranks)
    except OSError as error:  # A shared one may be read-only, and the model is worth more.
        warnings.warn(f"the metadatabase could not be added to: {error}", stacklevel=2)
    return outcome


def row_hashes(table: pd.DataFrame) -> np.ndarray:
    """Sorted and distinct. They ignore the order and names of the columns, and the target."""
    numbers = table.select_dtypes(["number", "bool"])
    values = np.ascontiguousarray(numbers.to_numpy(np.float32, na_value=0).T)
    text = table.select_dtypes(exclude=["number", "bool"]).astype(str).fillna("").to_numpy(object).T
    return np.unique(sum(pd.util.hash_array(column) for column in (*values, *text)))


def statistics(table: pd.DataFrame, inputs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Each of about unit scale."""
    sample = inputs[:: 1 + len(inputs) // 5000, :200]
    varying = sample[:, sample.std(axis=0) > 1e-6]
    found = {
        "log_rows": np.log10(len(inputs)),
        "log_columns": np.log10(inputs.shape[1]),
        "missing": table.isna().to_numpy().mean(),
        "text": 1 - table.select_dtypes(["number", "bool"]).shape[1] / table.shape[1],
    }
    if labels.dtype.kind != "f":
        found |= {"log_classes": np.log10(labels.max() + 1), "imbalance": imbalance(labels)}
    if varying.shape[1] > 1:
        found |= {
            "log_skewness": np.log1p(np.abs(skew(varying)).mean()),
            "log_kurtosis": np.log(kurtosis(varying, fisher=False).mean()),
            "correlation": np.abs(np.corrcoef(varying.T))[np.triu_indices(varying.shape[1], 1)].mean(),
        }
    return {name: float(value) for name, value in found.items()}


@dataclass(frozen=True)
class Metadatabase:
    folder: Path
    hashes: np.ndarray  # Of the rows being searched.
    statistics: Mapping[str, float]

    def seeds(self, landmarks: Mapping[str, float], rng: np.random.Generator, same_data: bool) -> list[Template]:
        """Drawn in proportion to a template's robust rank, over the squared distance of the tables that it won on."""
        records = [record for record in self._records() if same_data or not self._holds_these_rows(record)]
        if not records:
            return []
        features = pd.DataFrame(
            [self._features(landmarks), *(record.filter(like="meta_").iloc[0].to_dict() for record in records)]
        )
        scaled = features / features.std(ddof=0).where(lambda spread: spread > 1e-9)
        nearness = 1 / (((scaled.iloc[1:] - scaled.iloc[0]) ** 2).mean(axis=1).fillna(0) + 0.01)
        entries = defaultdict(list)
        for record, near in zip(records, nearness, strict=True):
            for text, rank in zip(record.template, record["rank"], strict=True):
                entries[text].append((rank, near))
        texts = list(entries)
        odds = np.zeros(len(entries))
        for index, found in enumerate(entries.values()):
            ranks, near = np.array(found).T
            odds[index] = near.max() / (0.02 + np.average(ranks, weights=near))
        return [parse(texts[at]) for at in rng.choice(len(texts), min(SEEDS, len(texts)), False, odds / odds.sum())]

    def add(self, landmarks: Mapping[str, float], ranks: Mapping[str, float]) -> None:
        """A record of the very same rows is replaced."""
        if ranks:
            record = pd.DataFrame({"format": FORMAT, "template": list(ranks), "rank": list(ranks.values())})
            record = record.assign(**self._features(landmarks), sketch=self.hashes[:_SKETCH].astype("<u8").tobytes())
            with atomic.writing(
                self.folder / f"{hashlib.sha256(self.hashes.tobytes()).hexdigest()[:16]}.parquet"
            ) as file:
                record.to_parquet(file, compression="zstd")

    def _features(self, landmarks: Mapping[str, float]) -> dict[str, float]:
        """A landmark is an early candidate's accuracy, less the best one's: which kind of model suits the table."""
        best = max(landmarks.values(), default=np.nan)
        found = {**self.statistics, "best": best, **{form: value - best for form, value in landmarks.items()}}
        return {f"meta_{name}": value for name, value in found.items()}

    def _holds_these_rows(self, record: pd.DataFrame) -> bool:
        sketch = np.frombuffer(record.sketch.iloc[0], "<u8")
        comparable = np.searchsorted(self.hashes, sketch[-1], "right") if len(sketch) == _SKETCH else len(self.hashes)
        return np.isin(sketch, self.hashes).sum() > _SAME_DATA * min(len(sketch), comparable)

    def _records(self) -> list[pd.DataFrame]:
        found = []
        for path in sorted(self.folder.glob("[!.]*.parquet")):
            try:
                record = pd.read_parquet(path)
                if record["format"].iloc[0] > FORMAT:
                    raise InputError(f"{path} was written by a newer onmar")
            except (OSError, KeyError, IndexError, pa.ArrowException) as error:
                raise InputError(f"{path} is not a whole record of a metadatabase ({error}); remove it") from None
            found.append(record)
        return found
