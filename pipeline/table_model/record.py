"""model.json. With the shards beside it, it is all that decides a model's members."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..common import atomic, checksums
from ..common.errors import InputError
from ..experiment.cell import Cell
from ..experiment.grid import MEMBER
from ..tabular.schema import Schema, stored_schema

# Format 1 has no `column_details` and no `warnings`. Format 2 has no `metric` and no scores by it.
# Format 3 has no `prepared`, and no column of durations. Format 4 has no checksums.
# Format 5 has no weights, free text or scorers of scikit-learn, and none of the fields from `text_seconds` on.
FORMAT = 6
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
    files: dict[str, str] = field(default_factory=dict)  # The checksums of the shards and the held-out rows.
    text_seconds: float | None = None  # For a member's summaries of free text. With None, that is taken for categories.
    metric_title: str | None = None
    positive: int | None = None  # The class that a metric such as F1 is about.
    shares: list[float] = field(default_factory=list)  # Of the classes, which a blend's decision may depend on.
    leaderboard: dict[str, list[Any]] = field(default_factory=dict)  # By column. It is empty without a search.
    importances: dict[str, float] = field(default_factory=dict)  # It is empty if the time was too short.

    @property
    def schema(self) -> Schema:
        return stored_schema(self.columns, self.column_details)


def member_cell(shard: int) -> Cell:
    return Cell("templates", "table", MEMBER, shard)


def shard_path(root: Path, shard: int | None) -> Path:
    """None stands for the rows that are held out of all shards."""
    return root / "held-out.parquet" if shard is None else root / "shards" / f"{shard:03d}.parquet"


def write_model(root: Path, model: Model) -> None:
    """Once its shards have been written."""
    files = {path.relative_to(root).as_posix(): checksums.checksum_of(path) for path in sorted(root.rglob("*.parquet"))}
    fields = {"format": FORMAT, **asdict(model), "files": files}
    atomic.write_text(root / checksums.RECORD_FILE, checksums.sealed(fields))


def read_model(root: Path) -> Model:
    fields = checksums.read_record(root)
    if "export_format" in fields:
        raise InputError(f"{root} holds a model from `onmar export`, and none from `onmar templates fit`")
    fields = checksums.unsealed(root, fields, "format", FORMAT, first_sealed=5)
    del fields["format"]
    try:
        return Model(**fields)
    except TypeError as error:
        raise checksums.DamagedModel(root / checksums.RECORD_FILE, error) from None
