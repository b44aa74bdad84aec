"""The look at the scores that `run`, `submit` and `resume` take where an experiment has `stop_when_decided`."""

from ...pipeline.common.formatting import some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.storage.stops import read_stops, write_stops
from ..work.workloads import Grid


def look_at_the_scores(grid: Grid) -> bool:
    """Whether that has opened more runs."""
    folder, experiment = grid.folder, grid.manifest.experiment
    if not experiment.stop_when_decided:
        return False
    from ...analysis.statistics.looking import look_at  # SciPy and pandas take a second.

    before, after = read_stops(folder, experiment), look_at(folder, grid.manifest)
    write_stops(folder, experiment, after)
    for pair, stopped in after.stopped.items():
        news = [f"{name} at {runs} runs" for name, runs in stopped.items() if name not in before.stopped.get(pair, {})]
        if news:
            MESSAGES.print(f"{pair}: stopping {some(news, len(news))}")
    return any(runs > before.runs[pair] for pair, runs in after.runs.items())
