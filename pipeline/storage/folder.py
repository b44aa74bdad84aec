"""Where an experiment's files lie. Cheap to import, since `status` needs nothing more of the store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..experiment.cell import Cell

Kind = Literal["results", "traces", "knowledge", "checkpoints", "models", "failures"]
_SUFFIXES = {"checkpoints": ".npz", "models": ".npz", "failures": ".log"}


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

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

    def is_done(self, cell: Cell) -> bool:
        return is_whole_parquet(self.path("results", cell))


def is_whole_parquet(path: str | Path) -> bool:
    """A Parquet file ends with its own mark, so one that was cut short shows without being parsed."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of 100,000 files is felt)
            return file.seek(0, os.SEEK_END) > 12 and file.seek(-4, os.SEEK_END) > 0 and file.read() == b"PAR1"
    except FileNotFoundError:
        return False
