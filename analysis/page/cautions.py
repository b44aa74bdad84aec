"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator

import pandas as pd

from ...pipeline.approaches.learned import NOTHING_TO_GAIN
from ...pipeline.common.formatting import count, some
from ..loading.study import PAIR, Study
from ..statistics.inference import without_noise
from ..statistics.looking import stops_of_study
from ..statistics.summaries import gates
from .fairness import unequal_terms
from .stopping import redesign

_SPENT = 0.75


def cautions(study: Study) -> list[str]:
    of_folders = [
        f"In {part.name}: {caution}" if study.parts else caution
        for part in study.folders
        for caution in (*_missing(part), *redesign(part))
    ]
    checks = (unequal_terms, _flaws, _chance, _budgets, _gates, _mixtures)
    return [*study.gaps, *of_folders, *(caution for check in checks for caution in check(study))]


def _missing(study: Study) -> Iterator[str]:
    stops = stops_of_study(study)
    missing = [cell for cell in study.missing if not stops.is_stopped(cell)]
    if missing and study.manifest:
        cells = len(study.manifest.experiment.cells()) - len(study.missing) + len(missing)
        yield (
            f"{len(missing):,} of {count(cells, 'cell')} without a result yet. Quick cells finish first, so times may "
            f"be too low: {some(missing)}."
        )


def _names(rows: pd.DataFrame, columns: list[str] = PAIR) -> str:
    return some(["/".join(row) for row in rows[columns].drop_duplicates().to_numpy()])


def _flaws(study: Study) -> Iterator[str]:
    results = study.results
    for column, value, warning in (
        ("select_on", "test", "Designs were selected on the test data, which flatters the test scores"),
        ("random_weights", True, "Backbones had random weights, so the scores say nothing of pretrained ones"),
        ("dataset", "synthetic-clips", "The data is synthetic, and only shows that the machinery works"),
        ("pruning_fallback", True, "No design of OffMAR's first phase reached theta_p, so it kept the best tenth"),
    ):
        if not study.has(column):
            continue
        rows = results[results[column].eq(value)]
        if len(rows):
            yield f"{warning}: {_names(rows)}."


def _chance(study: Study) -> Iterator[str]:
    if study.has("chance_score"):
        cells = [*PAIR, "approach"]
        gains = study.signed(study.results, "test_score") - study.signed(study.results, "chance_score")
        means = study.results.assign(gain=gains).groupby(cells, sort=False).gain.mean().reset_index()
        poor = means[without_noise(means.gain.to_numpy()) <= 0]
        if len(poor):
            yield f"These are no better than a constant prediction: {_names(poor, cells)}."


def _budgets(study: Study) -> Iterator[str]:
    if study.has("budget", "evaluations"):
        short = study.results[study.results.evaluations < _SPENT * study.results.budget]
        if study.has("stopped"):
            short = short[short.stopped != NOTHING_TO_GAIN]  # That saving is meant.
        if len(short):
            reasons = f" ({some(short.stopped.dropna().unique())})" if study.has("stopped") else ""
            names = _names(short, [*PAIR, "approach"])
            yield f"Some runs spent less than three quarters of their budget{reasons}: {names}."


def _gates(study: Study) -> Iterator[str]:
    table = gates(study)
    cells = [*PAIR, "approach"]
    never = table[table.reused == 0] if len(table) else table
    if len(never):
        yield (
            "A gate never reused a design, so the approach was the baseline plus overhead. Give it a more lenient "
            f"theta_p or theta_p_relative: {_names(never, cells)}."
        )
    always = table[table.reused == table.asked] if len(table) else table
    if len(always):
        yield f"A gate always reused the design, so its predictions decided nothing: {_names(always, cells)}."
    if study.has("gate_asked"):
        onmar = study.results[study.results.approach.map(study.base_of).str.startswith("onmar-")]
        unasked = onmar[onmar.gate_asked == 0]
        if len(unasked):
            yield f"A gate was never asked, since the run ends by theta_t: {_names(unasked)}."


def crowding(study: Study) -> str:
    """The answer uses CPU times, so this matters only beside the runtimes."""
    if not study.has("seconds", "cpu_seconds"):
        return ""
    timed = study.results.dropna(subset=["seconds", "cpu_seconds"])
    totals = timed.groupby(PAIR, sort=False)[["seconds", "cpu_seconds"]].sum()
    crowded = totals[totals.seconds > 1.3 * totals.cpu_seconds].reset_index()
    if not len(crowded):
        return ""
    return f" Runtimes are well above CPU times, as on a crowded machine, so compare CPU times: {_names(crowded)}."


def _mixtures(study: Study) -> Iterator[str]:
    for column, warning in (
        ("cpu_model", "Runtimes come from different CPU models, and may not be comparable"),
        ("code", "Cells were computed with different versions of the code or its libraries"),
    ):
        if study.has(column):
            kinds = study.results[column].dropna().str.split(" + ", regex=False).explode().value_counts()
            # A plug-in stands as name@digest, and is only held against other versions of itself.
            plugins = kinds.index.str.extract(r"^(\S+)@\w+$", expand=False).fillna("")
            kinds = kinds[plugins.duplicated(keep=False)]
            if len(kinds):
                yield f"{warning}: {some([f'{kind} ({cells:,})' for kind, cells in kinds.items()])}."
