"""Each operator against SciPy, scikit-learn or a case worked out on paper."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from onmar.pipeline.applications.clustering import agreement, creation, initialisation, meta_features, restructuring
from onmar.pipeline.applications.clustering.addition import ADDITIONS
from onmar.pipeline.applications.clustering.distances import DISTANCES, euclidean, pairwise
from onmar.pipeline.applications.clustering.matching import contingency, match
from onmar.pipeline.applications.clustering.membership import from_labels
from onmar.pipeline.applications.clustering.points import Points
from onmar.pipeline.applications.clustering.seeding import nearest


def blobs(spread, seed=0):
    rows, labels = make_blobs(120, 5, centers=4, cluster_std=spread, random_state=seed)
    return (rows - rows.mean(axis=0)).astype(np.float32), labels


def points_of(rows):
    return Points.of(rows, np.arange(len(rows)), rows)


def agree(first, second):
    return metrics.adjusted_rand_score(first, second)


def test_distances_equal_scipys():
    rows = blobs(3)[0]
    centres = rows[:7] + 0.5
    expected = {name: cdist(centres, rows, name) for name in ("euclidean", "cosine", "chebyshev", "canberra")} | {
        "manhattan": cdist(centres, rows, "cityblock"),
        "minkowski": cdist(centres, rows, "minkowski", p=3),
        "hamming": cdist(centres > 0, rows > 0, "hamming"),
    }
    expected["mean"] = np.mean(list(expected.values()), axis=0)
    for name, distance in DISTANCES.items():
        assert distance(centres, rows.T) == pytest.approx(expected[name], abs=1e-3), name


@pytest.mark.parametrize("seed", range(3))
def test_density_and_message_methods_equal_scikit_learns(seed):
    rows = blobs(1.5, seed)[0].astype(float)
    distances = pairwise(euclidean, rows)
    theirs = cluster.DBSCAN(2.5, min_samples=3, metric="precomputed").fit_predict(distances)
    assert agree(creation.dbscan_labels(distances, 2.5), theirs) > 0.98
    theirs = cluster.OPTICS(min_samples=3, xi=0.02, metric="precomputed").fit_predict(distances)
    assert agree(initialisation.optics_labels(distances), theirs) == 1
    assert (
        agree(nearest(creation.mean_shift_modes(rows, 5), rows.T), cluster.MeanShift(bandwidth=5).fit_predict(rows))
        > 0.98
    )
    similarity = -(distances**2)
    np.fill_diagonal(similarity, np.median(similarity))
    theirs = cluster.AffinityPropagation(random_state=0).fit_predict(rows)
    assert agree(distances[creation.exemplars(similarity, 100)].argmin(axis=0), theirs) > 0.95


@pytest.mark.parametrize("name", creation.CREATIONS)
def test_every_creation_keeps_clear_blobs_apart(name):
    rows, labels = blobs(0.3)
    centres = creation.CREATIONS[name](rows, 4, euclidean, np.random.default_rng(0))
    assert metrics.homogeneity_score(labels, nearest(centres, rows.T)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("nearest-centroid", NearestCentroid()),
        ("diagonal-gaussian", GaussianNB()),
        ("shared-gaussian", LinearDiscriminantAnalysis()),
        ("neighbour-vote", KNeighborsClassifier(7)),
    ],
)
def test_additions_place_images_as_scikit_learns_classifiers_do(name, model):
    rows, labels = blobs(6)
    ours = ADDITIONS[name](from_labels(labels, 4), points_of(rows), points_of(rows), "euclidean").argmax(axis=0)
    assert np.mean(ours == model.fit(rows, labels).predict(rows)) > 0.98


def test_restructuring_picks_what_its_options_say():
    # On a line: a wide cluster, a large one, two that overlap, and a single point.
    groups = [[-60, -40], [0, 0.1, 0.2, 0.3, 0.4], [20, 22, 24], [21, 23, 25, 26], [90]]
    rows = np.array([[x, 0] for group in groups for x in group], np.float32)
    membership = from_labels(np.repeat(range(5), list(map(len, groups))), 5)
    clusters = restructuring.Clusters(membership, points_of(rows), euclidean, np.random.default_rng(0))
    picks = [restructuring.REMOVALS[name](clusters) for name in ("widest", "largest", "overlapping", "smallest")]
    assert picks == [0, 1, 2, 4]
    assert restructuring.remove(clusters, "smallest").sum(axis=1).tolist() == [2, 5, 3, 5]
    assert restructuring.merge(clusters, "nearest").sum(axis=1).tolist() == [2, 5, 7, 1]
    assert restructuring.merge(clusters, "smallest").sum(axis=1).tolist() == [3, 5, 3, 4]
    for option in ("ward-widest", "principal-axis-widest"):
        assert restructuring.split(clusters, option).sum(axis=1).tolist() == [1, 5, 3, 4, 1, 1]


def test_clusters_match_classes_one_to_one():
    assert match(np.array([[5, 0], [4, 1], [0, 3]])).tolist() == [0, -1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_meta_features_equal_scikit_learns(seed):
    rows, truth = blobs(4, seed)
    assigned = cluster.KMeans(2 + seed, random_state=0).fit_predict(rows)
    expected = [
        metrics.fowlkes_mallows_score(truth, assigned),
        metrics.adjusted_rand_score(truth, assigned),
        metrics.completeness_score(truth, assigned),
        metrics.homogeneity_score(truth, assigned),
        metrics.v_measure_score(truth, assigned),
        metrics.adjusted_mutual_info_score(truth, assigned),
        *metrics.pair_confusion_matrix(truth, assigned).ravel(),
    ]
    assert agreement.scores(contingency(assigned, truth, 9, 4)) == pytest.approx(expected)
    assert list(meta_features.separation(rows, assigned).values()) == pytest.approx(
        [metrics.calinski_harabasz_score(rows, assigned), metrics.davies_bouldin_score(rows, assigned)], rel=1e-4
    )
    assert meta_features.silhouette(rows, assigned) == pytest.approx(metrics.silhouette_score(rows, assigned), abs=1e-4)
