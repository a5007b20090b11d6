"""`Prevalence` with a hierarchy equals its formula, worked out term by term."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assocmem as am
from assocmem.memory.hierarchy import scorer as hierarchy_scorer
from assocmem.memory.hierarchy import weights as hierarchy_weights
from assocmem.memory.stored import segments


def reference(parents, patterns, cue):
    """Return each pattern's score. A pattern is {term: frequency}, where None is blank."""
    blank = 0.5 if any(x is not None for each in patterns.values() for x in each.values()) else 1
    f = {d: {s: blank if x is None else x for s, x in each.items()} for d, each in patterns.items()}
    L = {d: sum(f[d].values()) for d in f}
    mean_length = sum(L.values()) / len(f) or 1

    def above(t):
        return {a for parent in parents.get(t, ()) for a in {parent} | above(parent)}

    def G(d, t):
        return max((x for s, x in f[d].items() if s == t or t in above(s)), default=0)

    def b(t):
        return (sum(G(d, t) for d in f) + 0.5) / (len(f) + 1)

    def W(t, d):
        exact = f[d].get(t, 0) * (len(f) + 1) / (sum(f[e].get(t, 0) for e in f) + 0.5)
        kin = sum(b(a) ** -1.6 * G(d, a) for a in above(t)) / sum(b(a) ** -0.6 for a in above(t) | {t})
        company = 0
        for s, x in f[d].items():
            others = [G(e, t) for e in f if e != d and s in f[e]]
            company += x and x / L[d] * (sum(others) + 3 * b(t)) / ((len(others) + 3) * b(t))
        roots = sum(map(math.sqrt, (exact, G(d, t) / b(t), kin, company)))
        return math.log(1 + roots) - math.log(1 + L[d] / (3 * mean_length)) / 2

    def cosine(t, u):
        x, y = ([G(d, term) for d in f] for term in (t, u))
        return np.dot(x, y) / (math.hypot(*x) * math.hypot(*y)) if any(x) and any(y) else float(t == u)

    return {d: sum(W(t, d) / math.sqrt(sum(cosine(t, u) for u in cue)) for t in cue) for d in f}


def implied(parents, terms):
    """Return some terms and all above them."""
    return {each for term in terms for each in {term} | implied(parents, parents.get(term, ()))}


def is_related(parents, patterns, cue):
    """Say whether a cue shares more with the patterns than an unlisted root that is above them all."""
    covered = [implied(parents, pattern) for pattern in patterns.values() if pattern]
    listed = set().union(*patterns.values())
    roots = {term for term in parents if not parents[term] and all(term in each for each in covered)}
    return any(each & (cue | (implied(parents, cue) - (roots - listed))) for each in covered)


def as_patterns(patterns):
    pairs = [(d, s, x) for d, each in patterns.items() for s, x in each.items() or [(None, None)]]
    ids, terms, frequencies = zip(*pairs, strict=True)
    has_any = any(x is not None for x in frequencies)
    return am.Patterns.from_pairs(ids, terms, frequencies=np.array(frequencies, float) if has_any else None)


@st.composite
def cases(draw):
    terms = [f"t{n}" for n in range(draw(st.integers(1, 20)))]
    parents = {
        term: draw(st.lists(st.sampled_from(terms[:n]), max_size=2)) if n else []
        for n, term in enumerate(terms)
    }
    frequencies = st.sampled_from(draw(st.sampled_from([[None], [None, 0.01, 0.1, 0.5, 1.0]])))
    pattern = st.dictionaries(st.sampled_from(terms), frequencies, max_size=4)
    kinds = draw(st.lists(pattern, min_size=1, max_size=6))
    rows = draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=10))
    patterns = {f"p{n}": each for n, each in enumerate(rows)}
    cues = draw(st.lists(st.sets(st.sampled_from(terms), max_size=6), min_size=1, max_size=5))
    return parents, patterns, cues


@settings(max_examples=150)
@given(cases(), st.data())
def test_every_query_equals_brute_force(case, data):
    parents, patterns, cues = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "MAX_MERGED_ROWS", data.draw(st.sampled_from([3, 100])))
        patch.setattr(segments, "is_small", lambda *sizes: False)
        patch.setattr(hierarchy_scorer, "_MOST_COSTS", data.draw(st.sampled_from([1, 20, 2**20])))
        patch.setattr(hierarchy_scorer, "_PAIRS_PER_THREAD", 1)
        memory = am.Memory(hierarchy=am.Hierarchy(parents))
        for name, pattern in patterns.items():
            memory.add(as_patterns({name: pattern}))
        removed = data.draw(st.sets(st.sampled_from(list(patterns)), max_size=len(patterns) - 1))
        memory.remove(removed)
        patterns = {name: each for name, each in patterns.items() if name not in removed}
        among = data.draw(st.none() | st.sets(st.sampled_from(list(patterns)), min_size=1))
        k, min_score = data.draw(st.sampled_from([1, 3, None])), data.draw(st.sampled_from([None, 1.05, 1.7]))
        hits = memory.search(
            cues, k, among=among, min_score=min_score, n_threads=data.draw(st.integers(1, 3))
        )
        best = memory.recall(cues, among=among, min_score=min_score)

    assert hits.rule == best.rule == am.Prevalence()
    for number, cue in enumerate(cues):
        scores = reference(parents, patterns, cue) if is_related(parents, patterns, cue) else {}
        scores = {d: x for d, x in scores.items() if d in (among or scores) and x >= (min_score or -math.inf)}
        ranked = sorted(scores, key=lambda d: -round(scores[d], 9))
        are_tied = [sum(abs(scores[d] - x) < 1e-9 for x in scores.values()) > 1 for d in ranked]
        assert hits[number].ids.tolist() == ranked[:k]
        assert hits[number].score == pytest.approx([scores[d] for d in ranked[:k]], abs=1e-7)
        assert hits[number].matched.tolist() == [len(cue & patterns[d].keys()) for d in ranked[:k]]
        assert (hits[number].status == "tied").tolist() == are_tied[:k]
        assert best.ids[number] == (ranked[0] if ranked else None)
        assert (best.status[number] == "tied") == any(are_tied[:1])


