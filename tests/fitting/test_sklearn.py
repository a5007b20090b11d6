import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import assocmem as am
from assocmem.sklearn import ConstraintImputer, RecallClassifier


@parametrize_with_checks([RecallClassifier(), ConstraintImputer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_hamming_on_levels_is_the_nearest_neighbour_by_manhattan_distance():
    X, y = load_digits(return_X_y=True)
    X[:2] = [[0], [16]]
    ours = RecallClassifier(am.Hamming()).fit(X[:500], y[:500])
    peer = KNeighborsClassifier(1, metric="manhattan").fit(X[:500], y[:500])
    is_clear = ours.recall(X[500:800]).status != "tied"
    assert is_clear.mean() > 0.9
    assert np.array_equal(ours.predict(X[500:800])[is_clear], peer.predict(X[500:800])[is_clear])


def test_rules_can_be_searched_in_a_pipeline():
    X, y = load_digits(return_X_y=True)
    grid = {"recallclassifier__rule": [am.Jaccard(), am.Likelihood(np.full(64, 0.2), 0.1)]}
    search = GridSearchCV(make_pipeline(Binarizer(threshold=7), RecallClassifier()), grid, cv=2).fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.85


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_ties_vote_and_the_nearest_stand_in_for_no_answer(form):
    X = form([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 1, 0], [0, 0, 0, 1]])
    classifier = RecallClassifier(am.Matcher()).fit(X, ["a", "b", "b", "c"])
    cues = form([[1, np.nan, 0, 0], [1, 1, 0, 1]])
    assert classifier.predict_proba(cues) == pytest.approx(np.array([[1 / 3, 2 / 3, 0], [1, 0, 0]]))
    assert classifier.recall(cues).status.tolist() == ["tied", "none"]


def test_the_imputer_learns_sums_and_leaves_the_rest_to_the_next_step():
    table = pd.DataFrame(
        np.random.default_rng(0).integers(100, size=(60, 3)), columns=["a", "b", "free"], dtype=float
    )
    table["total"] = table.a + table.b
    holed = table.copy()
    holed.loc[0, "a"] = holed.loc[1, "total"] = holed.loc[2, "free"] = np.nan
    pipeline = make_pipeline(ConstraintImputer(), SimpleImputer(strategy="constant", fill_value=-1))
    table.loc[2, "free"] = -1
    pd.testing.assert_frame_equal(pipeline.set_output(transform="pandas").fit_transform(holed), table)


def test_of_many_classes_the_first_with_the_most_votes_wins():
    rng = np.random.default_rng(0)
    examples, classes, cues = rng.random((150, 7)) < 0.5, rng.integers(0, 30, 150), rng.random((200, 7)) < 0.5
    distances = (cues[:, None] != examples).sum(axis=2)
    expected = [np.bincount(classes[line == line.min()]).argmax() for line in distances]
    assert RecallClassifier(rule=am.Hamming()).fit(examples, classes).predict(cues).tolist() == expected
