"""A look at the scores of a grid with `stop_when_decided`."""

import pandas as pd

from ...pipeline.engine.metrics import Metric
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.reading import read_cells
from ...pipeline.storage.stops import Stops
from ..loading.study import Study, approaches_in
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
    if study.manifest:
        return stops_of(study.manifest.experiment, study.results)
    stops, rule = Stops(), study.stated_rule
    for pair, rows in study.pairs():
        if rule and pair in rule.looks and rule.reference in set(rows.approach):
            scores = _scores(rows, approaches_in(rows), study.metric(*pair), rule.looks[pair])
            name = "/".join(pair)
            stops.runs[name], stops.stopped[name] = course_of(scores, str(rule.reference), rule.margin, _begun(rows))
    return stops


def stops_of(experiment: Experiment, results: pd.DataFrame) -> Stops:
    stops = Stops()
    for pair, setup in experiment.setups.items() if experiment.stop_when_decided else ():
        rows = results[(results.application == setup.application) & (results.dataset == setup.dataset)]
        scores = _scores(rows, list(experiment.approaches), setup.metric, experiment.looks_of(pair))
        stops.runs[pair], stops.stopped[pair] = course_of(scores, experiment.reference, experiment.margin, _begun(rows))
    return stops


def _scores(rows: pd.DataFrame, approaches: list[str], metric: Metric, looks: tuple[int, ...]) -> Scores:
    """Of one dataset, with a row for every run that it may have."""
    table = rows.pivot(index="run", columns="approach", values="test_score")
    values = table.reindex(index=range(looks[-1]), columns=approaches).to_numpy(float)
    return Scores(approaches, [DatasetScores("", metric, values, Boundaries(looks))])


def _begun(rows: pd.DataFrame) -> dict[str, int]:
    return (rows.groupby("approach").run.max() + 1).to_dict()
