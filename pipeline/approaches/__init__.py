"""The rules that pick each timestep's design."""

import json
from functools import partial

from ..config.plugins import Plugin, Plugins
from ..config.settings import APPROACH_KEYS, ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Keep, Moment, Phase
from ..engine.lineage import Lineage
from .baseline import BASELINE
from .controls import HALF_SEARCH, LAST_SCORE, PERIODIC, RANDOM_GATE, STATIC
from .frugal import FRUGAL
from .guarded import GUARDED
from .learned import LEARNED
from .offmar import offmar
from .onmar import onmar
from .optuna_search import OPTUNA
from .pbt import PBT
from .random_search import RANDOM_SEARCH

_FAMILIES = {"onmar": onmar, "offmar": offmar}
OF_THE_PAPER: dict[str, Approach] = {"baseline": BASELINE} | {
    f"{family}-{learner}": make(learner) for family, make in _FAMILIES.items() for learner in ("knn", "rf", "xgb")
}
# A plug-in may take any other name, and then replaces that approach. Users' files had those names first.
OF_THE_FIRST_RELEASE = OF_THE_PAPER | {
    "guarded": GUARDED,
    "static": STATIC,
    "periodic": PERIODIC,
    "random-gate": RANDOM_GATE,
}
APPROACHES = OF_THE_FIRST_RELEASE | {
    "learned": LEARNED,
    "frugal": FRUGAL,
    "random-search": RANDOM_SEARCH,
    "optuna": OPTUNA,
    "pbt": PBT,
    "last-score": LAST_SCORE,
    "half-search": HALF_SEARCH,
}


def with_plugins(plugins: Plugins) -> dict[str, Approach]:
    """All that an experiment can name. A meta-learner gives an OnMAR and an OffMAR."""
    found = dict(APPROACHES)
    for name, learner in plugins.learners.items():
        found |= {f"{family}-{name}": make(learner) for family, make in _FAMILIES.items()}
    return found | {name: _of_a_gate(gate) for name, gate in plugins.approaches.items()}


def _of_a_gate(gate: Plugin) -> Approach:
    phase = Phase(2, lambda context, _: partial(_ask, gate, context), _effort_of_any_gate, gate.meta_features)
    return Approach((phase,), APPROACH_KEYS - {"policy"}, plugin=gate)


def _effort_of_any_gate(settings: ApplicationSettings) -> Effort:
    return Effort(1, settings.timesteps, predictions=range(settings.timesteps), is_known=False)


def _ask(gate: Plugin, context: Context, moment: Moment) -> Choice | Keep:
    decision = gate.load()(context, moment)
    if isinstance(decision, Choice) and decision.design is not None:
        return decision
    lineages = list(decision.lineages) if isinstance(decision, Keep) else []
    if not lineages or not all(isinstance(each, Lineage) for each in lineages):
        raise TypeError(
            f"{gate.source} should give a Choice of a design or a Keep of lineages, "
            f"and at timestep {moment.timestep} gave {decision}"
        )
    # The notes come back as a checkpoint would give them, so that a resumed cell behaves the same.
    return Keep(lineages, json.loads(json.dumps(decision.notes)), decision.stopped)
