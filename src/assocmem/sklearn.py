"""Estimators for scikit-learn: classify by recall, find neighbours, and fill blanks from a table's sums."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Self, TypeAlias

from assocmem.core.rules import not_a_rule
from assocmem.errors import missing_extra

if find_spec("sklearn") is None:
    raise missing_extra("sklearn", "assocmem.sklearn")

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, sparray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from assocmem.core.checks import check_count
from assocmem.core.rules import Hamming, Jaccard, Rule, Tversky
from assocmem.inputs.thermometer import Thermometer
from assocmem.memory.answers.results import Recalled
from assocmem.memory.memory import Memory
from assocmem.tables.repair import fill_blanks, learn_equations

__all__ = ["ConstraintImputer", "NeighborsTransformer", "RecallClassifier"]

# Rows of numbers: an array, a frame, nested lists or a SciPy sparse array.
Matrix: TypeAlias = ArrayLike | sparray

# More ties than this mostly come from a cue that says nothing, and would only slow the search.
_MAX_VOTERS = 32
# In floats, 1 - 0.7 is above 0.3. Rounding puts such a distance back within its radius.
_DISTANCE_DIGITS = 12


class RecallClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stores every training example, and gives a cue the class of the one that it recalls.

    Examples that tie for best vote, up to the first 32. A classifier must answer, so where the rule admits no
    example, those nearest by Hamming distance vote; `recall` shows such cues by their status.

    Parameters
    ----------
    rule : Rule, optional
        The default is `assocmem.Adaptive()`.
    levels : int
        Data that is not all 0 and 1 goes through a `Thermometer` of this many levels. NaN is an omission.
    n_threads : int, optional

    Attributes
    ----------
    classes_ : ndarray
    memory_ : Memory
        Its ids are the rows of the training data.
    thermometer_ : Thermometer or None

    Examples
    --------
    >>> X, y = [[1, 1, 1, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 1]], ["a", "a", "b"]
    >>> RecallClassifier().fit(X, y).predict([[0, 0, 0, 1, 0]]).tolist()
    ['b']
    """

    def __init__(self, rule: Rule | None = None, *, levels: int = 16, n_threads: int | None = None) -> None:
        self.rule = rule
        self.levels = levels
        self.n_threads = n_threads

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Store the training examples.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), dense or sparse
        y : array of shape (n_samples,)
            The class of each.

        Returns
        -------
        self

        Examples
        --------
        >>> RecallClassifier().fit([[1, 1, 0], [0, 0, 1]], ["a", "b"]).memory_
        <Memory: 2 patterns of 3 features>
        """
        if not isinstance(self.rule, Rule | None):
            raise not_a_rule(self.rule)
        rows, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, self._class_of_row = np.unique(y, return_inverse=True)
        values = rows if isinstance(rows, np.ndarray) else rows.data
        is_binary = np.all((values == 0) | (values == 1) | np.isnan(values))
        self.thermometer_ = None if is_binary else Thermometer(self.levels).fit(_dense(rows))
        self.memory_ = Memory(self._patterns(rows))
        return self

    def recall(self, X: Matrix, *, min_confidence: float | None = None) -> Recalled:
        """Return the training row that each cue recalls, with its status and its explanation.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), dense or sparse
        min_confidence : float, optional
            As for `Memory.recall`.

        Returns
        -------
        Recalled

        Examples
        --------
        >>> RecallClassifier().fit([[1, 1, 0], [0, 0, 1]], ["a", "b"]).recall([[0, 0, 1]]).ids.tolist()
        [1]
        """
        cues, rule = self._cues(X), self.rule
        return self.memory_.recall(cues, rule=rule, min_confidence=min_confidence, n_threads=self.n_threads)

    def predict_proba(self, X: Matrix) -> NDArray[np.float64]:
        """Return each class's share of the examples that tie for best. It is no calibrated probability.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), dense or sparse

        Returns
        -------
        array of shape (n_samples, n_classes)

        Examples
        --------
        >>> RecallClassifier().fit([[1, 1, 0], [0, 0, 1]], ["a", "b"]).predict_proba([[1, 0, 0]])
        array([[1., 0.]])
        """
        votes = self._votes(X).toarray()
        return votes / votes.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def predict(self, X: Matrix) -> NDArray[np.generic]:
        """Return the class with the most votes.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), dense or sparse

        Returns
        -------
        array of shape (n_samples,)

        Examples
        --------
        >>> RecallClassifier().fit([[1, 1, 0], [0, 0, 1]], ["a", "b"]).predict([[1, 0, 0]]).tolist()
        ['a']
        """
        votes = self._votes(X)
        # Of classes with equally many votes, the first wins.
        order = np.lexsort((votes.indices, -votes.data, votes.tocoo().row))
        return self.classes_[votes.indices[order[votes.indptr[:-1]]]]  # type: ignore[no-any-return]

    def _votes(self, X: Matrix) -> Any:
        """Return each cue's votes for each class. They are sparse, as classes may be as many as examples."""
        cues = self._cues(X)
        numbers, rows = self._voters(cues, self.rule)
        unanswered = np.flatnonzero(np.bincount(numbers, minlength=cues.shape[0]) == 0)
        places, nearest = self._voters(cues[unanswered], Hamming())
        cells = np.append(numbers, unanswered[places]), self._class_of_row[np.append(rows, nearest)]
        return csr_array((np.ones(len(cells[0])), cells), shape=(cues.shape[0], len(self.classes_)))

    def _voters(self, cues: Any, rule: Rule | None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return pairs of a cue and an example that ties for its best."""
        hits = self.memory_.search(cues, _MAX_VOTERS, rule=rule, n_threads=self.n_threads)
        is_voter = hits.score == hits.score[np.arange(len(hits.rank)) + 1 - hits.rank]
        return hits.cue_numbers[is_voter], hits.positions[is_voter]

    def _cues(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._patterns(
            validate_data(self, X, accept_sparse="csr", ensure_all_finite="allow-nan", reset=False)
        )

    def _patterns(self, X: Any) -> Any:
        if self.thermometer_ is not None:
            return self.thermometer_.transform(_dense(X), clip=False)
        if isinstance(X, np.ndarray):
            return np.nan_to_num(X)
        return csr_array((np.nan_to_num(X.data), X.indices, X.indptr), shape=X.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns rows of 0 and 1 into a sparse graph of distances, for estimators with `metric="precomputed"`.

    The distance is 1 minus Jaccard's or Tversky's score, or Hamming's own. As in scikit-learn's transformers,
    a row is its own nearest neighbour, so each gets one more than `n_neighbors`.

    Parameters
    ----------
    n_neighbors : int or None
        None keeps every neighbour within `radius`, as DBSCAN needs.
    radius : float, optional
        The greatest distance, inclusive and exact: a score of 7/10 is within 0.3.
    rule : Jaccard, Tversky or Hamming, optional
        The default is Jaccard.
    n_threads : int, optional

    Attributes
    ----------
    memory_ : Memory

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> X = [[1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 1]]
    >>> graph = NeighborsTransformer(None, radius=0.3).fit_transform(X)
    >>> DBSCAN(0.3, min_samples=2, metric="precomputed").fit_predict(graph).tolist()
    [0, 0, -1]
    """

    def __init__(
        self,
        n_neighbors: int | None = 10,
        *,
        radius: float | None = None,
        rule: Rule | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.rule = rule
        self.n_threads = n_threads

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Store the rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), dense or sparse
            Bools or 0/1.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> NeighborsTransformer().fit([[1, 0], [1, 1]]).memory_
        <Memory: 2 patterns of 2 features>
        """
        if not isinstance(self.rule, Jaccard | Tversky | Hamming | None):
            raise TypeError(
                f"rule must be Jaccard, Tversky or Hamming, which give distances; got {self.rule!r}"
            )
        if self.n_neighbors is None and self.radius is None:
            raise ValueError("give n_neighbors or radius, or the graph would hold every pair")
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors, least=1)
        if self.radius is not None and not 0 <= self.radius < np.inf:
            raise ValueError(f"radius must be a distance of 0 or more, got {self.radius}")
        self.memory_ = Memory(validate_data(self, X, accept_sparse="csr"))
        self.n_samples_fit_ = self._n_features_out = len(self.memory_)
        return self

    def transform(self, X: Matrix) -> csr_array[np.float64]:
        """Return the distance from each row to its neighbours among the stored ones.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), dense or sparse

        Returns
        -------
        csr_array of shape (n_queries, n_samples)
            Each row is in order of distance, and stores its zeros too.

        Examples
        --------
        >>> NeighborsTransformer(1).fit([[1, 0], [1, 1]]).transform([[1, 1]]).toarray()
        array([[0.5, 0. ]])
        """
        check_is_fitted(self)
        rule = self.rule or Jaccard()
        (least, perfect), k = rule.score_range, None if self.n_neighbors is None else self.n_neighbors + 1
        min_score = (
            None if self.radius is None else max(least, round(perfect - self.radius, _DISTANCE_DIGITS))
        )
        cues = validate_data(self, X, accept_sparse="csr", reset=False)
        graph = self.memory_.search(
            cues, k, rule=rule, min_score=min_score, n_threads=self.n_threads
        ).to_sparse()
        graph.data = np.round(perfect - graph.data, _DISTANCE_DIGITS)
        return graph

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ConstraintImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills the blanks that the table's own sums determine, exactly, and leaves the others as NaN.

    Put another imputer after it for those. Known values never change, nor does a row that breaks a sum.

    Parameters
    ----------
    constraints : sequence of str, optional
        Equations such as "total = a + b", in a frame's column names or x0, x1, ... By default, learnt.

    Attributes
    ----------
    constraints_ : list of str

    Examples
    --------
    >>> ConstraintImputer(["x2 = x0 + x1"]).fit_transform([[1, np.nan, 5], [np.nan, np.nan, 7]])
    array([[ 1.,  4.,  5.],
           [nan, nan,  7.]])
    """

    def __init__(self, constraints: Sequence[str] | None = None) -> None:
        self.constraints = constraints

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the sums, or check the given ones.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> ConstraintImputer(["x2 = x0 + x1"]).fit([[1, 4, 5]]).constraints_
        ['x2 = x0 + x1']
        """
        values = self._validated(X, reset=True)
        names = self.get_feature_names_out().tolist()
        if self.constraints is None:
            self.constraints_ = learn_equations(values, names)
        else:
            given = (
                self.constraints.splitlines() if isinstance(self.constraints, str) else list(self.constraints)
            )
            fill_blanks(values[:1], names, given)  # so that a bad equation is refused now
            self.constraints_ = given
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Fill the blanks that the sums determine.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)

        Returns
        -------
        array of the same shape

        Examples
        --------
        >>> ConstraintImputer(["x2 = x0 + x1"]).fit([[1, 4, 5]]).transform([[2, np.nan, 5]])
        array([[2., 3., 5.]])
        """
        check_is_fitted(self, "constraints_")
        values = self._validated(X, reset=False)
        return fill_blanks(values, self.get_feature_names_out().tolist(), self.constraints_)

    def _validated(self, X: Any, *, reset: bool) -> Any:
        return validate_data(
            self, X, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan", reset=reset
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _dense(X: Any) -> Any:
    return X if isinstance(X, np.ndarray) else X.toarray()
