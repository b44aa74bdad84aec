"""All that is checked and cached before a core-hour is spent, and the only step that may use the network."""

import json
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from ..backbones import BackboneSettings
from ..backbones.extraction import share_features
from ..backbones.weights import are_intact, cached_weights, verify_weights
from ..common.errors import InputError
from ..common.formatting import count
from ..common.terminal import MESSAGES, print_warnings
from ..datasets.cache import READER_VERSION, RECORD_FILE, Dataset, open_prepared, open_verified
from ..datasets.integrity import DamagedCache
from ..datasets.locate import prepare, split_reader_version
from ..engine.application import ACCURACIES, gives_probabilities
from ..experiment.grid import Experiment, Setup
from ..experiment.problem import Prepared, Problem, extraction_of, open_problem
from ..tabular import is_table_file
from .manifest import Manifest
from .policy_use import check_policies, chosen_policy, setups_with_a_policy
from .sources import download_sources, located_here, preparation_is_heavy, supersedes

__all__ = [
    "check_engine",
    "check_extras",
    "check_probabilities",
    "download_sources",
    "plugin_digests",
    "preparation_is_heavy",
    "prepare_downloaded",
    "prepare_experiment",
    "prepare_pair",
    "verify_cache",
]


def prepare_experiment(
    experiment: Experiment, known: Mapping[str, Prepared] | None = None, *, skip_unavailable: bool = False
) -> Manifest:
    """Fills the cache, and repairs what is damaged in it. Features are extracted later.

    Pairs whose `known` cache is intact do not need their source files any more. With `skip_unavailable`, the
    manifest's experiment lacks the datasets that cannot be fetched.
    """
    known = known or {}
    check_extras(experiment)
    check_policies(experiment)
    return prepare_downloaded(download_sources(experiment, known, skip_unavailable=skip_unavailable), known)


def prepare_downloaded(experiment: Experiment, known: Mapping[str, Prepared]) -> Manifest:
    """As `prepare_experiment`, of the experiment that `download_sources` has returned."""
    prepared = {}
    by_inputs: dict[str, Prepared] = {}
    complaints = []
    announced = set()
    with_a_policy = setups_with_a_policy(experiment)
    for name, setup in experiment.setups_in_use().items():
        try:
            check_engine(setup)
            inputs = json.dumps([inputs_of(setup), known.get(name)])
            if inputs not in by_inputs:
                is_new = name not in known and setup.dataset not in announced
                by_inputs[inputs] = prepare_pair(setup, known.get(name), quiet=not is_new)
            prepared[name] = by_inputs[inputs]
            if name in with_a_policy:
                prepared[name] = _with_its_policy(setup, prepared[name])
            announced.add(setup.dataset)
            _check_metric(experiment, name, setup, prepared[name])
        except InputError as error:
            complaints.append(str(error))
    try:
        digests = plugin_digests(experiment)
    except InputError as error:
        complaints.append(str(error))
    if complaints:  # All at once, since each may take the user a day to put right.
        raise InputError("\n".join(dict.fromkeys(complaints)))
    return Manifest(experiment, experiment.all_setups(), prepared, digests)


def _check_metric(experiment: Experiment, name: str, setup: Setup, prepared: Prepared) -> None:
    """Apart from `prepare_pair`, since it depends on the approaches."""
    cells = [cell for cell in experiment.first_runs() if experiment.setup_name(cell) == name]
    folds = {fold for cell in cells for fold in experiment.approach(cell.approach).folds}
    problem = Problem(setup, open_prepared(Path(prepared.folder), prepared.fingerprint), 0)
    try:
        problem.check_metric(sorted(folds, reverse=True))
    except InputError as error:
        raise InputError(f"dataset {setup.dataset}: {error}") from None


def _with_its_policy(setup: Setup, prepared: Prepared) -> Prepared:
    problem = Problem(setup, open_prepared(Path(prepared.folder), prepared.fingerprint), 0)
    return prepared._replace(policy=chosen_policy(problem, setup.dataset))


def inputs_of(setup: Setup) -> list[object]:
    """All that `prepare_pair` depends on. Most variants have the same as their pair."""
    found: list[object] = [setup.pair, setup.medium, setup.data.largest_size]
    settings = setup.settings
    if isinstance(settings, BackboneSettings):
        found += [settings.backbones, settings.weights, settings.input_size, settings.inception_size]
        found += [settings.frames_per_clip(), settings.needs_pixels()]
    return found


def verify_cache(setup: Setup, prepared: Prepared) -> None:
    """Reads all that the pair's cells would read from the cache, and raises InputError if any of it is damaged.

    Changes nothing, and does not import torch. Features that are still to be extracted are no fault.
    """
    open_verified(Path(prepared.folder), prepared.fingerprint)
    for file in prepared.weights.values():
        verify_weights(Path(file))
    extraction = extraction_of(setup, prepared)
    if extraction:
        extraction.verify()


