"""python -m benchmarks.replication: make the tables and figures of docs/replication.md from the study's own tables.

`results.csv.gz` and `search-gains.csv` in docs/replication are copies of the report's tables of those names.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.analysis.figures.canvas import Canvas, label_rows
from onmar.analysis.figures.looks import looks_for
from onmar.analysis.figures.style import fonts_for, styled
from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.loading.study import AT_BEST, PAIR, Study
from onmar.analysis.statistics.contrasts import Basis, Contrast, scores_of
from onmar.analysis.statistics.paper_claims import Finding, findings
from onmar.analysis.statistics.published import ONMARS
from onmar.analysis.statistics.results_tables import against_the_reference
from onmar.analysis.statistics.scales import Scale
from onmar.analysis.statistics.standings import Outcome
from onmar.pipeline.experiment.file import load_experiment

from .harness import table, with_ends

PAGE = Path(__file__).parents[1] / "docs" / "replication.md"
FOLDER = PAGE.with_suffix("")
RESULTS = FOLDER / "results.csv.gz"
MARKDOWN_TABLE = re.compile(r"(?m)^\|.*(?:\n\|.*)+")
_APPLICATIONS = ("clustering", "cnn", "video")
_SHOWN_BY_DATASET = ("onmar-xgb", "last-score", "half-search", "learned")
_TIME = "cpu_seconds"


def _contrast(study: Study, application: str, approach: str, versus: str, column: str = "test_score") -> Contrast:
    rows = study.results[study.results.application == application]
    return scores_of(study, rows, [approach, versus], column).contrast(approach, versus, Basis.RUNS)


def _effect(contrast: Contrast) -> tuple[float, float, float]:
    """With its interval: the lead in points, or the change of the time in per cent."""
    sign = -1 if contrast.scale is Scale.PERCENT else 1
    effect, *ends = (sign * contrast.scale.ahead(each) for each in (contrast.lead, *contrast.interval))
    return effect, min(ends), max(ends)


def _in_figures(contrast: Contrast) -> str:
    if contrast.scale is Scale.PERCENT:
        return with_ends(*_effect(contrast), digits=0, unit="%")
    return with_ends(*_effect(contrast))


def _row(study: Study, label: str, approach: str, versus: str, column: str = "test_score") -> list[str]:
    return [label, *(_in_figures(_contrast(study, each, approach, versus, column)) for each in _APPLICATIONS)]


def _design(study: Study) -> str:
    ours, theirs = (
        {setup.application: setup.settings for setup in load_experiment(name).setups.values()}
        for name in ("replication", "paper")
    )
    runs = study.results.groupby([*PAIR, "approach"]).size()
    keys = ("timesteps", "population", "generations")
    rows = []
    for name in _APPLICATIONS:
        settings = [f"{getattr(ours[name], key)} ({getattr(theirs[name], key)})" for key in keys]
        fewest, most = runs[name].min(), runs[name].max()
        rows.append([name, *settings, f"{fewest} to {most}" if fewest < most else f"{most}"])
    return table(["", *keys, "runs"], rows)


def _verdict(finding: Finding) -> str:
    is_split = finding.verdict == "undecided" and any(each.vote == "split" for each in finding.tally.comparisons)
    return f"**{finding.verdict}**" + (", since the datasets disagree" if is_split else "")


def _claims(study: Study) -> str:
    found = {(each.claim, each.application): each for each in findings(study)}
    matches, is_faster, beats_offmar, ranks_first = dict.fromkeys(claim for claim, _ in found)

    def verdicts(claim: str) -> list[str]:
        return [f"**{claim}**", *(_verdict(found[claim, each]) for each in _APPLICATIONS)]

    def closest_rival(application: str) -> str:
        contrasts = [each.contrast for each in found[ranks_first, application].tally.comparisons]
        closest = min(contrasts, key=lambda each: each.lead)
        return f"{_in_figures(closest)}, `{closest.versus}`"

    rows = [
        verdicts(matches),
        *(_row(study, f"`{name}`", name, "baseline") for name in ONMARS),
        verdicts(is_faster),
        *(_row(study, f"`{name}`", name, "baseline", _TIME) for name in ONMARS),
        verdicts(beats_offmar),
        *(_row(study, f"`{name}`", name, name.replace("onmar", "offmar")) for name in ONMARS),
        verdicts(ranks_first),
        ["against the best of the other six", *map(closest_rival, _APPLICATIONS)],
    ]
    return table(["", *_APPLICATIONS], rows)


def _gates(study: Study) -> str:
    wasted = pd.read_csv(FOLDER / "search-gains.csv").groupby("application").gained_nothing.mean()
    rows = [
        _row(study, "`half-search` minus the baseline", "half-search", "baseline"),
        _row(study, "its CPU time", "half-search", "baseline", _TIME),
        ["evaluations in searches that gained nothing", *(f"{wasted[each]:.0%}" for each in _APPLICATIONS)],
        *(_row(study, f"`{name}` minus `last-score`", name, "last-score") for name in ONMARS),
        _row(study, "the CPU time of `onmar-xgb` against it", "onmar-xgb", "last-score", _TIME),
    ]
    return table(["", *_APPLICATIONS], rows)


def _learned(study: Study) -> str:
    outcomes = against_the_reference(study).query("approach == 'learned'")

    def tally(application: str) -> str:
        counts = Counter(outcomes.outcome[outcomes.application == application])
        text = ", ".join(f"{number} {outcome}" for outcome, number in counts.most_common())
        return text.replace(Outcome.UNDECIDED.value, "undecided")

    rows = [
        _row(study, "minus the baseline", "learned", "baseline"),
        _row(study, "minus the baseline's best state", "learned", "baseline", AT_BEST),
        _row(study, "CPU time", "learned", "baseline", _TIME),
        ["verdicts on the datasets", *map(tally, _APPLICATIONS)],
    ]
    return table(["`learned`", *_APPLICATIONS], rows)


def tables(study: Study) -> Iterator[str]:
    """In the page's order."""
    return (make(study) for make in (_design, _claims, _gates, _learned))


