"""The rules that pick each timestep's design."""

from ..config.plugins import Plugins
from ..engine.approach import Approach
from .annealed import ANNEALED
from .baseline import BASELINE
from .controls import HALF_SEARCH, LAST_SCORE, PERIODIC, RANDOM_GATE, STATIC
from .frugal import FRUGAL
from .guarded import GUARDED
from .learned import LEARNED
from .offmar import offmar
from .onmar import onmar
from .optuna_search import OPTUNA
from .own import own_approach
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
    "annealed": ANNEALED,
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
    return found | {name: own_approach(plugin) for name, plugin in plugins.approaches.items()}
