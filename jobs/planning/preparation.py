"""Where an experiment's data is prepared: on this machine, or in a first job, since login nodes forbid heavy work."""

import multiprocessing
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial

from ...pipeline.common.errors import InputError
from ...pipeline.experiment.grid import Experiment
from ...pipeline.experiment.problem import Prepared
from ...pipeline.storage.audit import audit
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.policy_use import check_policies
from ...pipeline.storage.preparation import check_extras, plugin_digests, prepare_downloaded
from ...pipeline.storage.sources import download_sources, preparation_is_heavy
from ...pipeline.storage.stops import read_stops
from ..execution.children import NoAnswer, call_in_a_child
from ..state.ledger import Ledger
from ..state.reconcile import reconcile, skipped_pairs
from ..state.versions import Wishes
from ..work.base import Listing
from ..work.workloads import Grid

_IMPORT_PATIENCE_SECONDS = 300.0  # Large libraries load slowly from a busy file system.


class Place(StrEnum):
    AUTO = "auto"
    HERE = "here"
    JOB = "job"


def prepare_for_submission(
    experiment: Experiment, known: Mapping[str, Prepared], place: Place, *, skip_unavailable: bool = False
) -> Manifest:
    """Downloads are always made here, since compute nodes may have no network."""
    check_extras(experiment)
    check_policies(experiment, importing=False)
    _try_importing_plugins(experiment)
    experiment = download_sources(experiment, known, skip_unavailable=skip_unavailable)
    if place == Place.JOB or (place == Place.AUTO and not _in_a_job() and preparation_is_heavy(experiment, known)):
        heavy = {pair for pair in experiment.setups if known and preparation_is_heavy(experiment.only([pair]), known)}
        names = [name for name, setup in experiment.setups_in_use().items() if name not in known or setup.pair in heavy]
        if names:
            return Manifest(experiment, experiment.all_setups(), {}, plugin_digests(experiment), tuple(names))
    return prepare_downloaded(experiment, known)


def would_overload_a_login_node(experiment: Experiment) -> bool:
    on_a_cluster = shutil.which("sbatch") or shutil.which("qsub")
    return bool(on_a_cluster) and not _in_a_job() and preparation_is_heavy(experiment)


def _in_a_job() -> bool:
    return "SLURM_JOB_ID" in os.environ or "PBS_JOBID" in os.environ


def prepared_again(ledger: Ledger, place: Place, wishes: Wishes, *, write: bool, skip_unavailable: bool) -> Grid:
    """For `resume`: the data of unfinished cells may have been purged from the cache, or never have been prepared."""
    while True:
        stored = read_manifest(ledger.folder)
        files = audit(ledger.folder, stored)
        # This also sets damaged results aside.
        stored = reconcile(ledger, stored, stored.experiment, wishes, write=write, files=files)
        part = _unfinished_part(ledger.folder, stored)
        if not part.setups:
            return Grid(ledger.folder, stored)
        known = {name: prepared for name, prepared in stored.prepared.items() if name not in stored.unprepared}
        manifest = prepare_for_submission(part, known, place, skip_unavailable=skip_unavailable)
        if write and read_manifest(ledger.folder) != stored:
            continue  # The experiment was submitted again, with changes, while its data was being prepared.
        skipped = skipped_pairs(part, manifest)
        if manifest.prepared.items() <= known.items() and not (manifest.unprepared or skipped):
            return Grid(ledger.folder, stored)
        settled, files = Wishes(as_submitted=True), replace(files, damaged={})
        merged = reconcile(ledger, manifest, stored.experiment, settled, write=write, files=files)
        return Grid(ledger.folder, merged, skipped)


def _unfinished_part(folder: Folder, manifest: Manifest) -> Experiment:
    """The pairs and approaches whose data is still needed."""
    experiment, exists = manifest.experiment, Listing()
    stops = read_stops(folder, experiment)
    if manifest.unprepared:
        return experiment.only({manifest.setups[name].pair for name in manifest.unprepared})
    cells = [cell for cell in experiment.cells() if not (stops.is_stopped(cell) or folder.is_done(cell, exists))]
    unfinished = {cell.approach for cell in cells}
    approaches = tuple(name for name in experiment.approaches if name in unfinished)
    return replace(experiment.only({cell.pair for cell in cells}), approaches=approaches)


def _try_importing_plugins(experiment: Experiment) -> None:
    """Before this process does so. An ordinary error is left for that import to report."""
    plugins = experiment.plugins
    if not (plugins.applications or plugins.approaches or plugins.learners):
        return
    context = multiprocessing.get_context("spawn")
    try:
        list(call_in_a_child(context, [partial(_import_plugins, experiment)], _IMPORT_PATIENCE_SECONDS))
    except NoAnswer as outcome:
        raise InputError(f"importing the experiment's plug-ins {outcome}") from None


def _import_plugins(experiment: Experiment) -> None:
    with suppress(InputError):
        plugin_digests(experiment)
