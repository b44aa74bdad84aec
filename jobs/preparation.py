"""All that is checked and cached before a core-hour is spent, and the only step that may use the network."""

from importlib.util import find_spec
from pathlib import Path

from ..pipeline.applications import APPLICATIONS
from ..pipeline.backbones import BackboneSettings
from ..pipeline.backbones.weights import cached_weights
from ..pipeline.cell import Cell
from ..pipeline.datasets.cache import Dataset, open_prepared
from ..pipeline.datasets.locate import prepare
from ..pipeline.errors import InputError
from ..pipeline.experiment import Experiment, Setup
from ..pipeline.manifest import Manifest, Prepared, read_manifest, write_manifest
from ..pipeline.problem import Problem, extraction_of, open_problem
from ..pipeline.terminal import MESSAGES
from ..pipeline.wording import count
from .claims import Ledger
from .shards import is_shard
from .survey import take_survey


def prepare_experiment(experiment: Experiment, known: dict[str, Prepared] | None = None) -> Manifest:
    """Pairs whose `known` cache is intact do not need their source files any more. Features are extracted later."""
    prepared, complaints = {}, []
    for pair, setup in experiment.setups.items():
        try:
            prepared[pair] = _prepare(setup, (known or {}).get(pair))
        except InputError as error:
            complaints.append(str(error))
    if complaints:  # All at once, since each may take the user a day to put right.
        raise InputError("\n".join(dict.fromkeys(complaints)))
    return Manifest(experiment, experiment.setups, prepared)


def _prepare(setup: Setup, known: Prepared | None) -> Prepared:
    settings, weights = setup.settings, {}
    if settings.landscape_engine == "pflacco" and not find_spec("pflacco"):
        raise InputError(
            'landscape_engine = "pflacco" needs pflacco: run `pip install numdifftools pyDOE SALib`, '
            "then `pip install --no-deps pflacco==1.2.2`"
        )
    dataset = _dataset(setup, known)
    if dataset.problems and not known:
        skipped = count(len(dataset.problems), "problem")
        MESSAGES.print(f"dataset {setup.dataset}: skipping {skipped}, listed in {dataset.folder / 'dataset.json'}")
    if isinstance(settings, BackboneSettings):
        for name in settings.backbones:
            kept = known.weights.get(name) if known else None
            weights[name] = (
                kept if kept and Path(kept).is_file() else str(cached_weights(name, settings.weights.get(name)))
            )
    prepared = Prepared(str(dataset.folder), dataset.fingerprint, weights)
    try:
        extraction = extraction_of(setup, prepared)
        _ = (Problem(setup, dataset, 0) if extraction and extraction.due() else open_problem(setup, prepared, 0)).folds
    except InputError as error:
        raise InputError(f"dataset {setup.dataset}: {error}") from None
    return prepared


def _dataset(setup: Setup, known: Prepared | None) -> Dataset:
    if known:
        try:
            return open_prepared(Path(known.folder), known.fingerprint)
        except InputError:
            pass  # Purged or moved, so it is made again. `adopt` checks that it comes out the same.
    return prepare(setup.dataset, setup.data, APPLICATIONS[setup.application].medium)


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
    alive = take_survey(ledger, [cell for cell in claimed if not is_shard(cell)]).having("running", "queued")
    saved = [cell for kind in ("checkpoints", "results") for cell, _ in folder.listing(kind)]
    merged = stored.merged(manifest, [*alive, *saved], folder.root)
    if write:
        write_manifest(folder, merged)
    return merged
