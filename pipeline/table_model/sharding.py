"""One pass over a table splits its rows into shards, a sample to search on, and rows to score on."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..tabular.schema import NumberColumn
from ..tabular.table import LabelledTable
from .record import LABEL, shard_path

SEARCHED_ROWS = 3000  # Of a table that is larger than a shard.
HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 10_000
MIN_ROWS = 10
MAX_SHARDS = 500


@dataclass(frozen=True)
class Sharded:
    searched: pd.DataFrame  # Both with LABEL.
    held_out: pd.DataFrame
    classes: list[str]
    shards: int
    rows: int  # In all shards together.


def write_shards(table: LabelledTable, root: Path, shard_rows: int, rng: np.random.Generator) -> Sharded:
    """Each part holds the classes in proportion. A single shard has the held-out rows too; several do not."""
    classes = sorted(table.target.sizes, key=lambda name: (name.casefold(), name))
    if table.rows < max(MIN_ROWS, 3 * len(classes)):
        raise InputError(
            f"{table.path}: {table.rows} rows are too few for the {len(classes)} classes under {table.target.name}"
        )
    sizes = np.array([table.target.sizes[name] for name in classes])
    held_out_share = min(HELD_OUT_SHARE, MOST_HELD_OUT / table.rows)
    held_out_sizes = np.minimum(np.round(sizes * held_out_share).astype(int), sizes - 1)
    single = table.rows <= shard_rows
    if single:
        searched_sizes, rows, shards = sizes, table.rows, 1
    else:
        searched_sizes = np.ceil(sizes * SEARCHED_ROWS / table.rows).astype(int)
        rows = int(table.rows - held_out_sizes.sum())
        shards = max(2, math.ceil(rows / shard_rows))
    if shards > MAX_SHARDS:
        raise InputError(
            f"{table.path} would make {shards:,} shards, and the limit is {MAX_SHARDS}; raise --shard-rows"
        )

    # Each class takes up the round of the shards where the one before left it, so that they come out equally large.
    offsets = np.cumsum(sizes - held_out_sizes)
    schema = _arrow_schema(table)
    searched, held_out = [], []
    with ExitStack() as stack, progress_bar("splitting the rows into shards", table.rows) as advance:
        writers = [stack.enter_context(_writer(shard_path(root, shard), schema)) for shard in range(shards)]
        for batch, ranks in _with_random_ranks(table, classes, rng):
            labels = batch[LABEL].to_numpy()
            places = ranks - held_out_sizes[labels]  # Negative for a row that is held out.
            searched.append(batch[(places >= 0) & (places < searched_sizes[labels])])
            held_out.append(batch[places < 0])
            kept = (places >= 0) | single
            shard_of_row = (offsets[labels] - places) % shards
            for shard, part in batch[kept].groupby(shard_of_row[kept]):
                writers[shard].write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
            advance(len(batch))
    sharded = Sharded(pd.concat(searched), pd.concat(held_out), classes, shards, rows)
    if not single:
        with _writer(shard_path(root, None), schema) as writer:
            writer.write_table(pa.Table.from_pandas(sharded.held_out, schema, preserve_index=False))
    return sharded


def _with_random_ranks(
    table: LabelledTable, classes: list[str], rng: np.random.Generator
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each batch with LABEL, and each row's rank in a random order of its class."""
    # These four bytes a row are all that grows with the table.
    unused = [rng.permutation(np.arange(table.target.sizes[name], dtype=np.int32)) for name in classes]
    for inputs, names in table.batches():
        labels = pd.Index(classes).get_indexer(names)
        ranks = np.zeros(len(labels), int)
        for label, size in enumerate(np.bincount(labels)):
            ranks[labels == label] = unused[label][:size]
            unused[label] = unused[label][size:]
        yield inputs.assign(**{LABEL: labels}), ranks


def _arrow_schema(table: LabelledTable) -> pa.Schema:
    types = {
        name: pa.float64() if isinstance(column, NumberColumn) else pa.string()
        for name, column in table.columns.items()
    }
    return pa.schema(types | {LABEL: pa.int64()})


@contextmanager
def _writer(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    with (
        atomic.writing(path) as file,
        pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False, write_page_checksum=True) as writer,
    ):
        yield writer


def read_rows(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    try:
        rows = pq.read_table(path, page_checksum_verification=True, use_threads=False).to_pandas()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is missing or damaged ({error})") from None
    return inputs_and_labels(rows)


def inputs_and_labels(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    return rows.drop(columns=LABEL), rows[LABEL].to_numpy()
