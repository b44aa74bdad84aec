"""A model's members. A fitted one is kept for its version of scikit-learn, and is otherwise fitted from its shard."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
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
from ..templates.preparation import Doubts, Preparation, TargetScale
from ..templates.skops_files import as_skops, from_skops
from .record import Model, member_cell, read_model
from .sharding import read_rows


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


@dataclass(frozen=True)
class TrainingRows:
    """As a template sees them."""

    table: pd.DataFrame
    targets: np.ndarray
    groups: np.ndarray | None
    preparation: Preparation
    target_scale: TargetScale | None

    @classmethod
    def of(cls, table: pd.DataFrame, targets: np.ndarray, groups: np.ndarray | None, doubts: Doubts) -> "TrainingRows":
        preparation = Preparation.of(table, doubts)
        scale = TargetScale.of(targets) if targets.dtype.kind == "f" else None
        return cls(
            preparation(table, {}), scale.standardised(targets) if scale else targets, groups, preparation, scale
        )

    def member(self, encoding: Encoding | Features, model: Any) -> Member:
        return Member(encoding, model, self.preparation, self.target_scale)

    def trained(self, template: str, seed: int) -> Member:
        with fitting():
            return self.member(*fitted(template, self.table, self.targets, seed, self.groups))


def group_numbers(table: pd.DataFrame, heading: str | None) -> np.ndarray | None:
    return pd.factorize(table[column_name(heading)])[0] if heading else None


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
            return Member(*fitted(model.template, inputs, targets, seed))
    rows = TrainingRows.of(inputs, targets, group_numbers(table, model.request["group"]), {})
    return rows.trained(model.template, seed)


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
