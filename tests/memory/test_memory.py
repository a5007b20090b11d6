import numpy as np
import oracle
import pytest

import assocmem as am


def test_the_example_of_lu_and_revesz():
    memory = am.Memory(["10000", "10111"], ids=["short", "long"])
    assert memory.recall("10010", rule=am.Matcher()).ids[0] == "long"
    assert memory.recall("10010", rule=am.Hamming()).ids[0] == "short"


def test_an_explanation_names_the_features():
    memory = am.Memory({"x": {"a", "b", "c"}, "y": set("defghij")})
    told = memory.recall({"cue 1": {"a", "b", "d", "new"}}).explain(0)
    assert (told.cue, told.id) == ("cue 1", "x")
    assert (told.matched, told.missing, told.extra, told.unknown) == (
        ("a", "b"),
        ("c",),
        ("d", "new"),
        ("new",),
    )
    assert "missing: c" in str(told)


def test_unknown_features_widen_only_their_own_cue():
    ones = np.random.default_rng(0).random((40, 9)) < 0.5
    memory = am.Memory(ones, features=list("abcdefghi"))
    hits = memory.search([{"a", "c", "x", "y"}, {"a", "c"}], 40)
    widened, cue = np.pad(ones, [(0, 0), (0, 2)]), np.isin(np.arange(11), [0, 2, 9, 10])
    assert oracle.as_tuples(hits[0]) == oracle.search(widened, cue, am.Adaptive(), 40)
    assert oracle.as_tuples(hits[1]) == oracle.search(ones, cue[:9], am.Adaptive(), 40)


@pytest.mark.parametrize("memory", [am.Memory(), am.Memory(np.zeros((0, 3))), am.Memory({})])
def test_an_empty_memory_answers_none(memory):
    best = memory.recall([[1, 0, 1]])
    assert oracle.as_tuples(best) == [(None, "none", 0, 0, 2)]
    assert not best.patterns.to_array().any()
    assert len(memory.search([[1, 0, 1]])[0]) == len(memory.supersets([[0, 0, 0]])[0]) == 0


def test_no_cues_give_no_answers():
    memory, cues = am.Memory(np.eye(3)), np.zeros((0, 3))
    assert len(memory.recall(cues).to_frame()) == len(memory.search(cues)) == len(memory.within(cues, 1)) == 0


def test_an_empty_cue_is_in_every_pattern_and_recalls_only_its_copy():
    memory = am.Memory({"x": {"a", "b"}, "y": {"a"}})
    assert memory.supersets([set()])[0].ids.tolist() == ["y", "x"]
    assert memory.recall([set()]).status[0] == "none"
    memory.add({"empty": set()})
    assert oracle.as_tuples(memory.recall([set()])) == [("empty", "alone", 0, 0, 0)]


def test_the_top_ten_start_the_top_hundred_and_k_may_pass_the_size():
    ones = np.random.default_rng(0).random((3000, 16)) < 0.5
    memory = am.Memory(ones)
    ten, hundred, every = (memory.search(ones[:20], k, rule=am.Hamming()) for k in (10, 100, 10**12))
    for short, long, whole in zip(ten, hundred, every, strict=True):
        assert oracle.as_tuples(short) == oracle.as_tuples(long)[:10] == oracle.as_tuples(whole)[:10]
        assert sorted(whole.ids) == list(range(3000))


def test_duplicates_come_oldest_first_and_are_tied():
    memory = am.Memory({"c": {"a"}, "other": {"b"}, "b": {"a"}})
    memory.add({"a": {"a"}})
    assert oracle.as_tuples(memory.recall({"a"})) == [("c", "tied", 1, 0, 0)]
    assert memory.search({"a"}, 3)[0].ids.tolist() == ["c", "b", "a"]


def test_a_radius_includes_its_boundary():
    memory = am.Memory(["1100", "1000", "0000"])
    assert [memory.within("1100", radius)[0].ids.tolist() for radius in range(3)] == [[0], [0, 1], [0, 1, 2]]


