"""Commands that a user could type, run as jobs: the preparation, a look at the scores, and the report."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ...pipeline.common.errors import InputError
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.stops import read_stops
from .base import Estimate, Exists, Range, Work, Worker


@dataclass(frozen=True)
class _Command(Work):
    folder: Folder

    @property
    def name(self) -> str:
        return self.noun

    @property
    def group(self) -> str:
        return self.noun

    @property
    def kind(self) -> str:
        return self.noun

    def estimate(self, seconds: float) -> Estimate:
        """Each has a task to itself, so nothing is packed by this."""
        return Estimate(Range.exactly(0), Range.exactly(0), memory=0)

    def _call(self, command: str, *flags: str) -> None:
        line = [sys.executable, "-P", "-m", "onmar.jobs", command, str(self.folder.root), *flags]
        done = subprocess.run(line, stderr=subprocess.PIPE, text=True)
        print(done.stderr, end="", file=sys.stderr, flush=True)
        if done.returncode:
            _, found, message = done.stderr.rpartition("onmar: ")
            raise InputError(
                message if found else f"`onmar {command}` ended with status {done.returncode}; see its log"
            )


class ReportWork(_Command):
    noun: ClassVar[str] = "report"

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        """If the page is newer than every result, and than the manifest."""
        page = self.folder.root / "report" / "index.html"
        if not page.exists():
            return False
        sources = [self.folder.manifest, *(Path(path) for _, path in self.folder.listing("results"))]
        return page.stat().st_mtime > max(source.stat().st_mtime for source in sources)

    def run(self, worker: Worker) -> None:
        self._call("report")


class LookWork(_Command):
    """With `stop_when_decided`, it follows each round of runs, and submits the next."""

    noun: ClassVar[str] = "look"

    def is_due(self, manifest: Manifest) -> bool:
        return any(map(read_stops(self.folder, manifest.experiment).awaits_a_look, manifest.experiment.cells()))

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        return not self.is_due(read_manifest(self.folder))

    def run(self, worker: Worker) -> None:
        try:
            self._call("look")
        except InputError as error:
            raise InputError(f"the next runs were not submitted, so use `onmar resume` ({error})") from None


class PreparationWork(_Command):
    """It ends by submitting the cells, since shards and costs are known only once the data is."""

    noun: ClassVar[str] = "preparation"

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        return not read_manifest(self.folder).unprepared

    def run(self, worker: Worker) -> None:
        try:
            self._call("resume", "--prepare", "here", "--as-submitted")
        except InputError as error:
            if not self.is_done():
                raise
            worker.warn(f"the data is ready, but this job could not submit the cells; use `onmar resume` ({error})")
