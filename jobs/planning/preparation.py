"""Where an experiment's data is prepared: on this machine, or in a first job, since login nodes forbid heavy work."""

import multiprocessing
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial

from ...pipeline.common.errors import InputError
from ...pipeline.experiment.grid import Experiment
from ...pipeline.experiment.problem import Prepared
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.preparation import plugin_digests, prepare_experiment
from ...pipeline.storage.sources import download_sources, preparation_is_heavy
from ..execution.children import NoAnswer, call_in_a_child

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
    in_a_job = "SLURM_JOB_ID" in os.environ or "PBS_JOBID" in os.environ
    if place == Place.JOB or (place == Place.AUTO and not in_a_job and preparation_is_heavy(experiment, known)):
        pairs = [
            pair
            for pair, setup in experiment.setups.items()
            if pair not in known or preparation_is_heavy(replace(experiment, setups={pair: setup}), known)
        ]
        if pairs:
            return Manifest(experiment, experiment.setups, {}, plugin_digests(experiment), tuple(pairs))
    return prepare_experiment(experiment, known)


def still_prepared(manifest: Manifest) -> dict[str, Prepared]:
    return {pair: prepared for pair, prepared in manifest.prepared.items() if pair not in manifest.unprepared}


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