@settings(max_examples=60)
@given(cases(), st.data())
def test_screens_follow_the_hierarchy(case, data):
    parents, patterns, cues = case
    memory = am.Memory(as_patterns(patterns), hierarchy=am.Hierarchy(parents))
    memory.remove("p0")
    among = data.draw(st.sets(st.sampled_from(memory.ids.tolist())))
    own = {name: set(pattern) for name, pattern in patterns.items() if name in among}
    supersets, subsets = memory.supersets(cues, among=among), memory.subsets(cues, among=among)
    not_excluded = memory.subsets(am.Cues([set()] * len(cues), cues), among=among)
    for number, cue in enumerate(cues):
        nearest = sorted(own, key=lambda name: len(own[name] ^ cue))
        assert supersets[number].ids.tolist() == [d for d in nearest if cue <= implied(parents, own[d])]
        assert subsets[number].ids.tolist() == [d for d in nearest if own[d] <= implied(parents, cue)]
        assert set(not_excluded[number].ids) == {d for d in own if not cue & implied(parents, own[d])}
        for hits in supersets[number], subsets[number]:
            assert hits.score.tolist() == [-len(own[d] ^ cue) for d in hits.ids]
            assert hits.matched.tolist() == [len(own[d] & cue) for d in hits.ids]


def test_a_cue_that_shares_only_the_root_has_no_answer():
    terms = am.Hierarchy({"dog": "pet", "cat": "pet", "pet": "all", "oak": "all", "hamster": "pet"})
    memory = am.Memory({"a": {"dog"}, "b": {"cat"}}, hierarchy=terms)
    assert memory.recall([{"oak"}, {"hamster"}, {"oak", "cat"}]).ids.tolist() == [None, "a", "b"]


def test_a_cue_of_more_terms_than_are_worked_out_together():
    parents = {f"t{n}": [f"t{n // 3}"] for n in range(1, 45)}
    patterns = {f"p{n}": {f"t{(n * step) % 45}": 1 / step for step in (1, 2, 7)} for n in range(1, 9)}
    cue = set(list(parents)[5:])
    hits = am.Memory(as_patterns(patterns), hierarchy=am.Hierarchy(parents)).search([cue], None)
    assert dict(zip(hits.ids, hits.score, strict=True)) == pytest.approx(reference(parents, patterns, cue))


def test_a_feature_outside_the_hierarchy_is_a_term_without_relatives(caplog):
    parents, patterns = {"dog": ["pet"]}, {"a": {"dog": None, "Red": None}, "b": {"pet": None}}
    memory = am.Memory(as_patterns(patterns), hierarchy=am.Hierarchy(parents))
    assert '1 feature not in the hierarchy, and so related to no other: "Red"' in caplog.text
    hits = memory.search([{"red", "pet"}], None)
    expected = reference(parents, patterns, {"Red", "pet"})
    assert dict(zip(hits.ids, hits.score, strict=True)) == pytest.approx(expected)


def test_excluded_terms_get_no_weight():
    memory = am.Memory(
        {"a": {"dog", "cat"}, "b": {"dog"}}, hierarchy=am.Hierarchy({"dog": "pet", "cat": "pet"})
    )
    plain, excluding = memory.search([{"dog"}]), memory.search(am.Cues([{"dog"}], [{"cat"}]))
    assert (plain.ids.tolist(), plain.score.tolist()) == (excluding.ids.tolist(), excluding.score.tolist())
    assert plain.confidence.tolist() == excluding.confidence.tolist()


def test_an_empty_memory_and_no_cues():
    memory = am.Memory(hierarchy=am.Hierarchy({"dog": "pet"}))
    assert memory.recall([{"dog"}]).status.tolist() == ["none"]
    memory.add({"a": {"pet"}})
    assert len(memory.recall([])) == 0


def test_a_deep_hierarchy_takes_linear_time_or_is_refused(monkeypatch):
    chain = am.Hierarchy({n + 1: n for n in range(20_000)})
    patterns = {"low": {19_990}, "high": {10}}
    assert am.Memory(patterns, hierarchy=chain).recall([{20_000}]).ids[0] == "low"
    monkeypatch.setattr(hierarchy_weights, "MAX_COVERS", 20_000)
    with pytest.raises(ValueError, match="have 20,002 terms; the limit is 20,000"):
        am.Memory(patterns, hierarchy=chain).recall([{20_000}])


@pytest.mark.parametrize("n_terms", [2, 12])
def test_confidence_follows_its_formula(n_terms):
    """No two of these terms are in one pattern, so each counts in full."""
    hierarchy = am.Hierarchy({f"t{n}": f"group {n % 3}" for n in range(20)})
    memory = am.Memory([{f"t{n}"} for n in range(20)], hierarchy=hierarchy)
    hits = memory.search([{f"t{n}" for n in range(n_terms)}], None)
    odds = np.exp(2 * min(1, 5 / n_terms) ** 0.5 * (hits.score - 0.8 * n_terms)) / 20
    assert hits.confidence == pytest.approx(odds / (odds.sum() + 1 / 9))
