"""manifest.json: the resolved experiment that a folder holds, and the rules by which it may change."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..common import atomic, provenance
from ..common.errors import InputError
from ..config.plugins import Plugins
from ..engine.approach import Approach
from ..experiment.cell import Cell
from ..experiment.grid import DEFAULT_MARGIN, Experiment, Setup, Variant, default_reference
from ..experiment.problem import Prepared
from .folder import Folder
from .origin import Origin, parse_origin

FORMAT = 5


class LostManifest(InputError):
    """An experiment's manifest is missing or damaged. The experiment file can rebuild it."""


@dataclass(frozen=True)
class Manifest:
    experiment: Experiment
    # Both by the setup's name. They keep the pairs and variants that have left the experiment, whose cells may be
    # finished or in the queue.
    setups: dict[str, Setup]
    prepared: dict[str, Prepared]
    digests: dict[str, str] = field(default_factory=dict)  # The version of each plug-in that its cells run.
    # The setups that a job is still to prepare. What `prepared` holds of them is the data of their earlier cells.
    unprepared: tuple[str, ...] = ()
    redesigned: bool = False  # Whether the stopping rule was set or changed after some cells had started.

    def setup_name(self, cell: Cell) -> str:
        own = f"{cell.pair}/{cell.approach}"
        return own if own in self.setups else cell.pair

    def setup_of(self, cell: Cell) -> Setup:
        return self.setups[self.setup_name(cell)]

    def prepared_for(self, cell: Cell) -> Prepared:
        return self.prepared[self.setup_name(cell)]

    def approach_of(self, cell: Cell) -> Approach:
        return self.experiment.approach(self.setup_of(cell).variant_of or cell.approach)

    def defines(self, cell: Cell) -> bool:
        """Whether it says how to compute the cell, which may have left the experiment."""
        setup = self.setups.get(self.setup_name(cell))
        return setup is not None and (setup.variant_of or cell.approach) in self.experiment.known_approaches

    def origin(self, setup_name: str) -> Origin:
        return Origin(self.setups[setup_name], self.prepared.get(setup_name), self.digests)

    def origin_of(self, cell: Cell) -> Origin:
        origin = self.origin(self.setup_name(cell))
        if origin.prepared and origin.prepared.policy and not self.approach_of(cell).uses_a_policy:
            return replace(origin, prepared=origin.prepared._replace(policy=None))
        return origin

    def with_plugins(self, plugins: Plugins) -> "Manifest":
        def changed(setups: dict[str, Setup]) -> dict[str, Setup]:
            return {name: setup.with_plugins(plugins) for name, setup in setups.items()}

        own = self.experiment
        experiment = replace(own, plugins=plugins, setups=changed(own.setups), varied=changed(own.varied))
        return replace(self, experiment=experiment, setups=changed(self.setups))

    def changes_since(self, cell: Cell, stored: str) -> list[str]:
        """Between the origin that one of the cell's files gives and this experiment. A file of format 1 gives none."""
        origin = parse_origin(cell.pair, stored)
        return self._changes(cell, origin) if origin else []

    def _changes(self, cell: Cell, earlier: Origin) -> list[str]:
        return list(earlier.changes(self.origin_of(cell), self.approach_of(cell).unread_settings))

    def merged(self, newer: "Manifest", started: Iterable[Cell], where: Path) -> "Manifest":
        """Refuses a change under which the cells that are done or under way would have come out differently."""
        kinds = [cell for cell in {cell._replace(run=0) for cell in started} if self.defines(cell)]
        in_use = {name for cell in kinds for name in self.experiment.plugins_of(cell, self.setup_of(cell))}
        digests = newer.digests | {name: digest for name, digest in self.digests.items() if name in in_use}
        plugins = self.experiment.plugins.updated(newer.experiment.plugins)
        begun = {key for cell in kinds for key in self.experiment.plugin_keys(cell, self.setup_of(cell)).values()}
        for key in begun - newer.experiment.plugins_in_use().keys():  # Its cells may be in the queue.
            plugins = plugins.replaced(key, self.experiment.plugins.at(key))
        experiment = replace(newer.experiment, plugins=plugins)
        # A plug-in may have taken the name of a variant.
        plain = set(experiment.approaches) - experiment.variants.keys()
        gone = {f"{pair}/{name}" for pair in self.setups for name in plain}
        setups = {name: setup for name, setup in (self.setups | newer.setups).items() if name not in gone}
        prepared = {name: each for name, each in (self.prepared | newer.prepared).items() if name not in gone}
        for name in prepared.keys() & self.prepared.keys():  # Cells of `learned` may outlive its place in the file.
            prepared[name] = prepared[name]._replace(policy=prepared[name].policy or self.prepared[name].policy)
        redesigned = self.redesigned or _changes_the_stopping(self.experiment, experiment, kinds)
        merged = Manifest(experiment, setups, prepared, digests, newer.unprepared, redesigned)
        differences = {
            f"{merged.setup_name(cell)}: {change}"
            for cell in kinds
            for change in merged._changes(cell, self.origin_of(cell))
        }
        if differences:
            raise InputError(
                f"{where} holds cells that this change would alter:\n  "
                + "\n  ".join(sorted(differences))
                + "\nGive this experiment another --out folder or, if the change was yours, undo it."
                + " With --redo APPROACH, that approach's cells are set aside and computed again."
                + (" A changed variant can also take a new name." if experiment.variants else "")
            )
        return merged


