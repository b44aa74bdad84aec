"""Where approaches did not compete on equal terms: a plug-in's own rules and spending, or another folder's settings."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from ...pipeline.common.formatting import some
from ...pipeline.engine.timestep import CUT_OFF
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment
from ..loading.study import PAIR, Study
from .settings_used import DATA_KEYS, SEARCH_KEYS, settings_used
from .wording import with_verb

_CURE = "Set keeps_to_budget = true under [plugins], and onmar treats it as it does its own approaches with a budget."


def unequal_terms(study: Study) -> Iterator[str]:
    if study.manifest:
        yield from _plugins(study, study.manifest.experiment)
    yield from _folders(study)


def _plugins(study: Study, experiment: Experiment) -> Iterator[str]:
    own = study.results[study.results.approach.map(study.base_of).isin(experiment.plugins.approaches)]
    if study.has("stopped") and len(cut := own.approach[own.stopped == CUT_OFF].unique()):
        yield f"{some(list(cut))} asked for more than the budget, and went no further once that was spent."
    budgeted = study.reporting_their_best(study.results)
    overspent: dict[str, tuple[int, int]] = {}
    other_state = {}
    for (application, dataset, name), rows in own.groupby([*PAIR, "approach"], sort=False):
        cell = Cell(application, dataset, name, 0)
        if experiment.approach(name).keeps_to_a_budget or _is_a_gate(rows, has_rivals=bool(budgeted)):
            continue
        budget = experiment.setup_of(cell).settings.most_evaluations
        if study.has("evaluations") and rows.evaluations.max() > budget:
            overspent.setdefault(name, (int(rows.evaluations.max()), budget))
        other_state[name] = True
    for name, (most, budget) in overspent.items():
        yield f"{name} made up to {most:,} evaluations, or {most / budget:.1f} times the budget of {budget:,}. {_CURE}"
    if budgeted and (others := [name for name in other_state if name not in overspent]):
        yield (
            f"{with_verb(others, 'is', 'are')} scored by the last state, and {some(budgeted)} by the best on "
            f"validation, which is usually higher. {_CURE}"
        )


def _is_a_gate(rows: pd.DataFrame, has_rivals: bool) -> bool:
    """Cells of an earlier version do not say whether they had one. Rivals with a budget suggest not."""
    if "gate_searches" in rows and rows.gate_searches.notna().any():
        return bool(rows.gate_searches.max() > 0)
    return not has_rivals


def _folders(study: Study) -> Iterator[str]:
    """A setting counts if cells of both folders used it."""
    values: dict[tuple[str, str], dict[str, object]] = defaultdict(dict)
    for part in study.parts:
        assert part.manifest
        experiment = part.manifest.experiment
        for cell in experiment.first_runs():
            setup, approach = experiment.setups[cell.pair], experiment.approach(cell.approach)
            is_own_rule = part.base_of(cell.approach) in experiment.plugins.approaches
            doubtful = (approach.reads | SEARCH_KEYS) - {"budget"} if is_own_rule else set()
            for key, value in settings_used(setup, approach).items():
                if key not in DATA_KEYS | doubtful:
                    values[cell.pair, key][part.name] = value
    pairs = defaultdict(list)
    for (pair, key), by_folder in values.items():
        if len(set(map(repr, by_folder.values()))) > 1:
            pairs[f"{key} is {some([f'{value} in {name}' for name, value in by_folder.items()])}"].append(pair)
    for difference, where in pairs.items():
        yield f"The folders' settings differ on {some(where)}: {difference}."
