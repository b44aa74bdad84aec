"""The same features from pflacco, which ours are tested against."""

import warnings
from typing import Any

import numpy as np


def features(points: np.ndarray, values: np.ndarray) -> dict[str, Any]:
    from pflacco import classical_ela_features as ela

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of every undefined feature.
        return {
            **ela.calculate_ela_distribution(points, values),
            **ela.calculate_ela_meta(points, values),
            **ela.calculate_dispersion(points, values),
            # Left to themselves, these two draw from NumPy's global generator.
            **ela.calculate_information_content(points, values, ic_nn_start=0),
            **ela.calculate_nbc(points, values, dist_tie_breaker="first"),
        }