def plugin_digests(experiment: Experiment) -> dict[str, str]:
    """Imports those that the grid uses."""
    for setup in experiment.setups.values():
        if setup.plugin:
            setup.builder()
    cells = experiment.first_runs()
    return {name: plugin.digest() for cell in cells for name, plugin in experiment.plugins_of(cell).items()}


def check_extras(experiment: Experiment) -> None:
    """Refuses an approach whose library is not installed."""
    for name in experiment.approaches:
        extra = experiment.approach(name).extra
        if extra and not find_spec(extra):
            raise InputError(f"the approach {name} needs the library {extra}: run `pip install 'onmar[{extra}]'`")


def check_probabilities(setups: Iterable[Setup]) -> None:
    """Imports a user's application, but only if its metric needs probabilities."""
    for setup in setups:
        if setup.plugin and setup.metric.needs == "probabilities" and not gives_probabilities(setup.builder()):
            raise InputError(
                f"{setup.metric.name} needs probabilities, and {setup.application} has no method predict_proba"
            )


def check_engine(setup: Setup) -> None:
    """Refuses a setup that needs something which is not installed, or which a user's application does not have."""
    check_probabilities([setup])
    if setup.settings.landscape_engine == "pflacco" and not find_spec("pflacco"):
        raise InputError(
            'landscape_engine = "pflacco" needs pflacco: run `pip install numdifftools pyDOE SALib`, '
            "then `pip install --no-deps pflacco==1.2.2`"
        )


def prepare_pair(setup: Setup, known: Prepared | None, *, quiet: bool = False, as_trained: bool = False) -> Prepared:
    """With `as_trained`, an intact `known` cache is used even if this version would read its source differently."""
    check_engine(setup)
    dataset = _known_dataset(setup, known, as_trained) if known else None
    if dataset is None:
        dataset = _dataset_from_source(setup)
    if dataset.targets is not None and setup.metric.name not in ACCURACIES:
        raise InputError(
            f"dataset {setup.dataset}: an example can have several classes, so the metric must be "
            f"{' or '.join(ACCURACIES)}, and not {setup.metric.name}"
        )
    if not quiet:
        _announce(setup.dataset, dataset)
    prepared = Prepared(str(dataset.folder), dataset.fingerprint, _weights(setup, known))
    try:
        extraction = extraction_of(setup, prepared)
        if extraction:
            _take_over_features(dataset)
            extraction.discard_damaged()
        problem = Problem(setup, dataset, 0) if extraction and extraction.due() else open_problem(setup, prepared, 0)
        _ = problem.folds  # Refuses data that cannot be split.
    except InputError as error:
        raise InputError(f"dataset {setup.dataset}: {error}") from None
    return prepared


def _known_dataset(setup: Setup, known: Prepared, as_trained: bool) -> Dataset | None:
    """None if it has to be read from its source again. The manifest then checks that it comes out the same."""
    try:
        dataset = open_verified(Path(known.folder), known.fingerprint)
    except DamagedCache:
        return None
    if as_trained or dataset.reader_version >= READER_VERSION:
        return dataset
    located = located_here(setup)
    if located and supersedes(located, known.folder):
        return None
    if located is None or located.reader_version > dataset.reader_version:
        MESSAGES.print(
            f"warning: dataset {setup.dataset}: going on with the copy that an earlier version of onmar prepared. "
            "Its source files have changed or are gone, so onmar cannot check that they were read correctly.",
            style="yellow",
        )
    return dataset


def _dataset_from_source(setup: Setup) -> Dataset:
    try:
        return prepare(setup.dataset, setup.data, setup.medium)
    except InputError as error:
        if setup.plugin and setup.medium == "images" and is_table_file(setup.data.path or ""):
            raise InputError(f'{error}. If it is a table, give {setup.application} medium = "tables"') from None
        raise


def _announce(name: str, dataset: Dataset) -> None:
    print_warnings(f"dataset {name}: {warning}" for warning in dataset.warnings)
    if dataset.problems:
        skipped = count(len(dataset.problems), "problem")
        MESSAGES.print(f"dataset {name}: skipping {skipped}, listed in {dataset.folder / RECORD_FILE}")


def _weights(setup: Setup, known: Prepared | None) -> dict[str, str]:
    if not isinstance(setup.settings, BackboneSettings):
        return {}
    files = {}
    for backbone in setup.settings.backbones:
        stored = known.weights.get(backbone) if known else None
        if stored and are_intact(Path(stored)):
            files[backbone] = stored
        else:
            files[backbone] = str(cached_weights(backbone, setup.settings.weights.get(backbone)))
    return files


def _take_over_features(dataset: Dataset) -> None:
    """Features take hours to extract. Those of the first release hold, if it read the same files to the same data."""
    older = dataset.folder.with_name(split_reader_version(dataset.folder)[0])
    if older == dataset.folder:
        return
    try:
        open_prepared(older, dataset.fingerprint)
    except InputError:
        return
    share_features(older, dataset.folder)
