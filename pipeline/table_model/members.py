"""A model's members. A fitted one is kept for the code that fitted it; other code fits it again from its shard."""

import hashlib
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sklearn

from ..common import atomic
from ..common.terminal import MESSAGES
from ..storage.folder import Folder
from ..tabular import dates, encoding, wild, zones
from ..tabular.encoding import Encoding
from ..tabular.header import column_name
from ..templates import building
from ..templates.blend import fitted, outputs_of
from ..templates.deadline import fitting
from ..templates.features import Features
from ..templates.preparation import Doubts, Preparation, TargetScale
from .record import Model, member_cell, read_model, shard_path
from .sharding import read_rows

# Beside what skops trusts, a member's file may name these types and no others. Nothing in it is a pickle.
_TRUSTED = (
    *("onmar.pipeline.templates.", "onmar.pipeline.tabular.encoding.Encoding", f"{__name__}.Member"),
    *("sklearn.tree._tree.Tree", "sklearn.utils._bunch.Bunch", "numpy.dtype"),
    *("onmar.pipeline.tabular.wild.Fence", "onmar.pipeline.tabular.zones.Zone"),
)


def _import_skops() -> ModuleType:
    """It imports every package within scikit-learn, and one of those would import torch, which takes seconds."""
    if "torch" in sys.modules:
        return import_module("skops.io")
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        return import_module("skops.io")
    finally:
        del sys.modules["torch"]


_skops = _import_skops()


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
    _keep(member, _path(root, shard))
    if model.shards > 1:
        held_out = member.outputs(read_rows(shard_path(root, None))[0][list(model.columns)], len(model.classes), {})
    result = {"cpu_seconds": time.process_time() - start, "peak_bytes": peak_memory(), "held_out": held_out.ravel()}
    with atomic.writing(folder.path("results", member_cell(shard))) as file:
        pq.write_table(pa.table({name: [value] for name, value in result.items()}), file, write_page_checksum=True)


def open_member(root: Path, model: Model, shard: int) -> Member:
    path = _path(root, shard)
    with suppress(OSError, zipfile.BadZipFile, KeyError, ValueError, TypeError):
        trusted = [name for name in _skops.get_untrusted_types(file=path) if name.startswith(_TRUSTED)]
        return _skops.load(path, trusted=trusted)
    MESSAGES.print(f"member {shard} was saved by other versions of the code, or is damaged; fitting it again")
    member = _from_its_shard(root, model, shard)
    with suppress(OSError):  # The folder may be someone else's.
        _keep(member, path)
    return member


def _from_its_shard(root: Path, model: Model, shard: int) -> Member:
    table, targets = read_rows(shard_path(root, shard))
    inputs, seed = table[list(model.columns)], model.seed + shard
    if not model.prepared:  # It must predict as it did when it was saved.
        with fitting():
            return Member(*fitted(model.template, inputs, targets, seed))
    rows = TrainingRows.of(inputs, targets, group_numbers(table, model.request["group"]), {})
    return rows.trained(model.template, seed)


def _keep(member: Member, path: Path) -> None:
    with atomic.writing(path) as file:
        _skops.dump(member, file, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def _path(root: Path, shard: int) -> Path:
    return root / "members" / f"{shard:03d}-{_code()}.skops"


@cache
def _code() -> str:
    sources = [
        *sorted(Path(building.__file__).parent.glob("*.py")),
        *map(Path, (encoding.__file__, dates.__file__, wild.__file__, zones.__file__, __file__)),
    ]
    return hashlib.sha256(b"".join([sklearn.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()[:10]
