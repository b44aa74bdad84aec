"""A meta-learner can be any scikit-learn estimator. OnMAR asks for a regressor, and OffMAR for a classifier."""

from sklearn.linear_model import Ridge, RidgeClassifier


def ridge(classify, rows, seed):
    return RidgeClassifier() if classify else Ridge()
