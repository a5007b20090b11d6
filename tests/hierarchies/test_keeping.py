"""A memory with a hierarchy is saved, changed, evaluated and shared like any other."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import assocmem as am
from assocmem.memory.stored import segments

EXAMPLES = Path(__file__).parents[2] / "examples"
CUES = am.Cues([{"noisy breathing", "SYM:90"}, {"skin symptom"}, {"SYM:91"}], [{"runny nose"}, set(), set()])


@pytest.fixture
def memory():
    return am.Memory(
        am.read(EXAMPLES / "illnesses.csv"), hierarchy=am.Hierarchy.read(EXAMPLES / "symptoms.obo")
    )


def answers(memory):
    hits = memory.search(CUES, 4)
    return list(map(str, hits.explain_all())), hits.score.round(6).tolist(), hits.confidence.round(6).tolist()


def test_saving_and_pickling_keep_the_answers(memory, tmp_path):
    memory.save(tmp_path / "m")
    assert am.info(tmp_path / "m").format_version == 2
    assert answers(am.load(tmp_path / "m")) == answers(pickle.loads(pickle.dumps(memory))) == answers(memory)


def test_the_first_saved_hierarchy_still_opens():
    memory = am.load(Path(__file__).with_name("version2.amem"))
    hierarchy = memory.hierarchy
    assert (hierarchy.terms, hierarchy.ancestors("T3")) == (("T3", "T2", "T4", "T1"), ("T2", "T1"))
    assert [hierarchy.term(text) for text in ("Poodle", "hound", "T9")] == ["T3", "T2", "T4"]
    with pytest.raises(ValueError, match=r'obsolete; consider "dog" \(T2\)'):
        hierarchy.term("T8")
    assert (memory.ids.tolist(), memory.patterns.to_lists()) == (["farm", "flat"], [["T2"], ["T4"]])
    assert memory.recall([{"poodle"}]).explain(0).details == ("poodle matches the more general dog",)


def test_changes_to_a_saved_memory_give_what_building_it_anew_does(memory, tmp_path):
    memory.save(tmp_path / "m")
    (tmp_path / "more.csv").write_text("id,feature,frequency\nbronchitis,wheezing,0.4\nbronchitis,COUGH,1\n")
    am.add(tmp_path / "m", tmp_path / "more.csv")
    am.remove(tmp_path / "m", ["croup", "flu"])
    changed = am.load(tmp_path / "m")
    assert sorted(changed.patterns.to_lists()[-1]) == ["SYM:11", "SYM:16"]
    memory.add(am.read(tmp_path / "more.csv"))
    memory.remove(["croup", "flu"])
    assert (
        answers(changed) == answers(memory) == answers(am.Memory(memory.patterns, hierarchy=memory.hierarchy))
    )


def test_evaluate_scores_the_rule_on_cues_by_name(memory):
    cues = [{"noisy breathing", "barking cough"}, {"skin symptom", "itch"}, {"pain"}]
    scores = am.evaluate(memory, cues, ["croup", "eczema", "flu"], k=2)
    ranked = memory.search(cues, 2).ids.reshape(3, 2)
    assert (
        scores["prevalence"].ranks.tolist() == ((ranked.T == ["croup", "eczema", "flu"]).T @ [1, 2]).tolist()
    )
    assert scores["prevalence"].top_k == 1
    assert am.evaluate(memory)["prevalence"].top_1 > 0.5


def test_a_cluster_gives_the_same_answers(memory, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from assocmem.dask import ClusterMemory

    monkeypatch.setattr(segments, "MAX_MERGED_ROWS", 2)
    monkeypatch.setattr(segments, "is_small", lambda *sizes: False)
    split = am.Memory(hierarchy=memory.hierarchy)
    for rows in np.split(np.arange(len(memory)), 4):
        split.add(memory.patterns[rows])
    split.save(tmp_path / "m")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", protocol="tcp", **options) as client:
        shared = ClusterMemory(client, tmp_path / "m")
        assert len(shared.contents.segments) == 4
        assert answers(shared) == answers(memory)
        assert (
            shared.search(CUES, None, min_score=1.1).ids.tolist()
            == memory.search(CUES, None, min_score=1.1).ids.tolist()
        )
