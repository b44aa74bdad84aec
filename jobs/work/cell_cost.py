"""A cell's cost: the effort that its approach states, at the prices that calibration found."""

from dataclasses import replace
from functools import partial

from ...pipeline.common.resources import peak_memory
from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.engine.approach import Approach, Context, Moment, Phase
from ...pipeline.engine.clock import Clock, imports_off_the_clock
from ...pipeline.engine.randomness import stream
from ...pipeline.engine.space import design_text
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.sharing import follows, stem_length
from .base import Estimate, Range
from .calibration import Calibration, calibrate, lengthened
from .pair import Pair

# A meta-learner is timed on at most so many rows, by the seconds allowed. Its cost on more is extrapolated.
_ROWS_A_SECOND = 12
_FEWEST_ROWS = 40


def estimate_cell(pair: Pair, cell: Cell, seconds: float) -> Estimate:
    approach, settings = pair.manifest.approach_of(cell), pair.manifest.setup_of(cell).settings
    if approach.plugin:
        approach.plugin.load()
    prices = calibrate(pair, seconds).for_the_ga_of(settings)
    rows = max(_FEWEST_ROWS, int(_ROWS_A_SECOND * seconds))
    alone = Range.total(_phase_seconds(phase, settings, prices, rows) for phase in approach.phases)
    timesteps = settings.timesteps * len(approach.phases)
    spent = alone.plus(prices.overhead + timesteps * prices.scoring)
    if follows(pair.manifest, cell):
        spent = spent.plus(-_stem_seconds(approach, stem_length(approach, settings), prices))
    return Estimate(spent, alone, max(prices.memory, peak_memory()), prices.disk, prices.caveat)


def _phase_seconds(phase: Phase, settings: ApplicationSettings, prices: Calibration, rows: int) -> Range:
    effort = phase.effort(settings)
    fixed = prices.setup + (effort.steps or settings.timesteps) * prices.step
    if phase.meta_features:
        fixed += (settings.timesteps - 1) * prices.meta_features
    if effort.predictions:
        fixed += _learner_seconds(phase, settings, prices, rows)
    if effort.most_searches:
        fixed += prices.first_search - prices.search
    return Range(effort.fewest_searches, effort.most_searches).times(prices.search).plus(fixed)


def _stem_seconds(approach: Approach, length: int, prices: Calibration) -> float:
    later = prices.search + prices.meta_features if approach.learns else prices.search
    seconds = prices.first_search + (length - 1) * later + length * (prices.step + prices.scoring)
    # A cell that goes on within the stem's own phase has to set up again.
    return seconds + prices.setup if len(approach.phases) > 1 else seconds


def _learner_seconds(phase: Phase, settings: ApplicationSettings, prices: Calibration, rows: int) -> float:
    """One part of a meta-learner's cost grows as the timesteps, and another as their square. Two sizes part them."""
    if settings.timesteps <= rows:
        return _time_rule(phase, settings, prices)
    half, whole = (_time_rule(phase, _shortened(settings, size), prices) for size in (rows // 2, rows))
    quadratic = min(max(2 * whole - 4 * half, 0), whole)
    longer = settings.timesteps / rows
    return (whole - quadratic) * longer + quadratic * longer**2


def _shortened(settings: ApplicationSettings, timesteps: int) -> ApplicationSettings:
    theta_t = settings.warm_up * timesteps // settings.timesteps
    return settings.model_copy(update={"timesteps": timesteps, "theta_t": theta_t})


def _time_rule(phase: Phase, settings: ApplicationSettings, prices: Calibration) -> float:
    """Making the rule and asking it. Every question is taken to cost what the middle one does."""
    knowledge = lengthened(prices.knowledge, settings.timesteps, prices.space)
    asked = phase.effort(settings).predictions
    if not asked:
        return 0.0
    entry = knowledge[asked[len(asked) // 2]]
    moment = Moment(
        timestep=entry.timestep,
        meta_features=entry.meta_features,
        design=entry.design if entry.timestep else None,
        knowledge=knowledge[: entry.timestep],
        search=lambda: entry.design,
        try_out=lambda designs: [entry.performance] * len(designs),
        effective=design_text,
        lineages=[prices.lineage],
        step=lambda lineage, design: replace(lineage, key=design_text(design), schedule=(design,)),
        evaluate=lambda steps: [replace(prices.lineage, key=design_text(design)) for _, design in steps],
        evaluations=tuple,
        effect=lambda lineage, design: design_text(design),
        spent=lambda: 0,
    )
    with imports_off_the_clock():
        clock = Clock()
        with clock.charge("setup"):
            rule = phase.make_rule(Context(settings, prices.space, partial(stream, 0), prices.metric), knowledge)
        with clock.charge("learner"):
            rule(moment)
    return clock.spent["setup"].cpu_seconds + len(asked) * clock.spent["learner"].cpu_seconds
