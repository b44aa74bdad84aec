"""The rules that pick each timestep's design."""

from .baseline import BASELINE
from .controls import PERIODIC, RANDOM_GATE, STATIC
from .guarded import GUARDED
from .offmar import offmar
from .onmar import onmar
from .rule import Approach

OF_THE_PAPER: dict[str, Approach] = {
    "baseline": BASELINE,
    "onmar-knn": onmar("knn"),
    "onmar-rf": onmar("rf"),
    "onmar-xgb": onmar("xgb"),
    "offmar-knn": offmar("knn"),
    "offmar-rf": offmar("rf"),
    "offmar-xgb": offmar("xgb"),
}
APPROACHES = OF_THE_PAPER | {"guarded": GUARDED, "static": STATIC, "periodic": PERIODIC, "random-gate": RANDOM_GATE}
