"""One pass over a table splits its rows into shards, a sample to search on, and rows to score on."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common import atomic, checksums
from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..tabular.quantity import Quantity
from ..tabular.schema import NumberColumn
from ..tabular.table import LabelledTable
from ..tabular.value_survey import ValueSurvey
from .record import LABEL, Model, shard_path
from .weights import rows_that_count

SEARCHED_ROWS = 20_000  # Of a table that is larger than a shard.
HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 10_000
MIN_ROWS = 10
MAX_SHARDS = 500

# Given a batch and the number of rows before it, says which of its rows are held out.
HoldOut = Callable[[pd.DataFrame, int], np.ndarray]


@dataclass(frozen=True)
class Sharded:
    searched: pd.DataFrame  # Both with LABEL, and in the order of the table.
    held_out: pd.DataFrame
    classes: list[str]
    shards: int
    rows: int  # In all shards together.

    def without(self, column: str | None) -> "Sharded":
        dropped = [column] if column else []
        return replace(self, searched=self.searched.drop(columns=dropped), held_out=self.held_out.drop(columns=dropped))


def held_out_share(table: LabelledTable[Any]) -> float:
    return min(HELD_OUT_SHARE, MOST_HELD_OUT / table.rows)


def last_rows(table: LabelledTable[Any]) -> HoldOut:
    first = table.rows - round(held_out_share(table) * table.rows)
    return lambda batch, before: np.arange(before, before + len(batch)) >= first


def whole_groups(table: LabelledTable[Any], column: str, rng: np.random.Generator) -> HoldOut:
    """It reads the table once more, to find the groups."""
    sizes = Counter[str]()
    for inputs, _ in table.batches():
        if inputs[column].isna().any():
            raise InputError(f"{table.path}, line {inputs[column].isna().idxmax()}: {column} should name a group")
        sizes.update(inputs[column].value_counts(sort=False).to_dict())
    if len(sizes) < 3:
        raise InputError(f"{table.path}: {column} names {len(sizes)} of the three groups that are needed")
    shuffled = pd.Series(sizes).iloc[rng.permutation(len(sizes))]
    wanted = np.abs(shuffled.cumsum().to_numpy()[:-2] - held_out_share(table) * table.rows).argmin() + 1
    return lambda batch, _: batch[column].isin(shuffled.index[:wanted]).to_numpy()


def write_shards(
    table: LabelledTable[Any],
    root: Path,
    shard_rows: int,
    rng: np.random.Generator,
    hold_out: HoldOut | None,
    survey: ValueSurvey,
    weight: str | None,
) -> Sharded:
    """Each part holds the classes in proportion. A single shard has the held-out rows too; several do not."""
    classes, sizes = _strata(table)
    held_out_sizes = np.minimum(np.round(sizes * held_out_share(table)).astype(int), sizes - 1)
    single = table.rows <= shard_rows
    searched_sizes = sizes if single else np.ceil(sizes * min(SEARCHED_ROWS, shard_rows) / table.rows).astype(int)
    shards = 1 if single else max(2, math.ceil((table.rows - held_out_sizes.sum()) / shard_rows))
    if shards > MAX_SHARDS:
        raise InputError(
            f"{table.path} would make {shards:,} shards, and the limit is {MAX_SHARDS}; raise --shard-rows"
        )
    # Each class takes up the round of the shards where the one before left it, so that they come out equally large.
    offsets = np.cumsum(sizes - held_out_sizes)
    schema = _arrow_schema(table)
    searched, held_out = [], []
    read, filled = 0, np.zeros(shards, int)
    with ExitStack() as stack, progress_bar("splitting the rows into shards", table.rows) as advance:
        writers = [stack.enter_context(_writer(shard_path(root, shard), schema)) for shard in range(shards)]
        for batch, strata, ranks in _with_random_ranks(table, classes, sizes, rng):
            survey.add(*inputs_and_labels(batch))
            places = ranks if hold_out else ranks - held_out_sizes[strata]
            is_held = hold_out(batch, read) if hold_out else places < 0
            counts = rows_that_count(table.path, batch[weight]) if weight else np.ones(len(batch), bool)
            searched.append(batch[counts & ~is_held & (places < searched_sizes[strata])])
            held_out.append(batch[counts & is_held])
            kept = counts & (~is_held | single)
            shard_of_row = (offsets[strata] - places) % shards
            converted = pa.Table.from_pandas(batch, schema, preserve_index=False)
            for shard in np.unique(shard_of_row[kept]):
                writers[shard].write_table(converted.filter(kept & (shard_of_row == shard)))
            read += len(batch)
            filled += np.bincount(shard_of_row[kept], minlength=shards)
            advance(len(batch))
    sharded = Sharded(pd.concat(searched), pd.concat(held_out), classes, shards, int(filled.sum()))
    if weight and min(len(sharded.searched) - 1, len(sharded.held_out), filled.min()) < 1:
        raise InputError(f"{table.path}: too few rows have a weight above 0 under {weight}")
    if not single:
        with _writer(shard_path(root, None), schema) as writer:
            writer.write_table(pa.Table.from_pandas(sharded.held_out, schema, preserve_index=False))
    return sharded


def _strata(table: LabelledTable[Any]) -> tuple[list[str], np.ndarray]:
    """The classes, and their sizes. In regression, all rows are one stratum."""
    if isinstance(table.target, Quantity):
        if table.rows < MIN_ROWS:
            raise InputError(f"{table.path}: {table.rows} rows are too few to predict {table.target.name}")
        return [], np.array([table.rows])
    classes = sorted(table.target.sizes, key=lambda name: (name.casefold(), name))
    if table.rows < max(MIN_ROWS, 3 * len(classes)):
        raise InputError(
            f"{table.path}: {table.rows} rows are too few for the {len(classes)} classes under {table.target.name}"
        )
    return classes, np.array([table.target.sizes[name] for name in classes])


def _with_random_ranks(
    table: LabelledTable[Any], classes: list[str], sizes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[pd.DataFrame, np.ndarray, np.ndarray]]:
    """Each batch with LABEL, each row's stratum, and its rank in a random order of that stratum."""
    # These four bytes a row are all that grows with a table of classes.
    unused = [rng.permutation(np.arange(size, dtype=np.int32)) for size in sizes]
    for inputs, targets in table.batches():
        strata = pd.Index(classes).get_indexer(targets) if classes else np.zeros(len(targets), int)
        ranks = np.zeros(len(strata), int)
        for stratum, size in enumerate(np.bincount(strata)):
            ranks[strata == stratum] = unused[stratum][:size]
            unused[stratum] = unused[stratum][size:]
        yield inputs.assign(**{LABEL: strata if classes else targets}), strata, ranks


def _arrow_schema(table: LabelledTable[Any]) -> pa.Schema:
    types = {
        name: pa.float64() if isinstance(column, NumberColumn) else pa.string()
        for name, column in table.columns.items()
    }
    return pa.schema(types | {LABEL: pa.float64() if isinstance(table.target, Quantity) else pa.int64()})


@contextmanager
def _writer(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    texts = [field.name for field in schema if field.type == pa.string()]
    options = {"compression": "zstd", "use_dictionary": texts, "write_statistics": False, "write_page_checksum": True}
    with atomic.writing(path) as file, pq.ParquetWriter(file, schema, **options) as writer:
        yield writer


def read_rows(root: Path, model: Model, shard: int | None) -> tuple[pd.DataFrame, np.ndarray]:
    path = shard_path(root, shard)
    if model.files:
        checksums.verify(path, model.files[path.relative_to(root).as_posix()])
    try:
        rows = pq.read_table(path, page_checksum_verification=True, use_threads=False).to_pandas()
    except (OSError, ValueError, pa.ArrowException) as error:
        raise checksums.DamagedModel(path, error) from None
    return inputs_and_labels(rows)


def inputs_and_labels(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    return rows.drop(columns=LABEL), rows[LABEL].to_numpy()
