"""The rules that pick each timestep's design."""

from .baseline import BASELINE
from .offmar import offmar
from .onmar import onmar
from .rule import Approach

APPROACHES: dict[str, Approach] = {
    "baseline": BASELINE,
    "onmar-knn": onmar("knn"),
    "onmar-rf": onmar("rf"),
    "onmar-xgb": onmar("xgb"),
    "offmar-knn": offmar("knn"),
    "offmar-rf": offmar("rf"),
    "offmar-xgb": offmar("xgb"),
}
