"""How well linear and quadratic models fit the landscape (Mersmann et al. 2011)."""

import numpy as np
from scipy.linalg import lstsq

NAMES = tuple(
    f"ela_meta.{name}"
    for name in (
        "lin_simple.adj_r2",
        "lin_simple.intercept",
        "lin_simple.coef.min",
        "lin_simple.coef.max",
        "lin_simple.coef.max_by_min",
        "lin_w_interact.adj_r2",
        "quad_simple.adj_r2",
        "quad_simple.cond",
        "quad_w_interact.adj_r2",
    )
)


def features(points: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    with_squares = np.hstack([points, points**2])
    linear_fit, slopes = _fit(points, values)
    quadratic_fit, terms = _fit(with_squares, values)
    sizes = np.abs(slopes)
    curvatures = np.abs(terms[points.shape[1] :])
    return (
        linear_fit,
        values.mean() - points.mean(axis=0) @ slopes,
        sizes.min(),
        sizes.max(),
        sizes.max() / sizes.min(),
        _fit(_with_products(points), values)[0],
        quadratic_fit,
        curvatures.max() / curvatures.min(),
        _fit(_with_products(with_squares), values)[0],
    )


def _with_products(columns: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(columns.shape[1], 1)
    return np.hstack([columns, columns[:, first] * columns[:, second]])


def _fit(columns: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    """Adjusted R squared, and the coefficients, of a least-squares fit with an intercept."""
    rows, terms = columns.shape
    columns = columns - columns.mean(axis=0)
    values = values - values.mean()
    coefficients = lstsq(columns, values, cond=1e-10, lapack_driver="gelsy", check_finite=False)[0]
    unexplained = np.sum((values - columns @ coefficients) ** 2) / np.sum(values**2)
    return 1 - unexplained * (rows - 1) / (rows - terms - 1), coefficients
