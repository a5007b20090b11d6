"""Where a cue may come from, if not from a stored pattern: from a relative of one, or from a stranger.

A stranger has each feature as often as the stored patterns do. Whichever of the two explains a cue better is
taken, since in a small memory a relative can hardly be told from its pattern.
"""

import math

from assocmem.memory.confidence.rivals import UNSTORED_ODDS, chance_level

RELATIVE_ODDS = 1 / 14
"""The odds, before its readings are seen, that a cue comes from an unstored relative of some pattern.

Few readings cannot tell the two apart, so at 1/9 or more they would never give a confidence of 0.9. At much
less, too many cues of unstored patterns are found.
"""
RELATIVE_CHANGE = 0.15
"""An unstored relative of a pattern has this share of its features drawn anew from the whole memory's.

With much less, it can hardly be told from the pattern, and with much more it misses real relatives.
"""


def log_stranger_odds(n_patterns: int) -> float:
    """Return the logarithm of a stranger's prior odds. A lone pattern must beat it as well as one of two."""
    return math.log(UNSTORED_ODDS / max(1, n_patterns)) + chance_level(n_patterns)
