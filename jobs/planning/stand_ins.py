"""An experiment that can be timed without a download: noise for the named datasets and weights that are not here."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...pipeline.backbones import RANDOM, BackboneSettings
from ...pipeline.backbones.weights import needs_download
from ...pipeline.datasets.availability import Unavailable, folder_here
from ...pipeline.datasets.stand_ins import SHAPES, stand_in
from ...pipeline.experiment.grid import Experiment, Setup
from ...pipeline.experiment.problem import Prepared


class Offline(NamedTuple):
    experiment: Experiment
    known: dict[str, Prepared]  # The stand-ins, by the name of each setup that uses one.


def offline(experiment: Experiment, scratch: Path, *, skip_unavailable: bool) -> Offline:
    """With `skip_unavailable`, a dataset that onmar cannot fetch gets none, so that it is left out as in a run."""
    made: dict[str, Prepared] = {}
    known = {}
    for name, setup in experiment.setups_in_use().items():
        if _is_absent(setup, skip_unavailable):
            key = f"{setup.dataset} {setup.data.model_dump_json()}"
            if key not in made:
                dataset = stand_in(setup.dataset, setup.data, scratch / str(len(made)))
                made[key] = Prepared(str(dataset.folder), dataset.fingerprint)
            known[name] = made[key]
    setups, varied = (
        {name: _with_weights_at_hand(setup) for name, setup in each.items()}
        for each in (experiment.setups, experiment.varied)
    )
    return Offline(replace(experiment, setups=setups, varied=varied), known)


def _is_absent(setup: Setup, skip_unavailable: bool) -> bool:
    if setup.data.path or setup.dataset not in SHAPES:
        return False
    try:
        return folder_here(setup.dataset) is None
    except Unavailable:
        return not skip_unavailable


def _with_weights_at_hand(setup: Setup) -> Setup:
    """Random weights take as long as trained ones."""
    settings = setup.settings
    if not isinstance(settings, BackboneSettings):
        return setup
    lacking = [name for name in settings.backbones if needs_download(name, settings.weights.get(name))]
    weights = settings.weights | dict.fromkeys(lacking, RANDOM)
    return replace(setup, settings=settings.model_copy(update={"weights": weights}))
