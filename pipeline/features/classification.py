"""The meta-features of a classifier that is being trained: the paper's sections 5.1 and 6.5."""

from collections.abc import Mapping

import numpy as np

OF_PREDICTIONS = (
    *("accuracy", "one_against_rest_accuracy", "sensitivity", "specificity", "false_alarm_rate", "miss_rate"),
    *("selectivity", "f_beta", "proportion_of_variance", "rms_error", "absolute_error", "loss", "kl_divergence"),
    *("poisson", "squared_hinge", "r2", "pearson"),
)
_COUNTS = ("tp", "tn", "fp", "fn")
_DISTANCES = ("cosine", "hamming", "minkowski", "euclidean", "manhattan")
BETA = 2
_TINY = 1e-7


def names(classes: int) -> tuple[str, ...]:
    return (
        *(f"{part}_{name}" for part in ("train", "held_out") for name in OF_PREDICTIONS),
        *(f"weights_{name}" for name in _DISTANCES),
        *(f"{count}_{label}" for count in _COUNTS for label in range(classes)),
    )


def describe(
    predictions: Mapping[str, tuple[np.ndarray, np.ndarray]], before: np.ndarray, after: np.ndarray, multi_label: bool
) -> dict[str, float]:
    """From the targets and probabilities of "train" and "held_out", and the weights before and after the last step."""
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {f"weights_{name}": value for name, value in weight_distances(before, after).items()}
        for part, (targets, probabilities) in predictions.items():
            found |= {
                f"{part}_{name}": value for name, value in of_predictions(targets, probabilities, multi_label).items()
            }
    for name, counts in zip(_COUNTS, confusion(*predictions["held_out"], multi_label), strict=True):
        found |= {f"{name}_{label}": count for label, count in enumerate(counts)}
    return found


def confusion(targets: np.ndarray, probabilities: np.ndarray, multi_label: bool) -> list[np.ndarray]:
    """True and false positives and negatives of each class against the rest, in the order of _COUNTS."""
    said = probabilities > 0.5 if multi_label else probabilities.argmax(axis=1)[:, None] == np.arange(targets.shape[1])
    return [kind.sum(axis=0) for kind in (said & targets, ~said & ~targets, said & ~targets, ~said & targets)]


def of_predictions(targets: np.ndarray, probabilities: np.ndarray, multi_label: bool) -> dict[str, float]:
    """Rates are means over the classes. The rest compare each probability with its 0 or 1."""
    tp, tn, fp, fn = confusion(targets, probabilities, multi_label)
    truth = targets.astype(np.float64)
    said = probabilities.astype(np.float64).clip(_TINY, 1 - _TINY)
    errors = said - truth
    logs = np.log(said)
    varied = targets.any(axis=0) & ~targets.all(axis=0)
    shares, said_shares = (each / each.sum(axis=1, keepdims=True) for each in (truth, said))

    def rate(hits: np.ndarray, misses: np.ndarray) -> float:
        return np.mean((hits / np.maximum(hits + misses, 1))[varied]) if varied.any() else np.nan

    values = (
        targets[np.arange(len(targets)), probabilities.argmax(axis=1)].mean(),
        rate(tp + tn, fp + fn),
        rate(tp, fn),
        rate(tn, fp),
        rate(fp, tn),
        rate(fn, tp),
        rate(tp, fp),  # The paper lists selectivity beside specificity, so it cannot mean that. We take precision.
        rate((1 + BETA**2) * tp, BETA**2 * fn + fp),
        np.sum(truth * said) ** 2 / (np.sum(truth**2) * np.sum(said**2)),
        np.sqrt(np.mean(errors**2)),
        np.mean(np.abs(errors)),
        -np.mean(truth * logs + (1 - truth) * np.log1p(-said)) if multi_label else -np.mean(logs[targets]),
        np.sum(shares[targets] * np.log(shares[targets] / said_shares[targets])) / len(truth),
        np.mean(said - truth * logs),
        np.mean(np.maximum(1 - (2 * truth - 1) * (2 * said - 1), 0) ** 2),
        np.mean(1 - np.mean(errors**2, axis=0)[varied] / truth.var(axis=0)[varied]) if varied.any() else np.nan,
        np.corrcoef(truth.ravel(), said.ravel())[0, 1],
    )
    return dict(zip(OF_PREDICTIONS, values, strict=True))


def weight_distances(before: np.ndarray, after: np.ndarray) -> dict[str, float]:
    """Hamming is the share of weights that changed sign, and Minkowski is of order 3."""
    before = before.astype(np.float64)
    after = after.astype(np.float64)
    gaps = np.abs(after - before)
    values = (
        1 - before @ after / np.sqrt((before @ before) * (after @ after)),
        np.mean((before > 0) != (after > 0)),
        np.cbrt((gaps * gaps) @ gaps),
        np.sqrt(gaps @ gaps),
        gaps.sum(),
    )
    return dict(zip(_DISTANCES, values, strict=True))
