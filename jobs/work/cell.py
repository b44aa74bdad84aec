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
        return f"{self.cell.pair}/{self.cell.approach}"

    @property
    def steps(self) -> int:
        """Its timesteps, over all phases."""
        manifest = self.pair.manifest
        return len(manifest.approach_of(self.cell).phases) * manifest.setup_of(self.cell).settings.timesteps

    @property
    def stem(self) -> Stem | None:
        key = self.pair.stem_key(self.cell)
        if key is None:
            return None
        offered = sharing.can_lead(self.pair.manifest.approach_of(self.cell))
        return Stem(f"{self.cell.pair}/{key}/{self.cell.run}", offered)

    @property
    def round(self) -> int:
        return self.cell.run

    def stem_is_ready(self) -> bool:
        stem = sharing.find_stem(self.pair.folder, self.cell, self.pair.manifest)
        return stem is not None and stem.path.exists()

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        return self.pair.folder.is_done(self.cell, exists)

    def damaged_marker(self, exists: Exists) -> Path | None:
        marker = self.pair.folder.marker(self.cell)
        return Path(marker) if exists(marker) else None

    def uses_a_plugin(self) -> bool:
        manifest = self.pair.manifest
        return bool(manifest.experiment.plugins_of(self.cell, manifest.setup_of(self.cell)))

    def modules(self) -> list[str]:
        return self.pair.modules()

    def check_inputs(self) -> None:
        self.pair.check_cache()

    def estimate(self, seconds: float) -> Estimate:
        from .cell_cost import estimate_cell  # Only a child process needs the scientific libraries.

        return estimate_cell(self.pair, self.cell, seconds)

    def run(self, worker: Worker) -> None:
        from .cell_run import CellRun

        CellRun(self.pair.folder, self.pair.manifest, self.cell, worker).run()
