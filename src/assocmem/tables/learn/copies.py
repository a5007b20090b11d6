"""Columns that repeat another one, and may rightly differ from it."""

from collections.abc import Sequence

from assocmem.tables.rules.sums import Sum


def lone_copies(sums: Sequence[Sum]) -> frozenset[int]:
    """Return the columns that follow one other column, unless they belong to a sum that is repeated whole.

    Where billed and paid differ, or one is blank, nothing in the numbers says that this is an error.
    """
    pairs = (rule.terms for rule in sums if len(rule.terms) == 2)
    copied = frozenset(j for terms in pairs if min(terms.values()) < 0 for j in terms)
    return copied - with_copies(sums, in_repeated_sums(sums))


def in_repeated_sums(sums: Sequence[Sum]) -> set[int]:
    """Return the terms of the longer sums in which every term has a copy."""
    copied = {j for rule in sums if len(rule.terms) == 2 for j in rule.terms}
    return {j for rule in sums if len(rule.terms) > 2 and copied >= set(rule.terms) for j in rule.terms}


def with_copies(sums: Sequence[Sum], members: set[int]) -> set[int]:
    """Return these columns and all copies of them."""
    linked = {j for rule in sums if len(rule.terms) == 2 and members & set(rule.terms) for j in rule.terms}
    return members if linked == members else with_copies(sums, linked)
