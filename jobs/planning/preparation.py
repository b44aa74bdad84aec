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
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.preparation import plugin_digests, prepare_experiment
from ...pipeline.storage.sources import download_sources, preparation_is_heavy
from ..execution.children import NoAnswer, call_in_a_child
from ..state.ledger import Ledger
from ..state.reconcile import reconcile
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
    _try_importing_plugins(experiment)
    experiment = download_sources(experiment, known, skip_unavailable=skip_unavailable)
    if place == Place.JOB or (place == Place.AUTO and not _in_a_job() and preparation_is_heavy(experiment, known)):
        pairs = [
            pair
            for pair, setup in experiment.setups.items()
            if pair not in known or preparation_is_heavy(replace(experiment, setups={pair: setup}), known)
        ]
        if pairs:
            return Manifest(experiment, experiment.setups, {}, plugin_digests(experiment), tuple(pairs))
    return prepare_experiment(experiment, known)


def would_overload_a_login_node(experiment: Experiment) -> bool:
    on_a_cluster = shutil.which("sbatch") or shutil.which("qsub")
    return bool(on_a_cluster) and not _in_a_job() and preparation_is_heavy(experiment)


def _in_a_job() -> bool:
    return "SLURM_JOB_ID" in os.environ or "PBS_JOBID" in os.environ


def prepared_again(ledger: Ledger, place: Place, *, write: bool, skip_unavailable: bool) -> Grid:
    """For `resume`: the data of unfinished cells may have been purged from the cache, or never have been prepared."""
    while True:
        stored = read_manifest(ledger.folder)
        stored = reconcile(ledger, stored, stored.experiment, write=write)  # Damaged results count as unfinished.
        unfinished = stored.unprepared or _unfinished_pairs(Grid(ledger.folder, stored))
        setups = {pair: setup for pair, setup in stored.experiment.setups.items() if pair in unfinished}
        if not setups:
            return Grid(ledger.folder, stored)
        known = {pair: prepared for pair, prepared in stored.prepared.items() if pair not in stored.unprepared}
        part = replace(stored.experiment, setups=setups)
        manifest = prepare_for_submission(part, known, place, skip_unavailable=skip_unavailable)
        if write and read_manifest(ledger.folder) != stored:
            continue  # The experiment was submitted again, with changes, while its data was being prepared.
        skipped = frozenset(setups.keys() - manifest.setups.keys())
        digests_hold = manifest.digests.items() <= stored.digests.items()
        if manifest.prepared.items() <= known.items() and digests_hold and not (manifest.unprepared or skipped):
            return Grid(ledger.folder, stored)
        return Grid(ledger.folder, reconcile(ledger, manifest, stored.experiment, write=write), skipped)


def _unfinished_pairs(grid: Grid) -> set[str]:
    exists = Listing()
    return {work.group for work in grid.work() if not work.is_done(exists)}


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
