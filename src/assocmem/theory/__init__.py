"""How many patterns fit before recall fails: exact figures, asymptotic rates and published bounds."""

from assocmem.theory.bounds import grouped_union_estimate, hamming_union_bound, matcher_union_bound
from assocmem.theory.classic import (
    clique_edge_density,
    clique_one_step_error,
    hopfield_critical_load,
    hopfield_exact_capacity,
    sdm_activation_probability,
    sdm_rate,
    sequence_critical_load,
    sequence_overlap,
    willshaw_density,
)
from assocmem.theory.exact import capacity, error_curve, error_probability
from assocmem.theory.numerics import TooLargeError
from assocmem.theory.planning import highest_omission_rate, least_features, most_omissions
from assocmem.theory.rates import (
    erasure_rate,
    grouped_likelihood_rate,
    grouped_matcher_rate,
    grouped_union_exponent,
    hamming_rate,
    matcher_rate,
    mutual_information,
    union_bound_density,
    union_bound_rate,
    z_channel_best_density,
    z_channel_capacity,
    z_channel_rate,
)
from assocmem.theory.solving import Solution, solve

__all__ = [
    "Solution",
    "TooLargeError",
    "capacity",
    "clique_edge_density",
    "clique_one_step_error",
    "erasure_rate",
    "error_curve",
    "error_probability",
    "grouped_likelihood_rate",
    "grouped_matcher_rate",
    "grouped_union_estimate",
    "grouped_union_exponent",
    "hamming_rate",
    "hamming_union_bound",
    "highest_omission_rate",
    "hopfield_critical_load",
    "hopfield_exact_capacity",
    "least_features",
    "matcher_rate",
    "matcher_union_bound",
    "most_omissions",
    "mutual_information",
    "sdm_activation_probability",
    "sdm_rate",
    "sequence_critical_load",
    "sequence_overlap",
    "solve",
    "union_bound_density",
    "union_bound_rate",
    "willshaw_density",
    "z_channel_best_density",
    "z_channel_capacity",
    "z_channel_rate",
]
