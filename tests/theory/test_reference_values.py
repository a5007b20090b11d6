"""Figures computed apart from this project, in exact rational arithmetic and by simulation."""

import json
import math

import numpy as np
import pytest

import assocmem as am
from assocmem import theory
from assocmem.noise import Decay, Flip, Omit


def case_of(given):
    """Return the arguments that a reference case stands for, without its number of patterns."""
    sizes = given.get("group_sizes")
    if "decay" in given:
        noise = Decay(given["decay"], n_bits=given["top_level"])
        n_features = given["values"] * given["top_level"]
    else:
        count, omission = given.get("ds", given.get("d")), given.get("qs", given.get("q"))
        flip = {"omission": omission, "commission": given.get("xi", 0), "group_sizes": sizes}
        noise = Flip(**flip) if count is None else Omit(count, group_sizes=sizes)
        n_features = sum(sizes) if sizes else given["n"]
    if given["rule"] == "ml":
        omission = np.repeat(given["qs"], sizes) if sizes else given.get("q", 0.5)
        rule = am.Likelihood(omission, given.get("xi", 0))
    else:
        rule = {
            "matcher": am.Matcher(),
            "hamming": am.Hamming(),
            "missing": am.Matcher(given.get("c"), rank="missing"),
            "extra_first": am.Matcher(given.get("c")),
        }[given["rule"]]
    return {
        "rule": rule,
        "noise": noise,
        "n_features": n_features,
        "density": given.get("p"),
        "weight": given.get("weight"),
        "max_extra": None if isinstance(rule, am.Matcher) else given.get("c"),
    }


def error_probability(**given):
    return theory.error_probability(**case_of(given), n_patterns=given.get("M") or 2 ** given["log2_M"])


def bound_per_rival(lemma, n, d):
    bound = {"3.1": theory.matcher_union_bound, "5.1": theory.hamming_union_bound}[lemma]
    return -math.log2(bound(n_features=n, n_omitted=d, n_patterns=2))


QUANTITIES = {
    "I_h": theory.hamming_rate,
    "I_r": theory.union_bound_rate,
    "matcher_rate": lambda delta, p: theory.matcher_rate(delta, p),
    "mutual_information": lambda p, q, xi: theory.mutual_information(p, q, xi),
    "z_channel_capacity": lambda q: theory.z_channel_capacity(q),
    "error_probability": error_probability,
    "minus_log2_union_bound_per_rival": bound_per_rival,
    "log2_capacity": lambda eps, **given: math.log2(theory.capacity(**case_of(given), max_error=eps)),
    "hopfield_critical_load": theory.hopfield_critical_load,
    "sdm_activation_probability": lambda n, radius: theory.sdm_activation_probability(
        n_features=n, radius=radius
    ),
    "clique_edge_density": lambda **given: theory.clique_edge_density(
        cluster_size=given["l"], n_patterns=given["M"]
    ),
    "willshaw_matrix_density": lambda n, k, M: theory.willshaw_density(n_features=n, weight=k, n_patterns=M),
}
SIDE_FIGURES = {
    "beta": lambda delta: theory.union_bound_density(delta),
    "best_p": lambda q: theory.z_channel_best_density(q),
    "lemma_4_1": lambda group_sizes, ds, M, **_: theory.grouped_union_estimate(
        group_sizes=group_sizes, n_omitted=ds, n_patterns=M
    ),
}


@pytest.fixture(scope="module")
def references(real_data):
    path = real_data.parent / "theory_values.json"
    if not path.exists():
        pytest.skip("the reference values are not beside this checkout")
    return json.loads(path.read_text())["values"]


def test_every_reference_value_is_met(references):
    found, expected = {}, {}
    for entry in references:
        given = entry["params"]
        figures = {"value": (QUANTITIES[entry["quantity"]](**given), entry["value"])}
        figures |= {
            name: (find(**given), entry[name]) for name, find in SIDE_FIGURES.items() if name in entry
        }
        for rule in entry.get("same_for", "").replace(",", " ").split():
            figures[rule] = error_probability(**given | {"rule": rule}), entry["value"]
        for name, (ours, theirs) in figures.items():
            found[entry["id"], name] = ours
            expected[entry["id"], name] = pytest.approx(theirs, rel=entry["rel_tol"], abs=0)
    assert found
    assert found == expected
