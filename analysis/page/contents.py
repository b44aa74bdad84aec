"""The order of the report's sections, and those that describe how the approaches behaved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from ..figures import gates, overview, progress, scores, streams, sweeps
from ..loading.curves import Progress
from ..loading.study import Study, metric_name
from ..loading.sweeps import sweeps_of
from ..statistics import summaries
from .answers import Answer
from .cautions import crowding
from .designs import designs_section
from .evidence import ranks_section, results_section, runs_section, tests_section
from .parts import Picture, Section, file_name, picture
from .tables import Table

_MOST_PANELS = 9
_CURVES: dict[Progress, tuple[str, str]] = {
    "cpu_seconds": ("progress-cpu", "score against CPU time"),
    "evaluations": ("progress-evaluations", "score against evaluations"),
    "timestep": ("learning-curves", "learning curves"),
}


def sections(study: Study, answers: Sequence[Answer], tests: pd.DataFrame) -> list[Section]:
    """One that the study cannot support comes back with no picture and no table."""
    found = (
        results_section(study, answers),
        _streams(study),
        _progress(study),
        _sweeps(study),
        runs_section(study),
        tests_section(study, tests),
        ranks_section(study, tests),
        _time(study),
        _gates(study),
        designs_section(study),
    )
    return [replace(each, tables=[table for table in each.tables if len(table.frame)]) for each in found]


def _streams(study: Study) -> Section:
    pictures = []
    rows = []
    for pair, traced in study.trace_summaries.items():
        if len(traced.windows):
            draw = partial(streams.over_time, windows=traced.windows, metric=study.metric(*pair))
            pictures.append(
                Picture(file_name("windows", *pair), f"{' on '.join(pair)}: score over time", draw, is_main=True)
            )
            means = traced.windows.astype(float).groupby("approach", sort=False).mean()
            rows += [(pair[1], name, *each) for name, each in means.iterrows()]
    frame = pd.DataFrame(rows, columns=["dataset", "approach", "mean", "previous_label", "share_searched"])
    lead = "Each row was predicted before it was learned. Repeating the previous label is the baseline to beat."
    return Section("streams", "Streams", lead, pictures, [Table("windows", "Mean score of the windows", "", frame)])


def _progress(study: Study) -> Section:
    pictures = []
    for application, _ in study.applications():
        traced = {pair[1]: each for pair, each in study.trace_summaries.items() if pair[0] == application}
        for axis, (kind, what) in _CURVES.items():
            panels = [
                progress.Panel(dataset, study.metric(application, dataset), each.curves[axis])
                for dataset, each in traced.items()
            ]
            for page, start in enumerate(range(0, len(panels), _MOST_PANELS), 1):
                draw = partial(progress.curves, panels=panels[start : start + _MOST_PANELS], progress=axis)
                scope = f"{application} on {panels[0].dataset}" if len(panels) == 1 else application
                name = file_name(kind if page == 1 else f"{kind}-{page}", application)
                pictures.append(Picture(name, f"{scope}: {what}", draw, is_main=True))
    lead = (
        "A line is the mean test score over the runs, and its band is the 95% interval. At each point, a run counts "
        "with the state that it would have reported then."
    )
    return Section("progress", "Progress", lead, pictures)


def _sweeps(study: Study) -> Section:
    pictures = []
    for sweep in sweeps_of(study.manifest.experiment.variants) if study.manifest else ():
        for pair, rows in study.pairs():
            if study.cost and rows.approach.isin(sweep.variants).any():
                metric = study.metric(*pair)
                draw = partial(
                    sweeps.score_and_cost,
                    sweep=sweep,
                    rows=rows,
                    metric=metric,
                    cost=study.cost,
                    reference=study.reference,
                )
                title = f"{' on '.join(pair)}: the effect of {sweep.key} on {sweep.table}"
                name = file_name("sweep", sweep.table, sweep.key.replace("_", "-"), *pair)
                pictures.append(Picture(name, title, draw, is_main=True))
    return Section("sweeps", "Sweeps", "A point is a mean over the runs, and its bar is the 95% interval.", pictures)


def _time(study: Study) -> Section:
    pictures = []
    tables = []
    for pair, rows in study.pairs():
        if study.cost and rows[study.cost].notna().any():
            metric = study.metric(*pair)
            draw = partial(scores.score_against_cost, rows=rows, metric=metric, cost=study.cost)
            pictures.append(picture("cost", pair, "final score against cost, with 95% intervals", draw))
    stages = summaries.stage_seconds(study)
    for application, rows in study.applications():
        scope = (application,)
        timed = rows.dropna(subset="seconds") if study.has("seconds") else rows[:0]
        metrics = study.metrics_of(rows)
        if len(timed):
            pictures.append(picture("runtime", scope, "runtime", partial(scores.runtime_boxes, rows=timed)))
        if len(timed) and all(metric.is_share for metric in metrics):
            gains = summaries.gain_per_second(timed)
            what = f"{metric_name(metrics)} gained per second, from 0 (least) to 1 (most)"
            pictures.append(picture("gain", scope, what, partial(overview.gain_heatmap, gains=gains)))
            frame = gains.rename_axis(columns=None).reset_index(allow_duplicates=True)
            note = "The final score minus a constant prediction's, if that is known, divided by the runtime."
            tables.append(
                Table(file_name("gain", application), f"{application}: {what}", note, frame, by_approach=True)
            )
        own = stages[stages.application == application] if len(stages) else stages
        if len(own):
            means = own.groupby("approach", sort=False).mean(numeric_only=True)
            pictures.append(
                picture("stages", scope, "where the time went", partial(overview.stage_bars, seconds=means))
            )
    lead = "A run's time is what it would cost alone, without queueing or lost work." if study.manifest else ""
    lead += crowding(study)
    return Section("time", "Time", lead, pictures, [*tables, Table("stages", "Mean seconds in each stage", "", stages)])


def _gates(study: Study) -> Section:
    pictures = []
    for pair, traced in study.trace_summaries.items():
        if traced.examples:
            draw = partial(gates.predictions, examples=traced.examples, metric=study.metric(*pair))
            pictures.append(picture("predictions", pair, "predicted against actual score", draw))
        if len(traced.searched):
            draw = partial(gates.searches, shares=traced.searched)
            pictures.append(picture("searches", pair, "when each gate searched", draw))
    note = "Errors are in the metric's units. The optimism is above zero if the predictions were too hopeful."
    lead = (
        "A gate keeps the design if it predicts a score that is at least as good as its threshold. After a search, the "
        "actual score is the new design's."
    )
    table = Table("gates", "How often each gate reused the design", note, summaries.gates(study))
    return Section("gates", "Gates", lead, pictures, [table])
