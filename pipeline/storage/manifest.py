"""manifest.json: the resolved experiment that a folder holds, and the rules by which it may change."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..approaches import with_plugins
from ..common import atomic, provenance
from ..common.errors import InputError
from ..config.plugins import Plugins
from ..experiment.cell import Cell
from ..experiment.grid import Experiment, Setup
from ..experiment.problem import Prepared
from .folder import Folder
from .origin import Origin, parse_origin

FORMAT = 2


class LostManifest(InputError):
    """An experiment's manifest is missing or damaged. The experiment file can rebuild it."""


@dataclass(frozen=True)
class Manifest:
    experiment: Experiment
    # Both by Cell.pair. They keep pairs that have left the experiment, whose cells may be finished or in the queue.
    setups: dict[str, Setup]
    prepared: dict[str, Prepared]
    digests: dict[str, str] = field(default_factory=dict)  # Of each plug-in, when its first cell was started.
    # The pairs that a job is still to prepare. What `prepared` holds of them is the data of their earlier cells.
    unprepared: tuple[str, ...] = ()

    def origin(self, pair: str) -> Origin:
        return Origin(self.setups[pair], self.prepared.get(pair), self.digests)

    def changes_since(self, cell: Cell, stored: str) -> list[str]:
        """Between the origin that one of the cell's files gives and this experiment. A file of format 1 gives none."""
        origin = parse_origin(cell.pair, stored)
        return list(origin.changes(self.origin(cell.pair), self._unread(cell.approach))) if origin else []

    def merged(self, newer: "Manifest", started: Iterable[Cell], where: Path) -> "Manifest":
        """Refuses a change under which the cells that are done or under way would have come out differently."""
        kinds = {cell._replace(run=0) for cell in started}
        differences = {
            f"{cell.pair}: {change}"
            for cell in kinds
            if cell.pair in self.setups and cell.pair in newer.setups
            for change in self.origin(cell.pair).changes(newer.origin(cell.pair), self._unread(cell.approach))
        }
        if differences:
            raise InputError(
                f"{where} holds cells that this change would alter:\n  "
                + "\n  ".join(sorted(differences))
                + "\nGive this experiment another --out folder or, if the change was yours, undo it."
            )
        in_use = {name for cell in kinds for name in (cell.application, cell.approach)}
        digests = newer.digests | {name: digest for name, digest in self.digests.items() if name in in_use}
        experiment = replace(newer.experiment, plugins=self.experiment.plugins.updated(newer.experiment.plugins))
        setups, prepared = self.setups | newer.setups, self.prepared | newer.prepared
        return Manifest(experiment, setups, prepared, digests, newer.unprepared)

    def _unread(self, approach: str) -> frozenset[str]:
        known = with_plugins(self.experiment.plugins).get(approach)
        return known.unread_settings if known else frozenset()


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
        "unprepared": manifest.unprepared,
        "code": provenance.code(),
        "versions": provenance.versions(),
    }
    atomic.write_text(folder.manifest, json.dumps(record, indent=2) + "\n", exclusive=exclusive)


def read_manifest(folder: Folder) -> Manifest:
    if folder.holds_a_model():
        raise InputError(f"{folder.root} holds a model, and no experiment; `onmar templates show` describes it")
    if not folder.manifest.is_file():
        if folder.holds_work():
            raise _lost(folder, "is missing")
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
        return Manifest(experiment, setups, prepared, record.get("digests", {}), tuple(record.get("unprepared", ())))
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}"
        if folder.holds_work() or not folder.manifest.stat().st_size:
            raise _lost(folder, f"is damaged ({cause})") from None
        raise InputError(f"{folder.manifest} is damaged, or is not onmar's ({cause}); choose another folder") from None


def _lost(folder: Folder, state: str) -> LostManifest:
    return LostManifest(
        f"{folder.manifest} {state}. Give the experiment file to `onmar run` or `onmar submit` again, with the same "
        "--out folder. That rebuilds the manifest and keeps the finished cells."
    )
