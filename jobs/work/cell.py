"""A cell as work. Its done marker is its results file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ...pipeline.experiment.cell import Cell
from ...pipeline.storage import sharing
from .base import Estimate, Exists, Stem, Work, Worker
from .pair import Pair


@dataclass(frozen=True)
class CellWork(Work):
    noun: ClassVar[str] = "cell"
    cell: Cell
    pair: Pair = field(compare=False)

    @property
    def name(self) -> str:
        return str(self.cell)

    @property
    def group(self) -> str:
        return self.pair.name

    @property
    def kind(self) -> str:
        return f"{self.pair.name}/{self.cell.approach}"

    @property
    def steps(self) -> int:
        """Its timesteps, over all phases."""
        approach = self.pair.manifest.experiment.approach(self.cell.approach)
        return len(approach.phases) * self.pair.setup.settings.timesteps

    @property
    def stem(self) -> Stem | None:
        shared = sharing.stem_of(self.cell)
        if not (shared and self.pair.manifest.experiment.share_work):
            return None
        return Stem(str(shared), offered=sharing.can_lead(self.cell.approach))

    def stem_is_ready(self) -> bool:
        stem = sharing.find_stem(self.pair.folder, self.cell, self.pair.manifest)
        return stem is not None and stem.path.exists()

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        return self.pair.folder.is_done(self.cell, exists)

    def damaged_marker(self, exists: Exists) -> Path | None:
        marker = self.pair.folder.marker(self.cell)
        return Path(marker) if exists(marker) else None

    def uses_a_plugin(self) -> bool:
        return bool(self.pair.manifest.experiment.plugins_of(self.cell, self.pair.setup))

    def modules(self) -> list[str]:
        return self.pair.modules()

    def check_inputs(self) -> None:
        self.pair.check_cache()

    def estimate(self, seconds: float) -> Estimate:
        from .cell_cost import estimate_cell  # Only a child process needs the scientific libraries.

        return estimate_cell(self.pair, self.cell.approach, seconds)

    def run(self, worker: Worker) -> None:
        from .cell_run import CellRun

        CellRun(self.pair.folder, self.pair.manifest, self.cell, worker).run()
