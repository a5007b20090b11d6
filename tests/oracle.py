"""Brute force, in exact arithmetic, for every rule and query of the binary memory."""

import math
from fractions import Fraction
from functools import cache

import numpy as np

import assocmem as am


@cache
def beta(left, right):
    """B(left + 1/2, right + 1/2) / pi."""
    odd_products = math.prod(range(1, 2 * left, 2)) * math.prod(range(1, 2 * right, 2))
    return Fraction(odd_products, 2 ** (left + right) * math.factorial(left + right))


@cache
def sort_key(rule, matched, missing, extra, absent):
    """Lower is better. None means that the pattern does not qualify."""
    match rule:
        case am.Hamming():
            return missing + extra
        case am.Jaccard():
            return -Fraction(matched, matched + missing + extra) if matched + missing + extra else -1
        case am.Tversky(alpha=alpha, beta=weight):
            mismatch = Fraction(str(alpha)) * extra + Fraction(str(weight)) * missing
            return -matched / (matched + mismatch) if matched else -int(missing + extra == 0)
        case am.Matcher(tolerance=tolerance, rank=rank):
            if tolerance is not None and extra > tolerance:
                return None
            return (extra, missing) if rank == "extra" else missing
        case am.Likelihood():
            lost, gained = Fraction(str(rule.omission)), Fraction(str(rule.commission))
            return -((1 - lost) ** matched * lost**missing * gained**extra * (1 - gained) ** absent) or None
    if missing == extra == 0:
        return -math.inf
    if matched * absent <= missing * extra and not (matched and extra == absent == 0):
        return None
    return -beta(missing, matched) * beta(extra, absent)


def score(rule, matched, missing, extra, n_features):
    """The rule's own number, as its docstring defines it."""
    absent = n_features - matched - missing - extra
    match rule:
        case am.Adaptive():
            factor = beta(missing, matched) * beta(extra, absent) / beta(matched + extra, missing + absent)
            return math.log(factor.numerator) - math.log(factor.denominator)
        case am.Matcher(rank=rank):
            return -missing - (extra * (n_features + 1) if rank == "extra" else 0)
        case am.Likelihood(omission=lost, commission=gained):
            for_extra = extra and extra * math.log(gained / (1 - lost))
            return for_extra + (missing and missing * math.log(lost / (1 - gained)))
    return float(-sort_key(rule, matched, missing, extra, absent))


def counts(patterns, cue):
    """(matched, missing, extra, absent) for each row of a bool array."""
    sums = [(patterns & cue), (patterns & ~cue), (~patterns & cue), (~patterns & ~cue)]
    return list(zip(*(part.sum(axis=1).tolist() for part in sums), strict=True))


def search(patterns, cue, rule, k):
    """(row, status, matched, missing, extra) of the k best."""
    table = counts(patterns, cue)
    keys = {four: sort_key(rule, *four) for four in set(table)}
    places = {key: place for place, key in enumerate(sorted(set(keys.values()) - {None}))}
    place_of = {four: places[key] for four, key in keys.items() if key is not None}
    ranked = sorted((place_of[four], row) for row, four in enumerate(table) if four in place_of)
    answers = []
    for rank, (place, row) in enumerate(ranked[:k]):
        is_tied = [other for other, _ in ranked[max(0, rank - 1) : rank + 2]].count(place) > 1
        answers.append((row, "tied" if is_tied else "alone", *table[row][:3]))
    return answers


def screen(patterns, cue, qualifies):
    """The same for every row whose (missing, extra) qualifies, nearest first."""
    table = enumerate(counts(patterns, cue))
    hits = [(row, "alone", *four[:3]) for row, four in table if qualifies(four[1], four[2])]
    return sorted(hits, key=lambda hit: hit[3] + hit[4])


def as_tuples(answers):
    """`found` and `weak` both read "alone". test_found.py checks which of the two it is."""
    statuses = np.where(np.isin(answers.status, ["found", "weak"]), "alone", answers.status)
    columns = answers.ids, statuses, answers.matched, answers.missing, answers.extra
    return list(zip(*(column.tolist() for column in columns), strict=True))