def test_ids_are_the_users_own_and_never_shift():
    ids = ["007", 7, "7.0", 2**40, 2**70, -1]
    memory = am.Memory(np.eye(6), ids=ids)
    with pytest.raises(ValueError, match="id 99 is not in this memory"):
        memory.remove([7, 99])
    memory.remove(7)
    assert memory.recall(np.eye(6)).ids.tolist() == ["007", None, *ids[2:]]
    assert memory.ids.tolist() == ["007", *ids[2:]]
    assert "7.0" in memory
    assert 7 not in memory


def test_a_default_id_is_never_used_twice():
    memory = am.Memory(np.eye(3))
    memory.remove([2])
    memory.add([[1, 1, 1]])
    assert memory.ids.tolist() == [0, 1, 3]


def test_a_refused_change_changes_nothing():
    memory = am.Memory({"x": {"a"}, "y": {"b"}})
    with pytest.raises(ValueError, match="'y' is already in this memory"):
        memory.add({"z": {"new"}, "y": {"a"}})
    with pytest.raises(ValueError, match="'z' is given to more than one"):
        memory.add([{"a"}, {"b"}], ids=["z", "z"])
    with pytest.raises(ValueError, match="'z' is not in this memory"):
        memory.remove(["x", "z"])
    assert (memory.ids.tolist(), memory.features) == (["x", "y"], ("a", "b"))


def test_a_number_and_its_text_are_one_id():
    memory = am.Memory({"1": {"a"}})
    memory.remove(1)
    assert not len(memory)


def test_answers_outlive_a_change():
    memory = am.Memory({"x": {"a"}, "y": {"b"}})
    best = memory.recall({"b"})
    memory.remove(["x", "y"])
    assert (best.ids[0], best.patterns.to_lists()) == ("y", [["b"]])


def test_the_strict_matcher_points_to_the_default_rule():
    best = am.Memory(["110"]).recall("101", rule=am.Matcher())
    assert best.status[0] == "none"
    assert "Adaptive" in str(best.explain(0))
    assert "Adaptive" in repr(best)


def test_a_frame_has_the_columns_of_the_command_line():
    frame = am.Memory({"x": {"a", "b"}, "y": {"a"}}).search({"q": {"a"}}, rule=am.Hamming()).to_frame()
    assert list(frame.columns) == ["cue", "rank", "id", "status", "matched", "missing", "extra", "score"]
    assert frame.to_numpy().tolist() == [
        ["q", 1, "y", "found", 1, 0, 0, 0],
        ["q", 2, "x", "weak", 1, 1, 0, -1],
    ]


def test_number_ids_stay_exact_in_a_frame_that_has_a_cue_without_answer():
    frame = am.Memory(np.eye(2), ids=[2**60 + 1, 5]).recall([[1, 0], [0, 0]]).to_frame()
    assert frame["id"].tolist() == [2**60 + 1, None]


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda memory: memory.recall(np.zeros(120)), ValueError, "120 bits, but this memory holds 128-bit"),
        (lambda memory: memory.recall({"cough"}), ValueError, "have no names"),
        (lambda memory: memory.recall({128}), ValueError, "0 to 127"),
        (lambda memory: memory.recall({1}, rule="hamming"), TypeError, "rule must be"),
        (lambda memory: memory.recall({1}, n_threads=0), ValueError, "n_threads must be at least 1"),
        (lambda memory: memory.search({1}, 0), ValueError, "k must be at least 1"),
        (lambda memory: memory.within({1}, 1.5), TypeError, "radius must be a whole number"),
        (lambda memory: am.Matcher(tolerance=-1), ValueError, "tolerance must be at least 0"),
    ],
)
def test_a_bad_question_names_its_cause(ask, error, message):
    with pytest.raises(error, match=message):
        ask(am.Memory(np.eye(128)))
