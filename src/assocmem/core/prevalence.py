"""The rule under which a rare feature says more than a common one."""

from dataclasses import dataclass

from assocmem.core.rules import Cost, Rule

BACKGROUND = 4
"""How many average patterns are blended into each, to stand for the features that a cue gains by chance."""
BLANK_FREQUENCY = 0.5
"""Where other features have a frequency, one without is as likely to show as not."""


@dataclass(frozen=True)
class Prevalence(Rule):
    """Weigh each of a cue's features by its rarity among the stored patterns. It needs no labels.

    It is the default for records, for a memory with a hierarchy, and for sets with frequencies. With M
    patterns, let f[d, t] be the frequency of the feature t in the pattern d: 1 if there are no frequencies,
    and 0.5 for a blank one. With L[d] the sum of a pattern's frequencies, and
    v[t] = (sum over d of f[d, t] + 1/2) / (M + 1), the score is the sum over the cue's present features of

        ln(1 + f[d, t] / (4 v[t])) - ln(1 + L[d] / (4 mean L))

    That is the log-likelihood ratio of Dirichlet smoothing in text retrieval. Absent and unknown features
    count for nothing, and a pattern competes only if it has one of the cue's features. With a hierarchy,
    related terms count too.

    Examples
    --------
    >>> memory = am.Memory({"flu": {"fever", "cough"}, "cold": {"fever", "chill"}, "pox": {"rash", "itch"}})
    >>> memory.recall([{"fever", "rash"}], rule=am.Prevalence()).ids[0]
    'pox'
    """

    is_weighted = True
    advice = "No pattern has any of the cue's features"

    @property
    def cost(self) -> Cost:
        raise ValueError(
            "Prevalence weighs each feature by the stored patterns, so counts do not give its cost"
        )
