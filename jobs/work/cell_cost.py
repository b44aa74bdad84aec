"""A cell's cost: what its rule asks for, at the prices that calibration found."""

from dataclasses import replace

from ...pipeline.common.resources import peak_memory
from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.engine.approach import Approach
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.sharing import follows, stem_length
from .base import Estimate, Range
from .calibration import Calibration, calibrate
from .pair import Pair
from .rehearsal import Demand, Rehearsal, rehearse

# Of the seconds that calibration may take, each approach's rehearsal gets this share, and no less than the least.
_REHEARSAL_SHARE = 0.15
_LEAST_SECONDS = 0.3


def estimate_cell(pair: Pair, cell: Cell, seconds: float) -> Estimate:
    approach, settings = pair.manifest.approach_of(cell), pair.manifest.setup_of(cell).settings
    if approach.plugin:
        approach.plugin.load()
    prices = calibrate(pair, seconds).for_the_ga_of(settings)
    prices = replace(prices, problem=replace(prices.problem, policy=pair.manifest.prepared_for(cell).policy))
    rehearsals = _rehearsals(approach, settings, prices, max(_LEAST_SECONDS, _REHEARSAL_SHARE * seconds))
    costs = [_seconds_of(each, prices) for each in rehearsals]
    with_features = sum(phase.meta_features for phase in approach.phases)
    fixed = len(approach.phases) * prices.setup + with_features * (settings.timesteps - 1) * prices.meta_features
    alone = Range(min(costs), max(costs)).plus(fixed)

    timesteps = settings.timesteps * len(approach.phases)
    spent = alone.plus(prices.overhead + timesteps * prices.scoring)
    if follows(pair.manifest, cell):
        spent = spent.plus(-_stem_seconds(approach, stem_length(approach, settings), prices))
    evaluations = max(_evaluations_of(each.demand, prices) for each in rehearsals)
    caveats = [prices.caveat, *(f"for {cell.approach}, {each.caveat}" for each in rehearsals if each.caveat)]
    return Estimate(
        seconds=spent,
        seconds_alone=alone,
        memory=max(prices.memory, peak_memory()),
        disk=prices.disk,
        caveat="; ".join(filter(None, dict.fromkeys(caveats))),
        evaluations_disk=round(prices.empty_record_bytes + evaluations * prices.evaluation_bytes),
        searching_share=max(_searching_seconds(each.demand, prices) for each in rehearsals) / alone.high,
    )


def _rehearsals(
    approach: Approach, settings: ApplicationSettings, prices: Calibration, seconds: float
) -> list[Rehearsal]:
    """Among them are the cheapest and the dearest course that the cell may take."""
    usual = rehearse(approach, settings, prices, seconds)
    efforts = [phase.effort(settings) for phase in approach.phases]
    if all(effort.is_known for effort in efforts):
        stated = Range.total(Range(effort.fewest_searches, effort.most_searches) for effort in efforts)
        return [replace(usual, demand=_with_searches(usual.demand, searches, prices)) for searches in stated]
    if usual.demand.choices or usual.demand.searches:  # A gate, whose scores may decide how often it searches.
        others = [rehearse(approach, settings, prices, seconds, trend) for trend in ("rising", "falling")]
        return [usual, *(replace(usual, demand=each.demand) for each in others)]
    return [usual]


def _with_searches(demand: Demand, searches: float, prices: Calibration) -> Demand:
    """Single trials are part of the stated searches. A rule rations them by a search, which the rehearsal cut short."""
    if not (demand.trials and searches):
        return demand._replace(searches=searches)
    trials = max(0, searches - demand.searches) * prices.search_evaluations
    deciding = demand.deciding_seconds * max(1, trials / demand.trials)
    return demand._replace(trials=trials, deciding_seconds=deciding)


def _searching_seconds(demand: Demand, prices: Calibration) -> float:
    return prices.first_search + (demand.searches - 1) * prices.search if demand.searches else 0


def _seconds_of(rehearsal: Rehearsal, prices: Calibration) -> float:
    demand = rehearsal.demand
    searching = _searching_seconds(demand, prices)
    trying = demand.trials * prices.trial
    stepping = demand.first_steps * rehearsal.first_step_seconds + demand.later_steps * rehearsal.later_step_seconds
    return searching + trying + stepping + demand.deciding_seconds


def _evaluations_of(demand: Demand, prices: Calibration) -> float:
    steps = demand.first_steps + demand.later_steps - demand.choices
    return demand.searches * prices.search_evaluations + demand.trials + steps


def _stem_seconds(approach: Approach, length: int, prices: Calibration) -> float:
    later = prices.search + prices.meta_features if approach.learns else prices.search
    seconds = prices.first_search + prices.first_step + (length - 1) * (later + prices.step) + length * prices.scoring
    # A cell that goes on within the stem's own phase has to set up again.
    return seconds + prices.setup if len(approach.phases) > 1 else seconds
