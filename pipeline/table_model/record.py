"""model.json. With the shards beside it, it is all that decides a model's members."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..common import atomic
from ..common.errors import InputError
from ..experiment.cell import Cell
from ..experiment.grid import MEMBER
from ..tabular.schema import Schema, stored_schema

# Format 1 has no `column_details` and no `warnings`. Format 2 has no `metric` and no scores by it.
# Format 3 has no `prepared`, and no column of durations.
FORMAT = 4
LABEL = "(Class)"  # The shards' column of class numbers or quantities. No input has a capital in its name.


@dataclass(frozen=True)
class Model:
    request: dict[str, Any]  # The table's digest, and the options that it was fitted with.
    template: str
    seed: int
    columns: dict[str, str]  # The kind of each input: "number" or "text".
    classes: list[str]  # Regression has none.
    shards: int
    rows: int  # In all shards together.
    searched_rows: int
    generations: int
    held_out_rows: int
    accuracy: float | None  # On the held-out rows, of the template trained on the searched ones.
    balanced_accuracy: float | None
    majority_accuracy: float | None
    member_seconds: float  # Estimated.
    member_bytes: int  # Of one shard, encoded.
    column_details: dict[str, dict[str, Any]] = field(default_factory=dict)  # Decimal marks and categories.
    warnings: list[str] = field(default_factory=list)  # That the scores are to be read with.
    metric: str = "accuracy"
    score: float | None = None  # As `accuracy`, by that metric. It is None if the held-out rows cannot give one.
    constant_score: float | None = None  # Of always giving the searched rows' mean, or their shares of the classes.
    prepared: bool = False  # Whether the members have a `Preparation`, a `TargetScale` and groups.

    @property
    def schema(self) -> Schema:
        return stored_schema(self.columns, self.column_details)


def member_cell(shard: int) -> Cell:
    return Cell("templates", "table", MEMBER, shard)


def shard_path(root: Path, shard: int | None) -> Path:
    """None stands for the rows that are held out of all shards."""
    return root / "held-out.parquet" if shard is None else root / "shards" / f"{shard:03d}.parquet"


def write_model(root: Path, model: Model) -> None:
    atomic.write_text(root / "model.json", json.dumps({"format": FORMAT, **asdict(model)}, indent=1) + "\n")


def read_model(root: Path) -> Model:
    path = root / "model.json"
    if not path.is_file():
        raise InputError(f"{root} holds no model from `onmar templates fit`: it has no model.json")
    try:
        record = json.loads(path.read_text())
        if record.pop("format") > FORMAT:
            raise InputError(f"{path} was written by a newer onmar")
        return Model(**record)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not onmar's ({error})") from None
