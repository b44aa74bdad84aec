"""All that is checked and cached before a core-hour is spent, and the only step that may use the network."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..backbones import BackboneSettings
from ..backbones.weights import cached_weights
from ..common.errors import InputError
from ..common.formatting import count
from ..common.terminal import MESSAGES
from ..datasets.cache import Dataset, open_prepared
from ..datasets.locate import prepare
from ..experiment.grid import Experiment, Setup
from ..experiment.problem import Prepared, Problem, extraction_of, open_problem
from ..tabular import SUFFIXES
from .manifest import Manifest


def prepare_experiment(experiment: Experiment, known: dict[str, Prepared] | None = None) -> Manifest:
    """Pairs whose `known` cache is intact do not need their source files any more. Features are extracted later."""
    prepared, complaints = {}, []
    for pair, setup in experiment.setups.items():
        try:
            prepared[pair] = prepare_pair(setup, (known or {}).get(pair))
        except InputError as error:
            complaints.append(str(error))
    try:
        digests = plugin_digests(experiment)
    except InputError as error:
        complaints.append(str(error))
    if complaints:  # All at once, since each may take the user a day to put right.
        raise InputError("\n".join(dict.fromkeys(complaints)))
    return Manifest(experiment, experiment.setups, prepared, digests)


def plugin_digests(experiment: Experiment) -> dict[str, str]:
    """Imports those that the grid uses."""
    for setup in experiment.setups.values():
        if setup.plugin:
            setup.builder()
    cells = replace(experiment, runs=1).cells()
    return {name: plugin.digest() for cell in cells for name, plugin in experiment.plugins_of(cell).items()}


def check_engine(setup: Setup) -> None:
    if setup.settings.landscape_engine == "pflacco" and not find_spec("pflacco"):
        raise InputError(
            'landscape_engine = "pflacco" needs pflacco: run `pip install numdifftools pyDOE SALib`, '
            "then `pip install --no-deps pflacco==1.2.2`"
        )


def prepare_pair(setup: Setup, known: Prepared | None) -> Prepared:
    check_engine(setup)
    settings, dataset, weights = setup.settings, _dataset(setup, known), {}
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
    try:
        return prepare(setup.dataset, setup.data, setup.medium)
    except InputError as error:
        if setup.plugin and setup.medium == "images" and Path(setup.data.path or "").suffix.lower() in SUFFIXES:
            raise InputError(f'{error}. If it is a table, give {setup.application} medium = "tables"') from None
        raise
