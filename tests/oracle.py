"""Brute force, in exact arithmetic, for every rule and query of the binary memory."""

import math
from fractions import Fraction
from functools import cache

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
        case am.Matcher(tolerance=tolerance, rank=rank):
            if tolerance is not None and extra > tolerance:
                return None
            return (extra, missing) if rank == "extra" else missing
        case am.Likelihood():
            lost, gained = Fraction(str(rule.omission)), Fraction(str(rule.commission))
            return -((1 - lost) ** matched * lost**missing * gained**extra * (1 - gained) ** absent) or None
    if missing == extra == 0:
        return -math.inf
    if matched * absent <= missing * extra:
        return None
    return -beta(missing, matched) * beta(extra, absent)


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
    chance = len(patterns) * beta(int(cue.sum()), int((~cue).sum()))
    answers = []
    for rank, (place, row) in enumerate(ranked[:k]):
        is_tied = [other for other, _ in ranked[max(0, rank - 1) : rank + 2]].count(place) > 1
        is_weak = rule == am.Adaptive() and -keys[table[row]] < chance
        answers.append((row, "tied" if is_tied else "weak" if is_weak else "found", *table[row][:3]))
    return answers


def screen(patterns, cue, qualifies):
    """The same for every row whose (missing, extra) qualifies, nearest first."""
    table = enumerate(counts(patterns, cue))
    hits = [(row, "found", *four[:3]) for row, four in table if qualifies(four[1], four[2])]
    return sorted(hits, key=lambda hit: hit[3] + hit[4])


def as_tuples(answers):
    columns = answers.ids, answers.status, answers.matched, answers.missing, answers.extra
    return list(zip(*(column.tolist() for column in columns), strict=True))
