"""A member of a large table's model as work. Its done marker is its results file."""

import os
from dataclasses import dataclass
from typing import ClassVar

from ...pipeline.common.resources import peak_memory
from ...pipeline.storage.folder import Folder
from ...pipeline.table_model.record import member_cell, read_model
from .base import Estimate, Exists, Range, Work, Worker

_WORKER_BYTES = 300 * 2**20
_COPIES = 10  # A member holds its shard as read, as encoded, and as each level of its template resamples it.


@dataclass(frozen=True)
class MemberWork(Work):
    noun: ClassVar[str] = "member"
    folder: Folder
    shard: int

    @property
    def name(self) -> str:
        return str(member_cell(self.shard))

    @property
    def group(self) -> str:
        return member_cell(self.shard).pair

    @property
    def kind(self) -> str:
        return self.name.rpartition("/")[0]

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        return self.folder.is_done(member_cell(self.shard), exists)

    def modules(self) -> list[str]:
        return ["onmar.pipeline.table_model.members", "xgboost"]

    def estimate(self, seconds: float) -> Estimate:
        model = read_model(self.folder.root)
        taken = Range.exactly(model.member_seconds)
        return Estimate(taken, taken, _WORKER_BYTES + _COPIES * model.member_bytes)

    def run(self, worker: Worker) -> None:
        from ...pipeline.table_model.members import train_member  # scikit-learn takes a second to import.

        train_member(self.folder, self.shard, peak_memory)
