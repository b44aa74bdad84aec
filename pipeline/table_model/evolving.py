"""From a table to a model's folder: everything but the training of its members."""

import hashlib
import time
import warnings
from dataclasses import MISSING, asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import MESSAGES, print_warnings
from ..config.settings import DEFAULT_ENCODING
from ..engine.application import Score
from ..engine.randomness import seed_from, stream
from ..tabular.formats import check_is_file
from ..tabular.header import column_name
from ..tabular.schema import TextColumn, details_of, kinds_of
from ..tabular.table import LabelledTable, table_to_learn, table_to_regress
from ..tabular.value_survey import ValueSurvey
from ..templates.blend import Examples
from ..templates.cost_model import Size, seconds
from ..templates.fitness import metric_for
from ..templates.grammar import Role
from ..templates.metadatabase import search_with_memory
from ..templates.preparation import Doubts
from ..templates.search import CUT_SHORT, Budget, Search
from ..templates.text import parse
from ..templates.tree import Template
from .cautions import cautions
from .members import Member, TrainingRows, group_numbers
from .record import Model, read_model, write_model
from .scores import constant_outputs, score_of
from .sharding import Sharded, inputs_and_labels, last_rows, whole_groups, write_shards

_LEAST_SECONDS = 0.4
_CLOSING_SECONDS = 0.3  # For scoring, saving and printing.
_POOL_SECONDS, _SHARD_SECONDS = 3.5, 0.4  # For starting the workers, and for reading and saving one member.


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
    task: str = "classification"
    metric: str = "accuracy"
    group: str | None = None
    ordered: bool = False

    @property
    def role(self) -> Role:
        return "regressor" if self.task == "regression" else "classifier"


@dataclass(frozen=True)
class Means:
    """What a fit has to work with. Unlike the request, it may change when the command is repeated."""

    start: float  # From when the time limit counts.
    workers: int = 1
    trains_here: bool = True  # Whether the members are trained within the limit, and not on a cluster.


def evolve_model(path: Path, request: Request, root: Path, means: Means) -> Model:
    """A folder that holds the answer to the same request is kept, so that the command goes on where it stopped."""
    if request.template:
        parse(request.template, request.role)
    request = replace(request, metric=metric_for(request.metric, request.role).name)
    if request.group and request.ordered:
        raise InputError("rows can be held out by --group or by --ordered, but not by both")
    if request.metadatabase and request.role == "regressor":
        raise InputError("a metadatabase holds templates for classes, so it cannot be used with --task regression")
    check_is_file(path)
    with path.open("rb") as file:
        asked = asdict(request) | {"table": hashlib.file_digest(file, "sha256").hexdigest()}
    is_new = not (root.is_dir() and any(root.iterdir()))
    if is_new:
        with atomic.writing_folder(root) as draft:
            _write(path, request, asked, draft, means)
    if not (root / "model.json").exists():
        raise InputError(f"{root} holds other files; choose a new or empty --out folder")
    model = read_model(root)
    later = {each.name: each.default for each in fields(Request) if each.default is not MISSING}
    stored = later | model.request  # Earlier formats lack those.
    changed = [key.replace("_", "-") for key, value in asked.items() if stored.get(key) != value]
    if changed:
        raise InputError(f"{root} holds a model fitted with another {', '.join(changed)}; choose another --out folder")
    if not is_new:
        print_warnings(model.warnings if model.column_details else _warnings_for_format_1(path, request, model))
    return model


def _read(path: Path, request: Request) -> LabelledTable[Any]:
    read: Any = table_to_regress if request.role == "regressor" else table_to_learn
    groups = [request.group] if request.group else []
    return read(path, request.target, request.ignore, request.text, request.encoding, groups)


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


