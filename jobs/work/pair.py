"""What the cells and shards of one application on one dataset have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...pipeline.applications import APPLICATIONS
from ...pipeline.backbones.extraction import Extraction
from ...pipeline.common.errors import InputError
from ...pipeline.experiment.grid import Setup
from ...pipeline.experiment.problem import Prepared, extraction_of
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.preparation import verify_cache


@dataclass(frozen=True, eq=False)
class Pair:
    folder: Folder
    manifest: Manifest
    name: str

    @property
    def setup(self) -> Setup:
        return self.manifest.setups[self.name]

    @property
    def prepared(self) -> Prepared:
        return self.manifest.prepared[self.name]

    @cached_property
    def extraction(self) -> Extraction | None:
        return extraction_of(self.setup, self.prepared)

    def modules(self) -> list[str]:
        """For its shards and its cells alike, since `onmar run` forks both from one server."""
        found = [f"{__package__}.cell_run"]
        experiment = self.manifest.experiment
        if any(experiment.approach(name).learns for name in experiment.approaches):
            found.append("onmar.pipeline.approaches.learners")
        if not self.setup.plugin:  # A plug-in is imported by each worker, since it may not survive a fork.
            found.append(APPLICATIONS[self.setup.application].module)
        if self.setup.settings.backbone_names():
            found.append("onmar.pipeline.backbones.extractor")
        return found

    def check_cache(self) -> None:
        if self._damage:
            raise InputError(self._damage)

    @cached_property
    def _damage(self) -> str | None:
        try:
            verify_cache(self.setup, self.prepared)
        except InputError as error:
            return str(error)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker maps the data for itself, and is not sent a copy."""
        return Pair, (self.folder, self.manifest, self.name)
