"""What the cells of one application on one dataset have in common.

A variant that changes the application's own settings has a Pair of its own, since its inputs and costs differ.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...pipeline.applications import APPLICATIONS
from ...pipeline.backbones import BackboneSettings
from ...pipeline.backbones.extraction import Extraction
from ...pipeline.common.errors import InputError
from ...pipeline.config.settings import APPROACH_KEYS
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Setup
from ...pipeline.experiment.problem import Prepared, extraction_of
from ...pipeline.storage import sharing
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.preparation import verify_cache

# They decide how often a cell searches, and how widely. They do not change the time or memory of one evaluation.
_OF_THE_RULE = {key for key in APPROACH_KEYS if not key.startswith("landscape_")} | {"population", "generations"}


@dataclass(frozen=True, eq=False)
class Pair:
    folder: Folder
    manifest: Manifest
    name: str  # Of the first of its setups.

    @property
    def setup(self) -> Setup:
        return self.manifest.setups[self.name]

    @property
    def prepared(self) -> Prepared:
        return self.manifest.prepared[self.name]

    @property
    def extracts(self) -> bool:
        """Whether its cells read features. Unlike `extraction`, this does not open the cache."""
        prepared = self.manifest.prepared.get(self.name)
        return bool(prepared and prepared.weights) and isinstance(self.setup.settings, BackboneSettings)

    @cached_property
    def extraction(self) -> Extraction | None:
        return extraction_of(self.setup, self.prepared) if self.extracts else None

    @cached_property
    def _stem_keys(self) -> dict[str, str | None]:
        return {}

    def stem_key(self, cell: Cell) -> str | None:
        """Kept for each approach, since packing asks it of every run."""
        if cell.approach not in self._stem_keys:
            self._stem_keys[cell.approach] = sharing.stem_key(self.manifest, cell)
        return self._stem_keys[cell.approach]

    def modules(self) -> list[str]:
        """For its shards and its cells alike, since `onmar run` forks both from one server."""
        found = [f"{__package__}.cell_run"]
        experiment = self.manifest.experiment
        approaches = [experiment.approach(name) for name in experiment.approaches]
        if any(approach.learns for approach in approaches):
            found.append("onmar.pipeline.approaches.learners")
        if any(approach.uses_a_policy for approach in approaches):
            found.append("xgboost")
        found += [approach.extra for approach in approaches if approach.extra]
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


def pairs_of(folder: Folder, manifest: Manifest) -> dict[str, Pair]:
    """By the name of each setup. Those that differ only in their rule or in the size of their GA have the same one."""
    alike: dict[str, Pair] = {}
    found = {}
    for name, setup in manifest.setups.items():
        settings = setup.settings.model_dump(exclude={"datasets", *_OF_THE_RULE})
        prepared = manifest.prepared.get(name)
        key = json.dumps([setup.pair, settings, prepared and prepared._replace(policy=None)], sort_keys=True)
        found[name] = alike.setdefault(key, Pair(folder, manifest, name))
    return found
