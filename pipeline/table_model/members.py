"""A model's members. A fitted one is kept for its version of scikit-learn, and is otherwise fitted from its shard."""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sklearn

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import MESSAGES
from ..storage.folder import Folder
from ..tabular.encoding import Encoding
from ..tabular.header import column_name
from ..templates.blend import fitted, outputs_of
from ..templates.deadline import fitting
from ..templates.features import Features
from ..templates.importance import Shuffling
from ..templates.lesson import Lesson, relative_weights
from ..templates.modern import Rows
from ..templates.preparation import Doubts, Preparation, TargetScale
from ..templates.skops_files import as_skops, from_skops
from .record import Model, member_cell, read_model
from .sharding import read_rows
from .weights import weights_in


@dataclass(frozen=True)
class Member:
    encoding: Encoding | Features
    model: Any
    preparation: Preparation | None = None
    target_scale: TargetScale | None = None

    def encoded(self, table: pd.DataFrame, doubts: Doubts) -> np.ndarray:
        return self.encoding(self.preparation(table, doubts) if self.preparation else table)

    def outputs(self, table: pd.DataFrame, classes: int, doubts: Doubts) -> np.ndarray:
        """A column for each class or, in regression, one for the predicted value."""
        with fitting():
            outputs = outputs_of(self.model, self.encoded(table, doubts), classes).reshape(len(table), -1)
        return self.target_scale.restored(outputs) if self.target_scale else outputs

    def importances(
        self, table: pd.DataFrame, lesson: Lesson, classes: int, deadline: float, is_repeatable: bool
    ) -> dict[str, float]:
        """On held-out rows, whose targets are as they were read. It is empty if the time is too short."""
        assert self.preparation
        sources = self.preparation.sources()
        names = [str(table.columns[sources[at]]) for at in self.encoding.sources()]
        targets = self.target_scale.standardised(lesson.targets) if self.target_scale else lesson.targets
        shuffling = Shuffling(Rows(self.encoded(table, {}), targets, lesson.weights), names, lesson.seed)
        held_out = partial(outputs_of, self.model, classes=classes), np.arange(len(table))
        found = shuffling.importances([held_out], deadline, is_repeatable)
        return {name: round(value, 5) for name, value in found.items() if np.isfinite(value)}


@dataclass(frozen=True)
class TrainingRows:
    """As a template sees them."""

    table: pd.DataFrame
    lesson: Lesson
    preparation: Preparation
    target_scale: TargetScale | None
    seconds: float  # That preparing them took.

    @classmethod
    def of(cls, table: pd.DataFrame, lesson: Lesson, reads_text: bool, doubts: Doubts) -> "TrainingRows":
        """The lesson has the targets as they were read."""
        start = time.monotonic()
        scale = TargetScale.of(lesson.targets) if lesson.targets.dtype.kind == "f" else None
        if scale:
            lesson = replace(lesson, targets=scale.standardised(lesson.targets))
        preparation = Preparation.of(table, doubts)
        if reads_text:
            preparation, prepared = preparation.taught(table, lesson, {})
        else:
            prepared = preparation(table, {})
        return cls(prepared, lesson, preparation, scale, time.monotonic() - start)

    def member(self, encoding: Encoding | Features, model: Any) -> Member:
        return Member(encoding, model, self.preparation, self.target_scale)

    def trained(self, template: str) -> Member:
        with fitting():
            return self.member(*fitted(template, self.table, self.lesson))


def lesson_of(table: pd.DataFrame, targets: np.ndarray, request: Mapping[str, Any], seed: int) -> Lesson:
    """The table still has the columns of groups and of weights that the request names."""
    groups = pd.factorize(table[column_name(request["group"])])[0] if request["group"] else None
    return Lesson(targets, seed, groups, relative_weights(weights_in(table, request)), request["ordered"])


def train_member(folder: Folder, shard: int, peak_memory: Callable[[], int]) -> None:
    """Its results file marks it done, and holds what it makes of the held-out rows."""
    root, model, start = folder.root, read_model(folder.root), time.process_time()
    member, held_out = _from_its_shard(root, model, shard), np.zeros(0)
    _keep(member, root, shard)
    if model.shards > 1:
        held_out = member.outputs(read_rows(root, model, None)[0][list(model.columns)], len(model.classes), {})
    result = {"cpu_seconds": time.process_time() - start, "peak_bytes": peak_memory(), "held_out": held_out.ravel()}
    with atomic.writing(folder.path("results", member_cell(shard))) as file:
        pq.write_table(pa.table({name: [value] for name, value in result.items()}), file, write_page_checksum=True)


def open_member(root: Path, model: Model, shard: int) -> Member:
    fault = f"{root / 'members'} has no file of member {shard} for this onmar and scikit-learn {sklearn.__version__}"
    for path in _files(root, shard):
        try:
            content = path.read_bytes()
        except FileNotFoundError:  # Another process has just replaced it.
            continue
        if path != _path(root, shard, _checksum(content)):
            fault = f"{path} is damaged"
            continue
        with suppress(InputError, ImportError, AttributeError, KeyError, ValueError, TypeError):
            return Member(**from_skops(content))
        fault = f"{path} cannot be read with the libraries that are installed here"
    MESSAGES.print(f"{fault}; fitting it again")
    member = _from_its_shard(root, model, shard)
    with suppress(OSError):  # The folder may be someone else's.
        _keep(member, root, shard)
    return member


def _from_its_shard(root: Path, model: Model, shard: int) -> Member:
    table, targets = read_rows(root, model, shard)
    inputs, seed = table[list(model.columns)], model.seed + shard
    if not model.prepared:  # It must predict as it did when it was saved.
        with fitting():
            return Member(*fitted(model.template, inputs, Lesson(targets, seed)))
    lesson = replace(lesson_of(table, targets, model.request, seed), seconds=model.text_seconds or 0)
    return TrainingRows.of(inputs, lesson, model.text_seconds is not None, {}).trained(model.template)


def _keep(member: Member, root: Path, shard: int) -> None:
    content = as_skops(vars(member))
    superseded = set(_files(root, shard))
    path = _path(root, shard, _checksum(content))
    with atomic.writing(path) as file:
        file.write(content)
    for other in superseded - {path}:
        other.unlink(missing_ok=True)


def _path(root: Path, shard: int, checksum: str) -> Path:
    """Members are written side by side and after model.json, so each has its checksum in its name."""
    return root / "members" / f"{shard:03d}-scikit-learn-{sklearn.__version__}-{checksum}.skops"


def _files(root: Path, shard: int) -> list[Path]:
    pattern = _path(root, shard, "*")
    return sorted(pattern.parent.glob(pattern.name))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
