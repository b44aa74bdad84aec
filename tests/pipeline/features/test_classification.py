import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial import distance
from sklearn import metrics

from onmar.pipeline.features import classification


@pytest.mark.parametrize("multi_label", [False, True])
def test_each_meta_feature_equals_scikit_learns_or_scipys(multi_label):
    rng = np.random.default_rng(0)
    targets = np.eye(4, dtype=bool)[rng.integers(4, size=200)] | (multi_label & (rng.random((200, 4)) < 0.2))
    scores = 1.5 * targets + rng.standard_normal((200, 4)) - 0.7
    given = special.expit(scores) if multi_label else special.softmax(scores, axis=1)
    said = given > 0.5 if multi_label else np.eye(4, dtype=bool)[given.argmax(axis=1)]
    truth, macro = targets.astype(float), {"average": "macro"}
    before, after = rng.standard_normal((2, 50))
    (tn, fp), (fn, tp) = metrics.multilabel_confusion_matrix(targets, said).transpose(1, 2, 0)
    expected = {
        "accuracy": metrics.precision_score(targets, np.eye(4)[given.argmax(axis=1)], average="samples"),
        "one_against_rest_accuracy": 1 - metrics.hamming_loss(targets, said),
        "sensitivity": metrics.recall_score(targets, said, **macro),
        "specificity": metrics.recall_score(~targets, ~said, **macro),
        "false_alarm_rate": 1 - metrics.recall_score(~targets, ~said, **macro),
        "miss_rate": 1 - metrics.recall_score(targets, said, **macro),
        "selectivity": metrics.precision_score(targets, said, **macro),
        "f_beta": metrics.fbeta_score(targets, said, beta=2, **macro),
        "proportion_of_variance": (1 - distance.cosine(truth.ravel(), given.ravel())) ** 2,
        "rms_error": metrics.root_mean_squared_error(truth.ravel(), given.ravel()),
        "absolute_error": metrics.mean_absolute_error(truth, given),
        "loss": metrics.log_loss(truth.ravel(), given.ravel()) if multi_label else metrics.log_loss(truth, given),
        "kl_divergence": stats.entropy(truth, given, axis=1).mean(),
        "poisson": -stats.poisson.logpmf(truth, given).mean(),
        "squared_hinge": np.mean(
            [
                metrics.hinge_loss([2 * t - 1, 1, -1], [2 * p - 1, 1, -1]) ** 2 * 9
                for t, p in zip(truth.ravel(), given.ravel(), strict=True)
            ]
        ),
        "r2": metrics.r2_score(truth, given),
        "pearson": stats.pearsonr(truth.ravel(), given.ravel()).statistic,
    }
    expected = {f"{part}_{name}": value for part in ("train", "held_out") for name, value in expected.items()} | {
        "weights_cosine": distance.cosine(before, after),
        "weights_hamming": distance.hamming(before > 0, after > 0),
        "weights_minkowski": distance.minkowski(before, after, 3),
        "weights_euclidean": distance.euclidean(before, after),
        "weights_manhattan": distance.cityblock(before, after),
        **{
            f"{name}_{at}": counts[at]
            for name, counts in {"tp": tp, "tn": tn, "fp": fp, "fn": fn}.items()
            for at in range(4)
        },
    }
    found = classification.describe(dict.fromkeys(["train", "held_out"], (targets, given)), before, after, multi_label)
    assert found == pytest.approx(expected) and set(found) == set(classification.names(4))
