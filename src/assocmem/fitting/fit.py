"""Learn from a user's cues how their features are lost and gained."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from assocmem.core.names import Id
from assocmem.fitting.data import UNLABELLED, Counts, StoredPatterns, for_fitting, number_groups
from assocmem.fitting.labelled import fit_labelled
from assocmem.fitting.rule import FittedLikelihood, landmarks_of
from assocmem.fitting.searcher import Searcher
from assocmem.fitting.unlabelled import fit_unlabelled
from assocmem.inputs.cues import Cues, CuesLike, count_known, take_cues
from assocmem.memory.asking import aligned_cues
from assocmem.memory.memory import Memory

# With fewer cues than these, the fitted rule is seldom better than the default one.
LEAST_LABELLED, LEAST_UNLABELLED = 20, 50


def fit(
    memory: Memory,
    cues: CuesLike,
    labels: Iterable[Id | None] | None = None,
    *,
    groups: Iterable[Hashable] | None = None,
    n_threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> FittedLikelihood:
    """Return the recall rule that suits these cues, with a confidence for its answers.

    With labels, cross-validation chooses how much detail the rates can bear, and calibrates the confidence.
    Without, EM finds the rates, and the confidence is as good as the assumption that features are lost and
    gained independently. Empty cues are left out. The same input always gives the same rule.

    Parameters
    ----------
    memory : Memory
    cues : array of shape (n_cues, n_features), frame, sets of feature names, Patterns or Cues
    labels : one id for each cue, optional
        The right answers. A cue whose label is None, NaN or blank is left out.
    groups : one value for each cue, optional
        Cues that are alike for reasons of their own, such as one family or one session, which
        cross-validation then keeps together. By default, cues with the same label stay together,
        unless there are ten a pattern and they cover the store. Then they also give a prior.
    n_threads : int, optional
    progress : callable, optional
        Takes the number of cues that were just tried. Each is tried many times.

    Returns
    -------
    FittedLikelihood

    Examples
    --------
    >>> import assocmem as am
    >>> patterns = np.random.default_rng(0).random((200, 40)) < 0.5
    >>> cues = am.noise.Flip(omission=0.4, commission=0.02).apply(patterns, rng=1)
    >>> rule = am.fit(am.Memory(patterns), cues, labels=range(200))
    >>> print(f"{np.mean(rule.omission):.2f} {np.mean(rule.commission):.2f}")
    0.40 0.02
    """
    store = StoredPatterns.from_memory(memory)
    given = for_fitting(aligned_cues(store.contents, cues))
    positions = None if labels is None else store.positions_of(labels, len(given))
    return fit_cues(Searcher(store, n_threads, progress), given, positions, number_groups(groups, len(given)))


def fit_cues(
    searcher: Searcher, cues: Cues, positions: Counts | None, groups: Counts | None
) -> FittedLikelihood:
    """Fit to cues as `for_fitting` gives them."""
    store, is_useful = searcher.store, cues.bits.weights() > 0
    if positions is None:
        if (count_known(cues) < len(cues.vocabulary)).any():
            raise ValueError("these cues have unknown features, so fitting needs their labels")
        _check_enough(int(is_useful.sum()), LEAST_UNLABELLED, "cues without labels")
        rule = fit_unlabelled(searcher, cues.bits.take(np.flatnonzero(is_useful)).to_sparse())
    else:
        chosen = np.flatnonzero(is_useful & (positions != UNLABELLED))
        _check_enough(len(chosen), LEAST_LABELLED, "labelled cues")
        rule = fit_labelled(
            searcher, take_cues(cues, chosen), positions[chosen], None if groups is None else groups[chosen]
        )
    return replace(
        rule,
        prior=None if rule.prior is None else dict(zip(store.patterns.ids.tolist(), rule.prior, strict=True)),
        features=store.contents.vocabulary.names,
        landmarks=landmarks_of(store.contents),
    )


def _check_enough(n_cues: int, least: int, kind: str) -> None:
    if n_cues < least:
        raise ValueError(
            f"too few cues: fitting needs at least {least} {kind} that have some of the store's features, "
            f"got {n_cues}; the default rule needs no fitting"
        )
