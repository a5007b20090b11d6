"""The back end that scans on this machine's threads, and the choice of a rule and of its scorer."""

from assocmem.core.evidence_rules import SoftLikelihood, Willcox
from assocmem.core.likelihood import Likelihood
from assocmem.core.prevalence import Prevalence
from assocmem.core.rules import Adaptive, Hamming, Jaccard, Matcher, Rule, Tversky
from assocmem.inputs.codec import Codec
from assocmem.inputs.cues import Cues
from assocmem.memory.backend import Backend, Matches, Search, TopK
from assocmem.memory.counting.scorer import CountScorer
from assocmem.memory.hierarchy.scorer import HierarchyScorer
from assocmem.memory.hierarchy.screens import HierarchyScreen
from assocmem.memory.records.scorer import RecordScorer
from assocmem.memory.scorer import Scorer
from assocmem.memory.screens import SUBSETS, SUPERSETS, Screen
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.likelihood import LikelihoodScorer
from assocmem.memory.weighted.prevalence import PrevalenceScorer, has_frequencies
from assocmem.memory.weighted.soft import SoftScorer, soft_rule
from assocmem.memory.weighted.typical import as_searched, is_probability_matrix
from assocmem.memory.weighted.willcox import WillcoxScorer

_ADAPTIVE, _PREVALENCE, _WILLCOX = Adaptive(), Prevalence(), Willcox()
# Looking these up takes a tenth of the time of the tests of class, which a lone cue would feel.
_COUNTING_RULES = frozenset({Adaptive, Hamming, Jaccard, Matcher, Screen, Tversky})
# By the kind of a memory's schema.
_PREVALENCE_SCORERS: dict[str | None, type[Scorer]] = {"hierarchy": HierarchyScorer, "records": RecordScorer}


class CpuBackend(Backend):
    def top_k(self, contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
        return scorer_for(contents, search.rule, cues).top_k(cues, search, k)

    def all_hits(self, contents: Contents, cues: Cues, search: Search) -> Matches:
        return scorer_for(contents, search.rule, cues).all_hits(cues, search)


CPU = CpuBackend()


def default_rule(contents: Contents, cues: Cues) -> Rule:
    """Return the rule that suits what the memory holds, and these cues."""
    if cues.log_ratios is None and contents.is_plain:
        return _ADAPTIVE
    if is_probability_matrix(contents):
        return _WILLCOX
    if cues.log_ratios is not None:
        return soft_rule(contents, cues)
    if isinstance(contents.schema, Codec) and contents.schema.default_rule is not None:
        return contents.schema.default_rule
    return _PREVALENCE if has_frequencies(contents) else _ADAPTIVE


def counts_overlaps(contents: Contents, rule: Rule, cues: Cues) -> bool:
    """Say whether the rule's `cost` gives every cost from the weights and the overlap of the stored bits."""
    if rule.is_weighted or not cues.is_complete:
        return False
    scorer = scorer_for(contents, rule, cues)
    return isinstance(scorer, CountScorer | LikelihoodScorer) and scorer.contents is contents


def scorer_for(contents: Contents, rule: Rule, cues: Cues) -> Scorer:
    if type(rule) in _COUNTING_RULES and contents.schema is None:
        return CountScorer(contents, rule)
    if isinstance(rule, Willcox):
        return WillcoxScorer(contents, rule)
    contents = as_searched(contents)
    if isinstance(rule, SoftLikelihood):
        return SoftScorer(contents, rule)
    if isinstance(rule, Likelihood):
        return LikelihoodScorer(contents, rule)
    kind = None if contents.schema is None else contents.schema.kind
    if isinstance(rule, Prevalence):
        return _PREVALENCE_SCORERS.get(kind, PrevalenceScorer)(contents, rule)
    if kind == "hierarchy" and rule in (SUPERSETS, SUBSETS):
        return HierarchyScreen(contents, rule)
    return CountScorer(contents, rule)
