"""Take the weights off the names in a list, as in TP53,1.0 or tea:0.5."""

import re
from itertools import chain

# Enrichr writes each member of a gene set as NAME,1.0. After a colon, only a point tells a weight from GO:1.
WEIGHTED_MEMBER = re.compile(r"(.+)(?:,|:(?=-?[0-9]+\.))(-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)")
# An uncertain basket gives each item its probability. Other numbers, as in cylinders=4, may be values.
WEIGHTED_ITEM = re.compile(r"(.+)[:=]([01]?\.[0-9]+|[01])")
# A quantity, as in Beer=2. A leading zero or more digits make an id, as in HP:0001250 or hsa:7157.
COUNTED_ITEM = re.compile(r"(.+?) ?(?:=|(?<=[^\W\d]):) ?(0|[1-9][0-9]{0,2})")


def counted_names(sets: list[list[str]]) -> list[list[str]]:
    """Return the names less their counts if every one has a count, and otherwise no sets."""
    plain = []
    for names in sets:
        found = [COUNTED_ITEM.fullmatch(name) for name in names if name]
        if not all(found):
            return []
        plain.append([each[1] for each in found if each])
    return plain if all(len(set(names)) == len(names) for names in plain) else []


def are_weighted(sets: list[list[str]]) -> bool:
    """Say whether every name has a probability after it, and some are fractions."""
    has_fractions = False
    for name in filter(None, chain.from_iterable(sets)):
        if not (found := WEIGHTED_ITEM.fullmatch(name)):
            return False
        has_fractions = has_fractions or "." in found[2]
    return has_fractions


def without_weights(names: list[str], weighted: re.Pattern[str]) -> list[str]:
    """Return the plain names if each has a weight. One of weight 0 is no member."""
    if not names or not weighted.fullmatch(names[0]):
        return names
    matches = [found for name in names if (found := weighted.fullmatch(name))]
    if len(matches) < sum(map(bool, names)):
        return names
    return [found[1] for found in matches if float(found[2]) != 0]
