"""From a table to a model's folder: everything but the training of its members."""

import hashlib
import time
import warnings
from dataclasses import MISSING, asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common import atomic
from ..common.errors import InputError, unknown
from ..common.formatting import name_key
from ..common.terminal import MESSAGES, print_warnings
from ..engine.application import Score
from ..engine.randomness import seed_from, stream
from ..tabular.formats import check_is_file
from ..tabular.header import column_name
from ..tabular.schema import NumberColumn, Schema, TextColumn, details_of, kinds_of
from ..tabular.table import LabelledTable, table_to_learn, table_to_regress
from ..tabular.value_survey import ValueSurvey
from ..templates.cost_model import Size, seconds
from ..templates.importance import seconds_for_importances
from ..templates.lesson import Lesson
from ..templates.preparation import Dates, Doubts
from ..templates.scoring import Task, metric_for, positive_class
from ..templates.summaries import Summary
from ..templates.text import parse
from .cautions import cautions
from .members import Member, TrainingRows, lesson_of
from .record import Model, read_model, write_model
from .request import Means, Request
from .scores import constant_output, decisions, score_of
from .searching import chosen_template
from .sharding import inputs_and_labels, last_rows, whole_groups, write_shards

_TEXT_SHARE = 0.2  # Of the time limit, at most. The summaries of text are fitted for the search, and then again.


def evolve_model(path: Path, request: Request, root: Path, means: Means) -> Model:
    """A folder that holds the answer to the same request is kept, so that the command goes on where it stopped."""
    request = request.checked()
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


def _inputs(table: LabelledTable[Any], group: str | None, weight: str | None) -> Schema:
    columns = {name: column for name, column in table.columns.items() if name not in (group, weight)}
    if weight and weight not in (*table.columns, table.target.name):
        raise InputError(f"--weight: {unknown('column', weight, table.columns)}")
    for option, name in ("--group", group), ("--weight", weight):
        if name and (name not in table.columns or not columns):
            raise InputError(f"{option} {name} should be neither the target, nor ignored, nor the only other column")
    if weight and not isinstance(table.columns[weight], NumberColumn):
        raise InputError(f"--weight {weight} should hold numbers, and be named by neither --text nor --group")
    return columns


def _task(request: Request, classes: list[str], lesson: Lesson) -> Task:
    task = Task(lesson.targets, np.array(classes), is_weighted=bool(request.weight))
    positive = positive_class(request.metric, task)
    if request.positive is None:
        return replace(task, positive=positive)
    if positive is None:
        raise InputError("--positive needs two classes, and a --metric that is about one of them, such as f1")
    alike = [name for name in classes if name_key(name) == name_key(request.positive)]
    if not alike:
        raise InputError(f"--positive: {unknown('class', request.positive, classes)}")
    return replace(task, positive=classes.index(request.positive if request.positive in alike else alike[0]))


def _write(path: Path, request: Request, asked: dict[str, object], root: Path, means: Means) -> None:
    table = _read(path, request)
    print_warnings(table.warnings)
    if table.target.unlabelled:
        MESSAGES.print(f"leaving out {table.target.unlabelled_in_words()}")
    group, weight = (column_name(name) if name else None for name in (request.group, request.weight))
    columns = dict(_inputs(table, group, weight))
    names, rng = list(columns), stream(request.seed, "templates")
    hold_out = whole_groups(table, group, rng) if group else last_rows(table) if request.ordered else None
    survey = ValueSurvey(table, names)
    sharded = write_shards(table, root, request.shard_rows, rng, hold_out, survey, weight)
    searched, targets = inputs_and_labels(sharded.searched)
    lesson = lesson_of(searched, targets, asked, seed_from(rng))
    lesson = replace(lesson, seconds=_TEXT_SHARE * request.time_limit)
    task = _task(request, sharded.classes, lesson)
    metric, of_dates = metric_for(request.metric, task), Doubts()
    rows = TrainingRows.of(searched[names], lesson, True, of_dates)
    doubts = [*survey.warnings("--ignore it", reads_text=True), *of_dates.values()]
    doubts += cautions(sharded.without(weight), table.target)
    print_warnings(doubts)

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        chosen = chosen_template(request, sharded, searched[names], rows, task, means)
    print_warnings(notes := list(dict.fromkeys(str(each.message) for each in caught)))
    # A date or a text that was never seen is nothing to warn of.
    columns |= {names[at]: TextColumn() for kind in (Dates, Summary) for at in rows.preparation.positions(kind)}

    held_out, truth = inputs_and_labels(sharded.held_out)
    unseen, classes = lesson_of(held_out, truth, asked, lesson.seed), len(sharded.classes)
    outputs = chosen.member.outputs(held_out[names], classes, {})
    constant = constant_output(targets, classes, lesson.weights)
    shares = constant.tolist() if classes else []
    predicted = decisions(chosen.template, outputs, shares) if classes else outputs[:, 0]
    constants = np.tile(constant, (len(truth), 1)), np.full(len(truth), constant.argmax() if classes else constant[0])
    score = Score.of(truth, predicted) if classes else None
    width = chosen.member.encoded(held_out[names][:1], {}).shape[1]
    shard = Size(sharded.rows // sharded.shards, width, classes or 1)
    training = seconds(parse(chosen.template, request.role), shard, len(truth))
    model = Model(
        request=asked,
        template=chosen.template,
        seed=lesson.seed,
        columns=kinds_of(columns),
        classes=sharded.classes,
        shards=sharded.shards,
        rows=sharded.rows,
        searched_rows=len(sharded.searched),
        generations=chosen.generations,
        held_out_rows=len(truth),
        accuracy=score.accuracy if score else None,
        balanced_accuracy=score.balanced_accuracy if score else None,
        majority_accuracy=float(np.mean(truth == np.bincount(targets).argmax())) if score else None,
        member_seconds=3 + training + lesson.seconds * bool(rows.preparation.positions(Summary)),
        member_bytes=8 * shard.rows * shard.columns,
        column_details=details_of(columns),
        warnings=[*table.warnings, *doubts, *notes],
        metric=metric.name,
        score=score_of(metric, truth, outputs, predicted, unseen.weights),
        constant_score=score_of(metric, truth, *constants, unseen.weights),
        prepared=True,
        text_seconds=lesson.seconds,
        metric_title=metric.title,
        positive=task.positive,
        shares=shares,
        leaderboard=chosen.leaderboard,
        importances=_importances(chosen.member, held_out[names], unseen, classes, request, means),
    )
    write_model(root, model)


def _importances(
    member: Member, held_out: pd.DataFrame, lesson: Lesson, classes: int, request: Request, means: Means
) -> dict[str, float]:
    is_repeatable = request.generations is not None or bool(request.template)
    deadline = time.monotonic() + seconds_for_importances(request.time_limit)
    if is_repeatable:
        deadline = max(deadline, means.start + request.time_limit)
    return member.importances(held_out, lesson, classes, deadline, is_repeatable)
