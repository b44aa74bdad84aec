"""A look at the scores of a grid with `stop_when_decided`."""

import pandas as pd

from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.reading import read_cells
from ...pipeline.storage.stops import Stops
from ..loading.study import Study
from .boundaries import Boundaries
from .contrasts import DatasetScores, Scores
from .stopping import course_of

_COLUMNS = ["application", "dataset", "approach", "run", "test_score"]


def look_at(folder: Folder, manifest: Manifest) -> Stops:
    stored = {cell for cell, _ in folder.listing("results")}
    done = [cell for cell in manifest.experiment.cells() if cell in stored]
    results, _ = read_cells(folder, manifest, "results", done, _COLUMNS)
    return stops_of(manifest.experiment, pd.DataFrame(columns=_COLUMNS) if results is None else results)


def stops_of_study(study: Study) -> Stops:
    return stops_of(study.manifest.experiment, study.results) if study.manifest else Stops()


def stops_of(experiment: Experiment, results: pd.DataFrame) -> Stops:
    stops = Stops()
    names = list(experiment.approaches)
    for pair, setup in experiment.setups.items() if experiment.stop_when_decided else ():
        looks = experiment.looks_of(pair)
        rows = results[(results.application == setup.application) & (results.dataset == setup.dataset)]
        table = rows.pivot(index="run", columns="approach", values="test_score")
        values = table.reindex(index=range(looks[-1]), columns=names).to_numpy(float)
        scores = Scores(names, [DatasetScores(setup.dataset, setup.metric, values, Boundaries(looks))])
        begun = (rows.groupby("approach").run.max() + 1).to_dict()
        stops.runs[pair], stops.stopped[pair] = course_of(scores, experiment.reference, experiment.margin, begun)
    return stops
