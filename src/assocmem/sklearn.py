"""Estimators for scikit-learn: classify by recall, and fill blanks from the sums that a table obeys."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Self

from assocmem.core.rules import not_a_rule
from assocmem.errors import missing_extra

if find_spec("sklearn") is None:
    raise missing_extra("sklearn", "assocmem.sklearn")

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from assocmem.core.rules import Adaptive, Hamming, Rule
from assocmem.inputs.thermometer import Thermometer
from assocmem.memory.answers import Recalled
from assocmem.memory.memory import Memory
from assocmem.tables.repair import fill_blanks, learn_equations

__all__ = ["ConstraintImputer", "RecallClassifier"]

_MAX_VOTERS = 32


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

    def fit(self, X: Any, y: Any) -> Self:
        if not isinstance(self.rule, Rule | None):
            raise not_a_rule(self.rule)
        X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, self._class_of_row = np.unique(y, return_inverse=True)
        values = X if isinstance(X, np.ndarray) else X.data
        is_binary = np.all((values == 0) | (values == 1) | np.isnan(values))
        self.thermometer_ = None if is_binary else Thermometer(self.levels).fit(_dense(X))
        self.memory_ = Memory(self._patterns(X))
        return self

    def recall(self, X: Any, *, min_confidence: float | None = None) -> Recalled:
        """Return the training row that each cue recalls, with its status and its explanation."""
        cues, rule = self._cues(X), self.rule or Adaptive()
        return self.memory_.recall(cues, rule=rule, min_confidence=min_confidence, n_threads=self.n_threads)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's share of the examples that tie for best."""
        cues = self._cues(X)
        votes = self._votes(cues, self.rule)
        unanswered = np.flatnonzero(~votes.any(axis=1))
        votes[unanswered] = self._votes(cues[unanswered], Hamming())
        return votes / votes.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]  # type: ignore[no-any-return]

    def _votes(self, cues: Any, rule: Rule | None) -> NDArray[np.float64]:
        hits = self.memory_.search(cues, _MAX_VOTERS, rule=rule, n_threads=self.n_threads)
        is_voter = hits.score == hits.score[np.arange(len(hits.rank)) + 1 - hits.rank]
        votes = np.zeros((len(hits), len(self.classes_)))
        np.add.at(votes, (hits.cue_numbers[is_voter], self._class_of_row[hits.positions[is_voter]]), 1)
        return votes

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

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._validated(X, reset=True)
        names = self.get_feature_names_out().tolist()
        if self.constraints is None:
            self.constraints_ = learn_equations(X, names)
        else:
            given = (
                self.constraints.splitlines() if isinstance(self.constraints, str) else list(self.constraints)
            )
            fill_blanks(X[:1], names, given)  # so that a bad equation is refused now
            self.constraints_ = given
        return self

    def transform(self, X: Any) -> NDArray[np.floating[Any]]:
        check_is_fitted(self, "constraints_")
        X = self._validated(X, reset=False)
        return fill_blanks(X, self.get_feature_names_out().tolist(), self.constraints_)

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
