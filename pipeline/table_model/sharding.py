"""One pass over a table deals its rows into shards, a sample to search on, and rows to score on."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..tabular.table import Table
from .record import LABEL, shard_path

SEARCHED_ROWS = 3000  # Of a table that is larger than a shard.
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 10_000
MIN_ROWS, MAX_SHARDS = 10, 500


class Dealt(NamedTuple):
    searched: pd.DataFrame  # Both with LABEL.
    held_out: pd.DataFrame
    classes: list[str]
    shards: int
    rows: int


def deal(table: Table, root: Path, shard_rows: int, rng: np.random.Generator) -> Dealt:
    """Each part holds the classes in proportion. A single shard has the held-out rows too; several do not."""
    classes = sorted(table.classes.values(), key=str.casefold)
    sizes, whole = np.array([table.sizes[name] for name in classes]), table.rows <= shard_rows
    held = np.minimum(np.round(sizes * min(HELD_OUT_SHARE, MOST_HELD_OUT / table.rows)).astype(int), sizes - 1)
    searched = sizes if whole else np.ceil(sizes * SEARCHED_ROWS / table.rows).astype(int)
    rows = table.rows if whole else int(table.rows - held.sum())
    if table.rows < max(MIN_ROWS, 3 * len(classes)):
        raise InputError(
            f"{table.path}: {table.rows} rows are too few for the {len(classes)} classes under {table.target}"
        )
    if (shards := 1 if whole else max(2, math.ceil(rows / shard_rows))) > MAX_SHARDS:
        raise InputError(
            f"{table.path} would make {shards:,} shards, and the limit is {MAX_SHARDS}; raise --shard-rows"
        )

    # A random place for every row among those of its class. These four bytes a row are all that grows with the table.
    places = [rng.permutation(np.arange(size, dtype=np.int32)) for size in sizes]
    offsets, samples = np.cumsum(sizes - held), (list[pd.DataFrame](), list[pd.DataFrame]())
    types = {name: pa.float64() if kind == "number" else pa.string() for name, kind in table.columns.items()}
    schema = pa.schema(types | {LABEL: pa.int64()})
    with ExitStack() as stack, progress_bar("dealing the rows", table.rows) as advance:
        writers = [stack.enter_context(_writer(shard_path(root, shard), schema)) for shard in range(shards)]
        for inputs, names in table.batches():
            labels, place = pd.Index(classes).get_indexer(names), np.zeros(len(names), int)
            for label, size in enumerate(np.bincount(labels)):
                place[labels == label], places[label] = places[label][:size] - held[label], places[label][size:]
            batch = inputs.assign(**{LABEL: labels})
            samples[0].append(batch[(place >= 0) & (place < searched[labels])])
            samples[1].append(batch[place < 0])
            kept = (place >= 0) | whole
            for shard, part in batch[kept].groupby(((offsets[labels] - place) % shards)[kept]):
                writers[shard].write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
            advance(len(batch))
    dealt = Dealt(pd.concat(samples[0]), pd.concat(samples[1]), classes, shards, rows)
    if not whole:
        with _writer(shard_path(root, None), schema) as writer:
            writer.write_table(pa.Table.from_pandas(dealt.held_out, schema, preserve_index=False))
    return dealt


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
