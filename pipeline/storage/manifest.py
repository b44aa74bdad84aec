"""manifest.json: the resolved experiment that a folder holds, and the rules by which it may change."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..approaches import with_plugins
from ..common import atomic, provenance
from ..common.errors import InputError
from ..config.plugins import Plugins
from ..config.settings import SOURCE_KEYS
from ..experiment.cell import Cell
from ..experiment.grid import MEMBER, Experiment, Setup
from ..experiment.problem import Prepared
from .data_changes import advice_on, data_change
from .folder import Folder

FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    experiment: Experiment
    # Both by Cell.pair. They keep pairs that have left the experiment, whose finished cells are still in the folder.
    setups: dict[str, Setup]
    prepared: dict[str, Prepared]
    digests: dict[str, str] = field(default_factory=dict)  # Of each plug-in, when its first cell was started.

    @property
    def is_a_model(self) -> bool:
        """Whether the folder is from `templates fit`, and its cells are a model's members."""
        return self.experiment.approaches == (MEMBER,)

    def merged(self, newer: "Manifest", started: Sequence[Cell], where: Path) -> "Manifest":
        """Refuses a change under which the cells that are done or under way would have come out differently."""
        differences, known = set[str](), with_plugins(self.experiment.plugins)
        for pair, approach in {(cell.pair, cell.approach) for cell in started}:
            unread = known[approach].unread_settings if approach in known else frozenset()
            if pair in self.setups and pair in newer.setups:
                differences.update(f"{pair}: {change}" for change in self._changes(newer, pair, unread))
        if differences:
            raise InputError(
                f"{where} holds cells that this change would alter:\n  "
                + "\n  ".join(sorted(differences))
                + "\nUndo the change, or give the changed experiment another --out folder."
            )
        in_use = {name for cell in started for name in (cell.application, cell.approach)}
        digests = newer.digests | {name: digest for name, digest in self.digests.items() if name in in_use}
        return Manifest(newer.experiment, self.setups | newer.setups, self.prepared | newer.prepared, digests)

    def _changes(self, newer: "Manifest", pair: str, unread: frozenset[str]) -> Iterator[str]:
        old, new = (_flat(manifest.setups[pair]) for manifest in (self, newer))
        for key in (old.keys() | new.keys()) - SOURCE_KEYS - unread:
            if old.get(key) != new.get(key):
                was, now = ("not set" if side.get(key) is None else json.dumps(side[key]) for side in (old, new))
                yield f"{key} was {was} and is now {now}{advice_on(key, old)}"
        if self.prepared[pair].fingerprint != newer.prepared[pair].fingerprint:
            yield data_change(self.prepared[pair], newer.prepared[pair])
        for backbone, file in self.prepared[pair].weights.items():
            if Path(file).name != Path(newer.prepared[pair].weights.get(backbone, file)).name:
                yield f"the weights of {backbone} have changed"


def _flat(setup: Setup) -> dict[str, Any]:
    record = setup.as_record()
    return {"seed": record["seed"], **record["settings"], **record["data"]}


def write_manifest(folder: Folder, manifest: Manifest, *, exclusive: bool = False) -> None:
    experiment = manifest.experiment
    record = {
        "format": FORMAT,
        "experiment": {
            "name": experiment.name,
            "runs": experiment.runs,
            "approaches": experiment.approaches,
            "pairs": list(experiment.setups),
            "checkpoint_minutes": experiment.checkpoint_minutes,
            "share_work": experiment.share_work,
            "keep_models": experiment.keep_models,
            "plugins": experiment.plugins.model_dump(),
        },
        "setups": {pair: setup.as_record() for pair, setup in manifest.setups.items()},
        "prepared": {pair: prepared._asdict() for pair, prepared in manifest.prepared.items()},
        "digests": manifest.digests,
        "code": provenance.code(),
        "versions": provenance.versions(),
    }
    atomic.write_text(folder.manifest, json.dumps(record, indent=2) + "\n", exclusive=exclusive)


def read_manifest(folder: Folder) -> Manifest:
    if not folder.manifest.is_file():
        raise InputError(f"{folder.root} holds no experiment: it has no manifest.json")
    try:
        record = json.loads(folder.manifest.read_text())
        if record["format"] > FORMAT:
            raise InputError(f"{folder.manifest} has format {record['format']}, which needs a newer onmar")
        setups = {pair: Setup.from_record(pair, setup) for pair, setup in record["setups"].items()}
        grid = record["experiment"]
        experiment = Experiment(
            grid["name"],
            grid["runs"],
            tuple(grid["approaches"]),
            {pair: setups[pair] for pair in grid["pairs"]},
            grid["checkpoint_minutes"],
            grid["share_work"],
            grid.get("keep_models", False),
            Plugins.model_validate(grid.get("plugins", {})),
        )
        prepared = {pair: Prepared(**found) for pair, found in record["prepared"].items()}
        return Manifest(experiment, setups, prepared, record.get("digests", {}))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder.manifest} is damaged, or is not onmar's ({type(error).__name__}: {error})") from None