def _score_against_time(canvas: Canvas, study: Study) -> None:
    for axes, application in zip(canvas.panels(3, 3, 2.0), _APPLICATIONS, strict=True):
        axes.axhline(0, color="black", linewidth=0.6)
        for name in study.approaches:
            look = canvas.looks[name]
            x, y = np.zeros((2, 3))
            if name != "baseline":
                x, y = (_effect(_contrast(study, application, name, "baseline", key)) for key in (_TIME, "test_score"))
            axes.plot(x[1:], [y[0]] * 2, [x[0]] * 2, y[1:], color=look.colour, linewidth=0.9)
            axes.plot(x[0], y[0], zorder=3, **look.as_point)
            canvas.key(name, look.as_point)
        axes.set(title=application, xlabel="change in CPU time (%)")
        axes.set_ylabel("points ahead of the baseline" if application == _APPLICATIONS[0] else "")
        axes.grid()


def _by_dataset(canvas: Canvas, study: Study) -> None:
    found = against_the_reference(study)
    axes = canvas.panel(3.2)
    axes.axvspan(-study.margin, study.margin, color="#e3e3e3", linewidth=0)
    axes.axvline(0, color="black", linewidth=0.6)
    for place, name in enumerate(_SHOWN_BY_DATASET):
        own, look = found[found.approach == name], canvas.looks[name]
        heights = np.arange(len(own)) + 0.18 * (place - 1.5)
        axes.hlines(heights, own.low, own.high, color=look.colour, linewidth=0.9)
        axes.plot(own.lead, heights, **look.as_point)
        canvas.key(name, look.as_point)
    label_rows(axes, [", ".join(pair) for pair, _ in study.pairs()])
    axes.set_xlabel("points ahead of the baseline; the grey band is the margin")
    axes.grid(axis="x")


FIGURES: dict[str, Callable[[Canvas, Study], None]] = {
    "score-against-time.png": _score_against_time,
    "by-dataset.png": _by_dataset,
}


def digest() -> str:
    """Each figure names the table that it was drawn from."""
    return hashlib.sha256(RESULTS.read_bytes()).hexdigest()


def main() -> None:
    study = study_of_table(RESULTS)
    made = tables(study)
    PAGE.write_text(MARKDOWN_TABLE.sub(lambda _: next(made), PAGE.read_text()))
    with styled(fonts_for([])[0]):
        for name, draw in FIGURES.items():
            canvas = Canvas(6.5, looks_for(study.approaches))
            draw(canvas, study)
            canvas.finished().savefig(FOLDER / name, dpi=130, metadata={"Source": digest()})


if __name__ == "__main__":
    main()
