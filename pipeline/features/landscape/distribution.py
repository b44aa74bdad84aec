"""The shape of the distribution of values (Mersmann et al. 2011)."""

import numpy as np

NAMES = ("ela_distr.skewness", "ela_distr.kurtosis", "ela_distr.number_of_peaks")
_GRID = 512
_PEAK_MASS = 0.1


def features(values: np.ndarray) -> tuple[float, ...]:
    spread = values.std(ddof=1)
    standard = (values - values.mean()) / spread
    return np.mean(standard**3), np.mean(standard**4) - 3, _peaks(values, spread * len(values) ** -0.2)


def _peaks(values: np.ndarray, bandwidth: float) -> int:
    """The stretches between the valleys of a Gaussian kernel density that are large enough to count."""
    grid = np.linspace(values.min() - 3 * bandwidth, values.max() + 3 * bandwidth, _GRID)
    levels, counts = np.unique(values, return_counts=True)
    kernels = np.exp(-0.5 * ((grid[:, None] - levels) / bandwidth) ** 2)
    density = kernels @ counts / (len(values) * bandwidth * np.sqrt(2 * np.pi))
    inner = density[1:-2]
    valleys = 1 + np.flatnonzero((inner < density[:-3]) & (inner < density[2:-1]))
    stretches = zip([0, *valleys], [*(valleys - 1), _GRID - 1], strict=True)
    # pflacco adds a stretch's height to its width, where an area would multiply them. We follow it.
    return sum(
        start < end and density[start:end].mean() + grid[end] - grid[start] > _PEAK_MASS for start, end in stretches
    )
