"""The ranks in Table 3 of Gerber, Bosman and de Villiers (2025, arXiv:2502.20279), to set ours beside."""

import pandas as pd

ONMARS = ("onmar-knn", "onmar-rf", "onmar-xgb")
APPROACHES = ("baseline", *ONMARS, "offmar-knn", "offmar-rf", "offmar-xgb")
# A digit for each approach, in the order above.
_RANKS = {
    "clustering": {
        "cifar10": "2122333",
        "cifar100": "1122333",
        "fashion-mnist": "1321444",
        "fruitsgb": "1231444",
        "isic-melanoma": "2221333",
        "mnist": "2143555",
        "mosquito": "2221333",
    },
    "cnn": {
        "cifar10": "1111111",
        "cifar100": "3212111",
        "fashion-mnist": "1221222",
        "fruitsgb": "3221222",
        "isic-melanoma": "2111111",
        "mnist": "1221222",
        "mosquito": "2111111",
    },
    "video": {"hmdb51": "2112443", "lmtd": "2121433", "ucf101": "1221323"},
}


def published_ranks(application: str) -> pd.DataFrame:
    """Dataset by approach; empty for an application that the paper does not have."""
    rows = {dataset: [int(digit) for digit in digits] for dataset, digits in _RANKS.get(application, {}).items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(APPROACHES))