def _changes_the_stopping(before: Experiment, after: Experiment, started: Iterable[Cell]) -> bool:
    def rule(experiment: Experiment, pair: str) -> list[object]:
        return [experiment.stop_when_decided, experiment.looks_of(pair), experiment.margin, experiment.reference]

    pairs = {cell.pair for cell in started} & after.setups.keys()
    drops_some = not set(before.approaches) <= set(after.approaches)  # That loosens the correction for the others.
    return after.stop_when_decided and any(drops_some or rule(before, pair) != rule(after, pair) for pair in pairs)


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
            "keep_evaluations": experiment.keep_evaluations,
            "plugins": experiment.plugins.model_dump(),
            "reference": experiment.reference,
            "variants": {name: asdict(variant) for name, variant in experiment.variants.items()},
            "own_runs": experiment.own_runs,
            "core_hours": experiment.core_hours,
            "stop_when_decided": experiment.stop_when_decided,
            "margin": experiment.margin,
            "file": experiment.file,
        },
        "setups": {name: setup.as_record() for name, setup in manifest.setups.items()},
        "prepared": {name: prepared.as_record() for name, prepared in manifest.prepared.items()},
        "digests": manifest.digests,
        "unprepared": manifest.unprepared,
        "redesigned": manifest.redesigned,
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
        setups = {name: Setup.from_record(name, setup) for name, setup in record["setups"].items()}
        experiment = _experiment(record["experiment"], setups)
        prepared = {name: Prepared.from_record(found) for name, found in record["prepared"].items()}
        digests, unprepared = record.get("digests", {}), tuple(record.get("unprepared", ()))
        manifest = Manifest(experiment, setups, prepared, digests, unprepared, record.get("redesigned", False))
        return manifest.with_plugins(experiment.plugins.kept_in(folder.plugins))
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}"
        if folder.holds_work() or not folder.manifest.stat().st_size:
            raise _lost(folder, f"is damaged ({cause})") from None
        raise InputError(f"{folder.manifest} is damaged, or is not onmar's ({cause}); choose another folder") from None


def _experiment(grid: dict[str, Any], setups: dict[str, Setup]) -> Experiment:
    variants = {name: Variant(**variant) for name, variant in grid.get("variants", {}).items()}
    varied = [f"{pair}/{variant}" for pair in grid["pairs"] for variant in variants]
    return Experiment(
        name=grid["name"],
        runs=grid["runs"],
        approaches=tuple(grid["approaches"]),
        setups={pair: setups[pair] for pair in grid["pairs"]},
        checkpoint_minutes=grid["checkpoint_minutes"],
        share_work=grid["share_work"],
        keep_models=grid.get("keep_models", False),
        keep_evaluations=grid.get("keep_evaluations", True),
        plugins=Plugins.model_validate(grid.get("plugins", {})),
        reference=grid.get("reference") or default_reference(grid["approaches"]),
        variants=variants,
        varied={name: setups[name] for name in varied},
        own_runs=grid.get("own_runs", {}),
        core_hours=grid.get("core_hours"),
        stop_when_decided=grid.get("stop_when_decided", False),
        margin=grid.get("margin", DEFAULT_MARGIN),
        file=grid.get("file"),
    )


def _lost(folder: Folder, state: str) -> LostManifest:
    return LostManifest(
        f"{folder.manifest} {state}. Give the experiment file to `onmar run` or `onmar submit` again, with the same "
        "--out folder. That rebuilds the manifest and keeps the finished cells."
    )
