"""All that is checked and cached before a core-hour is spent, and the only step that may use the network."""

from importlib.util import find_spec
from pathlib import Path

from ..pipeline.applications import module_of
from ..pipeline.cell import Cell
from ..pipeline.datasets.cache import Dataset, open_prepared, prepare
from ..pipeline.errors import InputError
from ..pipeline.experiment import Experiment, Setup
from ..pipeline.manifest import Manifest, Prepared, read_manifest, write_manifest
from ..pipeline.problem import Problem
from .claims import Ledger
from .survey import take_survey


def prepare_experiment(experiment: Experiment, known: dict[str, Prepared] | None = None) -> Manifest:
    """Pairs whose `known` cache is intact do not need their source files any more."""
    for setup in experiment.setups.values():
        module_of(setup.application)
        if setup.settings.landscape_engine == "pflacco" and not find_spec("pflacco"):
            raise InputError(
                'landscape_engine = "pflacco" needs pflacco: run `pip install numdifftools pyDOE SALib`, '
                "then `pip install --no-deps pflacco==1.2.2`"
            )
    prepared = {}
    for pair, setup in experiment.setups.items():
        dataset = _dataset(setup, (known or {}).get(pair))
        try:
            _ = Problem(setup, dataset, run=0).folds
        except InputError as error:
            raise InputError(f"dataset {setup.dataset}: {error}") from None
        prepared[pair] = Prepared(str(dataset.folder), dataset.fingerprint)
    return Manifest(experiment, experiment.setups, prepared)


def _dataset(setup: Setup, known: Prepared | None) -> Dataset:
    if known:
        try:
            return open_prepared(Path(known.folder), known.fingerprint)
        except InputError:
            pass  # Purged or moved, so it is made again. `adopt` checks that it comes out the same.
    return prepare(setup.dataset, setup.data)


def adopt(ledger: Ledger, manifest: Manifest, *, write: bool = True) -> Manifest:
    """Makes the folder hold this experiment, keeping every cell that it holds already."""
    folder = ledger.folder
    if not folder.manifest.exists():
        if any(folder.listing("results")):
            raise InputError(f"{folder.root} holds results but no manifest.json to say what they are results of")
        try:
            if write:
                write_manifest(folder, manifest, exclusive=True)
            return manifest
        except FileExistsError:
            pass  # Another call was first.
    stored = read_manifest(folder)
    claimed = {Cell.parse(name) for claim in ledger.claims() for names in claim.tasks for name in names}
    alive = take_survey(ledger, claimed).having("running", "queued")
    saved = [cell for kind in ("checkpoints", "results") for cell, _ in folder.listing(kind)]
    merged = stored.merged(manifest, [*alive, *saved], folder.root)
    if write:
        write_manifest(folder, merged)
    return merged
