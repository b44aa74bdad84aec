"""Where an experiment's files lie. Cheap to import, since `status` needs nothing more of the store."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..experiment.cell import Cell

Kind = Literal["results", "traces", "knowledge", "evaluations", "predictions", "checkpoints", "models", "failures"]
_SUFFIXES = {"checkpoints": ".npz", "models": ".npz", "failures": ".log"}


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    @property
    def stops(self) -> Path:
        return self.root / "stops.json"

    @property
    def plugins(self) -> Path:
        """It has a copy of each version of each plug-in."""
        return self.root / "plugins"

    def holds_a_model(self) -> bool:
        """Whether `templates fit` wrote it."""
        return (self.root / "model.json").exists()

    def holds_work(self) -> bool:
        """Whether anything has been submitted or run in it."""
        claimed = any((self.root / "jobs").glob("[0-9][0-9][0-9][0-9]*"))
        return claimed or any(self.listing("results")) or any(self.listing("checkpoints"))

    def set_aside(self, path: Path) -> Path:
        """Moves a damaged file to where nothing reads it."""
        aside = self.root / "damaged" / path.relative_to(self.root)
        aside.parent.mkdir(parents=True, exist_ok=True)
        return path.replace(aside)

    def path(self, kind: Kind, cell: Cell) -> Path:
        return self.root / kind / f"{cell}{_SUFFIXES.get(kind, '.parquet')}"

    def listing(self, kind: Kind) -> Iterator[tuple[Cell, str]]:
        """Every cell that has such a file, and its path. Lists folders, which on Lustre beats asking file by file."""
        suffix = _SUFFIXES.get(kind, ".parquet")
        for approach in sorted((self.root / kind).glob("[!.]*/[!.]*/[!.]*/")):
            names = approach.parts[-3], approach.parts[-2], approach.parts[-1]
            for entry in os.scandir(approach):
                run = entry.name.removeprefix("run-").removesuffix(suffix)
                if run.isdecimal() and entry.name == f"run-{int(run):03d}{suffix}":
                    yield Cell(*names, int(run)), entry.path

    def marker(self, cell: Cell) -> str:
        """The path of its results file. It is text because a Path for each of 100,000 cells is felt."""
        return f"{self.root}/results/{cell}.parquet"

    def is_done(self, cell: Cell, exists: Callable[[str], bool] = os.path.exists) -> bool:
        path = self.marker(cell)
        return exists(path) and _is_whole_parquet(path)


def _is_whole_parquet(path: str) -> bool:
    """A Parquet file ends with its own mark, so one that was cut short shows without being parsed."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.seek(0, os.SEEK_END) > 12 and file.seek(-4, os.SEEK_END) > 0 and file.read() == b"PAR1"
    except FileNotFoundError:
        return False
