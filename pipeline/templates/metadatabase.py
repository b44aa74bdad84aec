"""What earlier searches found, to start new ones from: a folder with one Parquet file for each table searched."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import kurtosis, skew

from ..common import atomic
from ..common.errors import InputError
from ..engine.meta_features import imbalance
from .grammar import Role
from .outcome import Outcome
from .portfolio import Experience, learned
from .search import Search
from .text import parse
from .tree import Template, is_blend

FORMAT = 2  # Format 1 is for classification alone, and has no predictions.
SEEDS = 8
_SKETCH = 512  # Rows whose hashes a record keeps: the lowest, so that any two samples of a table keep the same ones.
_SAME_DATA = 0.05  # The share of those which must turn up again.


def search_with_memory(search: Search, table: pd.DataFrame, folder: str | Path | None, same_data: bool) -> Outcome:
    """Seeded from the folder and recorded in it, if there is one. `table` is the search's rows before encoding."""
    if folder is None:
        return search.run()
    examples = search.examples
    facts = statistics(table, examples.inputs, examples.targets)
    memory = Metadatabase(Path(folder).expanduser(), examples.role, row_hashes(table), facts)
    in_turn = chain.from_iterable(zip_longest(memory.seeds(same_data), search.portfolio()))
    outcome = search.run([each for each in dict.fromkeys(in_turn) if each])
    try:
        memory.add(search.experience(), examples.targets, replace=outcome.generations > 0)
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


def nearness(own: Mapping[str, float], others: Sequence[Mapping[str, float]]) -> np.ndarray:
    """Of each of the other tables, by their statistics: about the inverse of the squared distance."""
    facts = pd.DataFrame([own, *others])
    scaled = facts / facts.std(ddof=0).where(lambda spread: spread > 1e-9)
    return 1 / (((scaled.iloc[1:] - scaled.iloc[0]) ** 2).mean(axis=1).fillna(0).to_numpy() + 0.01)


@dataclass(frozen=True)
class Metadatabase:
    folder: Path
    role: Role
    hashes: np.ndarray  # Of the rows being searched.
    statistics: Mapping[str, float]

    def seeds(self, same_data: bool) -> list[Template]:
        """A portfolio that is learned from the records, in which similar tables count for more.

        Records without predictions fill what is left with their best templates.
        """
        records = [each for each in self._records() if each.role.iloc[0] == self.role]
        records = [each for each in records if same_data or not self._holds_these_rows(each)]
        if not records:
            return []
        near = nearness(self.statistics, [_statistics_in(record) for record in records])
        has_predictions = np.array(["essence" in record for record in records])
        experiences = [self._experience_in(record) for record in compress(records, has_predictions)]
        texts = learned(experiences, SEEDS, near[has_predictions]) if experiences else []
        odds = [
            (near[at] / (0.02 + rank), text)
            for at in np.flatnonzero(~has_predictions)
            for text, rank in zip(records[at].template, records[at]["rank"], strict=True)
        ]
        texts += [text for _, text in sorted(odds, reverse=True)]
        templates = (parse(text, self.role) for text in dict.fromkeys(texts))
        return [each for each in templates if not is_blend(each)][:SEEDS]

    def add(self, experience: Experience, targets: np.ndarray, replace: bool = True) -> None:
        """The same rows with the same targets have one record."""
        name = hashlib.sha256(self.hashes.tobytes() + np.sort(targets).tobytes()).hexdigest()[:16]
        path = self.folder / f"{name}.parquet"
        if path.exists() and not replace:
            return
        record = pd.DataFrame({"format": FORMAT, "role": self.role, "template": list(experience.essences)})
        record["seconds"] = record.template.map(experience.seconds)
        record["essence"] = [each.astype("<f4").tobytes() for each in experience.essences.values()]
        record["sketch"] = self.hashes[:_SKETCH].astype("<u8").tobytes()
        record = record.assign(**{f"meta_{name}": value for name, value in self.statistics.items()})
        with atomic.writing(path) as file:
            record.to_parquet(file, compression="zstd")

    def _experience_in(self, record: pd.DataFrame) -> Experience:
        rows = record.set_index("template")
        essences = {str(text): np.frombuffer(each, "<f4") for text, each in rows.essence.items()}
        return Experience(self.role, rows.seconds.to_dict(), essences)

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
            found.append(record if "role" in record else record.assign(role="classifier"))
        return found


def _statistics_in(record: pd.DataFrame) -> dict[str, float]:
    return {str(name).removeprefix("meta_"): value for name, value in record.filter(like="meta_").iloc[0].items()}