def _write(path: Path, request: Request, asked: dict[str, object], root: Path, means: Means) -> None:
    table = _read(path, request)
    print_warnings(table.warnings)
    if table.target.unlabelled:
        MESSAGES.print(f"leaving out {table.target.unlabelled_in_words()}")
    group = column_name(request.group) if request.group else None
    columns = {name: column for name, column in table.columns.items() if name != group}
    if group and (group not in table.columns or not columns):
        raise InputError(f"--group {group} should be neither the target, nor ignored, nor the only other column")
    rng = stream(request.seed, "templates")
    hold_out = whole_groups(table, group, rng) if group else last_rows(table) if request.ordered else None
    survey = ValueSurvey(table, list(columns))
    sharded = write_shards(table, root, request.shard_rows, rng, hold_out, survey)
    seed = seed_from(rng)
    searched, targets = inputs_and_labels(sharded.searched)
    of_dates = Doubts()
    rows = TrainingRows.of(searched[list(columns)], targets, group_numbers(searched, group), of_dates)
    doubts = [*survey.warnings("--ignore it"), *of_dates.values(), *cautions(sharded, table.target)]
    print_warnings(doubts)

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        template, generations, member = _template_and_member(request, sharded, rows, list(columns), seed, means)
    print_warnings(notes := list(dict.fromkeys(str(each.message) for each in caught)))
    # A date that was never seen is nothing to warn of.
    columns |= {list(columns)[position]: TextColumn() for position in rows.preparation.dates()}
    held_out, truth = inputs_and_labels(sharded.held_out)
    classes, metric = len(sharded.classes), metric_for(request.metric, request.role)
    outputs = member.outputs(held_out[list(columns)], classes, {})
    constant = constant_outputs(targets, classes, len(truth))
    score = Score.of(truth, outputs.argmax(axis=1)) if classes else None
    width = member.encoded(held_out[list(columns)][:1], {}).shape[1]
    shard = Size(sharded.rows // sharded.shards, width, classes or 1)
    model = Model(
        request=asked,
        template=str(template),
        seed=seed,
        columns=kinds_of(columns),
        classes=sharded.classes,
        shards=sharded.shards,
        rows=sharded.rows,
        searched_rows=len(sharded.searched),
        generations=generations,
        held_out_rows=len(truth),
        accuracy=score.accuracy if score else None,
        balanced_accuracy=score.balanced_accuracy if score else None,
        majority_accuracy=float(np.mean(truth == constant.argmax(axis=1))) if score else None,
        member_seconds=3 + seconds(template, shard, len(truth)),
        member_bytes=8 * shard.rows * shard.columns,
        column_details=details_of(columns),
        warnings=[*table.warnings, *doubts, *notes],
        metric=metric.name,
        score=score_of(metric, truth, outputs),
        constant_score=score_of(metric, truth, constant),
        prepared=True,
    )
    write_model(root, model)


def _template_and_member(
    request: Request, sharded: Sharded, rows: TrainingRows, columns: list[str], seed: int, means: Means
) -> tuple[Template, int, Member]:
    """With the number of generations between them. The member has been trained on the searched rows."""
    if request.template:
        template = parse(request.template, request.role)
        return template, 0, rows.trained(str(template), seed)
    examples = Examples.of(rows.table, rows.targets, rows.groups)
    if examples.classes == 1 or (examples.groups is not None and not examples.groups.any()):
        raise InputError("the rows that are not held out have only one class or group, so nothing can be learned")
    metric = metric_for(request.metric, request.role)
    search = Search(examples, metric, _budget(request, sharded, means), seed, means.start, request.ordered)
    outcome = search_with_memory(search, sharded.searched[columns], request.metadatabase, same_data=False)
    if outcome.cut_short:
        warnings.warn(CUT_SHORT, stacklevel=1)
    return outcome.template, outcome.generations, rows.member(examples.features, outcome.model)


def _budget(request: Request, sharded: Sharded, means: Means) -> Budget:
    """What the time limit leaves for the search, and how much training must follow it."""
    is_sharded = sharded.shards > 1
    closing, final_fits = _CLOSING_SECONDS, 1.3 * sharded.rows / len(sharded.searched)
    if not means.trains_here:
        final_fits = 0
    elif is_sharded:
        rounds = -(-sharded.shards // means.workers)
        closing += _POOL_SECONDS * (means.workers > 1) + rounds * _SHARD_SECONDS
        final_fits *= rounds / sharded.shards
    spent = time.monotonic() - means.start
    if spent + closing > request.time_limit + 1:
        warnings.warn(
            f"reading this table and training the simplest model take over {spent + closing:.0f} s, which leaves no "
            "time for a search. Raise --time-limit for a better model.",
            stacklevel=1,
        )
    seconds = max(request.time_limit - closing, spent + _LEAST_SECONDS)
    return Budget(seconds, request.generations, final_fits=final_fits, threads=means.workers, one_fold=is_sharded)
