"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator

import pandas as pd

from ...pipeline.common.formatting import some
from ..loading.study import PAIR, Study
from ..statistics.inference import ALPHA, smallest_p
from ..statistics.summaries import gates


def cautions(study: Study) -> list[str]:
    return [*study.gaps, *_flaws(study), *_power(study), *_chance(study), *_gates(study), *_mixtures(study)]


def _names(rows: pd.DataFrame, columns: list[str] = PAIR) -> str:
    return some(["/".join(row) for row in rows[columns].drop_duplicates().to_numpy()])


def _flaws(study: Study) -> Iterator[str]:
    results = study.results
    for column, value, warning in (
        ("select_on", "test", "Designs were selected on the test data, which inflates test accuracy"),
        ("random_weights", True, "Backbones had random weights, so accuracies say nothing of pretrained ones"),
        ("dataset", "synthetic-clips", "The data is synthetic, and only shows that the machinery works"),
        ("pruning_fallback", True, "No design of OffMAR's first phase reached theta_p, so it kept the best tenth"),
    ):
        if not study.has(column):
            continue
        rows = results[results[column].eq(value)]
        if len(rows):
            yield f"{warning}: {_names(rows)}."


def _power(study: Study) -> Iterator[str]:
    floors = []  # The smallest p-value that each application and dataset can reach, with its name.
    comparisons = 0
    for pair, rows in study.pairs():
        sizes = sorted(rows.approach.value_counts())
        if len(sizes) > 1:
            floors.append((smallest_p(*sizes[:2]), "/".join(pair)))
            comparisons += len(sizes) * (len(sizes) - 1) // 2
    hopeless = []
    uncorrected = []
    for floor, name in floors:
        if floor >= ALPHA:
            hopeless.append(name)
        elif floor * comparisons >= ALPHA:
            uncorrected.append(name)
    if hopeless:
        yield f"Too few runs for a test to reach {ALPHA}, so equal ranks show nothing: {some(hopeless)}."
    if uncorrected:
        needed = next(runs for runs in range(4, 100) if smallest_p(runs, runs) * comparisons < ALPHA)
        yield (
            f"Too few runs for a test to reach {ALPHA} after Holm's correction, which for {comparisons:,} "
            f"comparisons takes at least {needed}: {some(uncorrected)}."
        )


def _chance(study: Study) -> Iterator[str]:
    if study.has("chance"):
        cells = [*PAIR, "approach"]
        means = study.results.groupby(cells, sort=False)[["score", "chance"]].mean().reset_index()
        poor = means[means.score <= means.chance + 1e-9]
        if len(poor):
            yield f"No better than always answering the majority class: {_names(poor, cells)}."


def _gates(study: Study) -> Iterator[str]:
    table = gates(study)
    cells = [*PAIR, "approach"]
    never = table[table.reused == 0] if len(table) else table
    if len(never):
        yield (
            "A gate never reused a design, so the approach was the baseline plus overhead; lower theta_p or use "
            f"theta_p_relative: {_names(never, cells)}."
        )
    always = table[table.reused == table.asked] if len(table) else table
    if len(always):
        yield f"A gate always reused the design, so its meta-learner decided nothing: {_names(always, cells)}."
    if study.has("gate_asked"):
        onmar = study.results[study.results.approach.str.startswith("onmar-")]
        unasked = onmar[onmar.gate_asked == 0]
        if len(unasked):
            yield f"A gate was never asked, since the run ends by theta_t: {_names(unasked)}."


def _mixtures(study: Study) -> Iterator[str]:
    if study.has("seconds", "cpu_seconds"):
        timed = study.results.dropna(subset=["seconds", "cpu_seconds"])
        totals = timed.groupby(PAIR, sort=False)[["seconds", "cpu_seconds"]].sum()
        crowded = totals[totals.seconds > 1.3 * totals.cpu_seconds].reset_index()
        if len(crowded):
            yield f"Runtimes are well above CPU times, as on a crowded machine; compare CPU times: {_names(crowded)}."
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
