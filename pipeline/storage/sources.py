"""The files that an experiment needs: which are still to be fetched, and how much work reading them will be.

Everything here is light enough for a cluster's login node.
"""

from collections.abc import Mapping
from pathlib import Path

from ..backbones import BackboneSettings
from ..backbones.weights import are_intact, cached_weights, needs_download
from ..common.errors import InputError
from ..common.formatting import some
from ..common.terminal import print_warnings
from ..datasets.availability import Unavailable, fetch_files, files_here, is_built_in
from ..datasets.cache import READER_VERSION, open_verified
from ..datasets.integrity import DamagedCache
from ..datasets.locate import Located, split_reader_version
from ..datasets.named import NAMED
from ..datasets.workload import is_heavy, workload_of_download, workload_of_files
from ..experiment.grid import Experiment, Setup
from ..experiment.problem import Prepared


def download_sources(
    experiment: Experiment, known: Mapping[str, Prepared] | None = None, *, skip_unavailable: bool = False
) -> Experiment:
    """Downloads the datasets and the pretrained weights, after which `prepare_experiment` needs no network.

    Returns the experiment, less the datasets that `skip_unavailable` leaves out. `known` is a stored manifest's
    `prepared`: a pair whose cache is intact needs no source files.
    """
    known = known or {}
    unavailable, downloadable = _missing_datasets(experiment, known)
    if skip_unavailable or not unavailable:  # Otherwise the user should hear of it now, not after hours of downloads.
        for name, setup in downloadable.items():
            try:
                fetch_files(name, setup.data)
            except Unavailable as error:
                unavailable[name] = str(error)
        downloadable = {}

    rest = [pair for pair, setup in experiment.setups.items() if setup.dataset not in unavailable]
    if unavailable and not (skip_unavailable and rest):
        lines = [f"dataset {name}: {cause}" for name, cause in unavailable.items()]
        lines += _fetch_weights(experiment, known, check_only=True)
        if rest:
            lines.append(_offer_to_skip(list(unavailable), list(downloadable)))
        raise InputError("\n".join(lines))
    print_warnings(f"going on without the dataset {name}: {cause}" for name, cause in unavailable.items())

    experiment = experiment.only(rest)
    complaints = _fetch_weights(experiment, known, check_only=False)
    if complaints:
        raise InputError("\n".join(complaints))
    return experiment


def _readings(setups: Mapping[str, Setup], known: Mapping[str, Prepared]) -> list[tuple[Setup, Prepared | None]]:
    """One setup for each way in which a dataset is read, with what the cache held of it. Variants mostly add none."""
    found = {}
    for name, setup in setups.items():
        stored = known.get(name)
        found[setup.dataset, setup.medium, stored.folder if stored else None] = setup, stored
    return list(found.values())


def _missing_datasets(experiment: Experiment, known: Mapping[str, Prepared]) -> tuple[dict[str, str], dict[str, Setup]]:
    """Those that onmar cannot fetch, each with the cause, and those that it can."""
    unavailable, downloadable = {}, {}
    for setup, stored in _readings(experiment.setups_in_use(), known):
        cause = ""
        try:
            if is_built_in(setup.dataset, setup.data) or files_here(setup.dataset, setup.data):
                continue
        except Unavailable as error:
            cause = str(error)
        if stored:
            try:
                open_verified(Path(stored.folder), stored.fingerprint)
                continue
            except DamagedCache as damage:
                if cause:
                    cause = f"{damage.finding}. To make it again, onmar needs the dataset's own files, but {cause}"
        if cause:
            unavailable[setup.dataset] = cause
        else:
            downloadable[setup.dataset] = setup
    return unavailable, downloadable


def _offer_to_skip(unavailable: list[str], not_yet_downloaded: list[str]) -> str:
    offer = f"To go on without {some(unavailable, len(unavailable))}, add --skip-unavailable to the command."
    if not_yet_downloaded:
        offer += f" onmar will then download {some(not_yet_downloaded, len(not_yet_downloaded))}."
    return offer


def _fetch_weights(experiment: Experiment, known: Mapping[str, Prepared], *, check_only: bool) -> list[str]:
    """Returns a complaint for each backbone whose weights cannot be had."""
    complaints: dict[tuple[str, str | None], str | None] = {}
    for name, setup in experiment.setups_in_use().items():
        if not isinstance(setup.settings, BackboneSettings):
            continue
        for backbone in setup.settings.backbones:
            source = setup.settings.weights.get(backbone)
            if (backbone, source) in complaints:
                continue
            complaints[backbone, source] = None
            stored = known[name].weights.get(backbone) if name in known else None
            if stored and are_intact(Path(stored)):
                continue
            try:
                if needs_download(backbone, source) and not check_only:
                    cached_weights(backbone, source)
            except InputError as error:
                complaints[backbone, source] = str(error)
                if stored:
                    complaints[backbone, source] = f"the cached file {stored} is missing or damaged, and {error}"
    return [complaint for complaint in complaints.values() if complaint]


def located_here(setup: Setup) -> Located | None:
    """None if the dataset's files are not on this machine. Downloads nothing."""
    if is_built_in(setup.dataset, setup.data):
        return Located(setup.dataset, setup.data, setup.medium, None)
    try:
        root = files_here(setup.dataset, setup.data)
    except Unavailable:
        return None
    return Located(setup.dataset, setup.data, setup.medium, root) if root else None


def supersedes(located: Located, folder: str) -> bool:
    """Whether that folder of the cache holds these very files, as an earlier version of onmar read them."""
    name, version = split_reader_version(folder)
    if version >= READER_VERSION:  # Listing the files of a large dataset takes long.
        return False
    return version < located.reader_version and name == split_reader_version(located.folder)[0]


def preparation_is_heavy(experiment: Experiment, known: Mapping[str, Prepared] | None = None) -> bool:
    """Whether what `prepare_experiment` still has to read is too much for a login node. Downloads nothing."""
    workloads = {}
    for setup, stored in _readings(experiment.setups_in_use(), known or {}):
        located = located_here(setup)
        is_outdated = stored and located and supersedes(located, stored.folder)
        if stored and not is_outdated and _is_intact(Path(stored.folder), stored.fingerprint):
            continue
        if located is None:
            if setup.data.path is None:
                workloads[setup.dataset] = workload_of_download(NAMED[setup.dataset])
        elif located.folder.name not in workloads and not _is_intact(located.folder):
            workloads[located.folder.name] = workload_of_files(located.entries, setup.medium)
    return is_heavy(workloads.values())


def _is_intact(folder: Path, fingerprint: str | None = None) -> bool:
    try:
        open_verified(folder, fingerprint)
    except DamagedCache:
        return False
    return True
