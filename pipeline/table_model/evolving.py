"""From a table to a model's folder: everything but the training of its members."""

import hashlib
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import MESSAGES, print_warnings
from ..config.settings import DEFAULT_ENCODING
from ..engine.application import Score
from ..engine.randomness import seed_from, stream
from ..tabular.encoding import Encoding
from ..tabular.formats import check_is_file
from ..tabular.schema import TextColumn, details_of, kinds_of
from ..tabular.table import LabelledTable, table_to_learn
from ..templates.cost_model import Size, seconds
from ..templates.metadatabase import search_with_memory
from ..templates.search import CUT_SHORT, Budget, Search
from ..templates.text import parse
from .cautions import cautions
from .members import Member
from .record import Model, read_model, write_model
from .sharding import inputs_and_labels, write_shards


@dataclass(frozen=True)
class Request:
    target: str
    time_limit: float
    generations: int | None
    template: str | None  # If given, there is no search.
    ignore: list[str]
    text: list[str]
    seed: int
    shard_rows: int
    metadatabase: str | None
    encoding: str = DEFAULT_ENCODING


def evolve_model(path: Path, request: Request, root: Path, start: float) -> Model:
    """A folder that holds the answer to the same request is kept, so that the command goes on where it stopped."""
    if request.template:
        parse(request.template)
    check_is_file(path)
    with path.open("rb") as file:
        asked = asdict(request) | {"table": hashlib.file_digest(file, "sha256").hexdigest()}
    is_new = not (root.is_dir() and any(root.iterdir()))
    if is_new:
        with atomic.writing_folder(root) as draft:
            _write(path, request, asked, draft, start)
    if not (root / "model.json").exists():
        raise InputError(f"{root} holds other files; choose a new or empty --out folder")
    model = read_model(root)
    stored = {"encoding": DEFAULT_ENCODING} | model.request  # Format 1 has no encoding.
    changed = [key.replace("_", "-") for key, value in asked.items() if stored.get(key) != value]
    if changed:
        raise InputError(f"{root} holds a model fitted with another {', '.join(changed)}; choose another --out folder")
    if not is_new:
        print_warnings(model.warnings if model.column_details else _warnings_for_format_1(path, request, model))
    return model


def _read(path: Path, request: Request) -> LabelledTable:
    return table_to_learn(path, request.target, request.ignore, request.text, request.encoding)


def _warnings_for_format_1(path: Path, request: Request, model: Model) -> list[str]:
    """onmar 0.1 misread some tables. Its model is still finished work, and is kept."""
    advice = "To fit a model to the table as it is read now, choose another --out folder."
    try:
        table = _read(path, request)
    except InputError as error:
        return [f"this model was fitted by an earlier onmar, to a table that is now refused: {error}"]
    text_columns = [
        column for column in (*table.columns.values(), table.target.column) if isinstance(column, TextColumn)
    ]
    more_names = any(column.keep_case or column.verbatim for column in text_columns)
    if more_names or kinds_of(table.columns) != model.columns or len(table.target.sizes) != len(model.classes):
        return [f"this model was fitted by an earlier onmar, which read {path} differently. {advice}"]
    return table.warnings


def _write(path: Path, request: Request, asked: dict[str, object], root: Path, start: float) -> None:
    table = _read(path, request)
    print_warnings(table.warnings)
    if table.target.unlabelled:
        MESSAGES.print(f"leaving out {table.target.unlabelled_in_words()}")
    rng = stream(request.seed, "templates")
    sharded = write_shards(table, root, request.shard_rows, rng)
    seed = seed_from(rng)
    doubts = cautions(sharded, table.target)
    print_warnings(doubts)

    searched, labels = inputs_and_labels(sharded.searched)
    inputs = Encoding.of(searched)(searched)
    if request.template:
        template, generations = parse(request.template), 0
    else:
        search = _search(request, inputs, labels, sharded.shards, rng, start)
        outcome = search_with_memory(search, searched, request.metadatabase, same_data=False)
        template, generations = outcome.template, outcome.generations
        if outcome.cut_short:
            print_warnings([CUT_SHORT])

    held_out, truth = inputs_and_labels(sharded.held_out)
    member = Member.trained(str(template), seed, searched, labels)
    score = Score.of(truth, member.probabilities(held_out, len(sharded.classes)).argmax(axis=1))
    shard = Size(sharded.rows // sharded.shards, inputs.shape[1], len(sharded.classes))
    model = Model(
        request=asked,
        template=str(template),
        seed=seed,
        columns=kinds_of(table.columns),
        classes=sharded.classes,
        shards=sharded.shards,
        rows=sharded.rows,
        searched_rows=len(labels),
        generations=generations,
        held_out_rows=len(truth),
        accuracy=score.accuracy,
        balanced_accuracy=score.balanced_accuracy,
        majority_accuracy=float(np.mean(truth == np.bincount(labels).argmax())),
        member_seconds=3 + seconds(template, shard, len(truth)),
        member_bytes=8 * shard.rows * shard.columns,
        column_details=details_of(table.columns),
        warnings=[*table.warnings, *doubts],
    )
    write_model(root, model)


def _search(
    request: Request, inputs: np.ndarray, labels: np.ndarray, shards: int, rng: np.random.Generator, start: float
) -> Search:
    """The answer is fitted once to be scored. A single member is fitted once more, to a quarter more rows."""
    if shards > 1:
        budget = Budget(request.time_limit, request.generations, final_fits=1.5)
        return Search(inputs, labels, budget, rng, time.monotonic())
    budget = Budget(request.time_limit, request.generations, final_fits=2.7)
    start = max(start, time.monotonic() - request.time_limit / 2)  # Reading the table may use up half of the limit.
    return Search(inputs, labels, budget, rng, start)
