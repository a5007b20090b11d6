import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import assocmem as am
from assocmem.core.names import Vocabulary
from assocmem.inputs.convert import as_patterns
from assocmem.memory.stored.thinned_vocabulary import ThinnedVocabulary

WIDTHS = [1, 7, 63, 64, 65, 166, 881, 1021, 4099]


def forms_of(ones):
    width = ones.shape[1]
    spare_bits_set = np.packbits(np.pad(ones, [(0, 0), (0, -width % 8)], constant_values=True), axis=1)
    read_only = ones.copy()
    read_only.flags.writeable = False
    return [
        read_only,
        ones.astype(np.int8),
        ones.astype(">i4"),
        ones.astype(np.float32),
        ones.astype(int).tolist(),
        np.asfortranarray(ones),
        np.repeat(ones, 2, axis=1)[:, ::2],
        sparse.csr_array(ones),
        sparse.coo_matrix(ones.astype(float)),
        ["".join("01"[bit] for bit in row) for row in ones.tolist()],
        am.Patterns.from_packed(np.packbits(ones, axis=1, bitorder="little"), n_features=width),
        am.Patterns.from_packed(spare_bits_set, n_features=width, bitorder="big"),
    ]


@pytest.mark.parametrize("width", WIDTHS)
def test_every_form_of_array_agrees(width):
    ones = np.random.default_rng(width).random((5, width)) < 0.4
    distances = np.sort((ones[:, None] != ones).sum(axis=2))
    for form in forms_of(ones):
        assert np.array_equal(as_patterns(form).to_array(), ones)
        hits = am.Memory(form).search(form, 5, rule=am.Hamming())
        assert np.array_equal(hits.missing + hits.extra, distances.ravel())


@pytest.mark.parametrize(
    "form",
    [
        {"x": {"a", "b"}, "y": ["c"]},
        pd.DataFrame({"a": [1, 0], "b": [True, False], "c": [0.0, 1.0]}, index=["x", "y"]),
        pd.DataFrame({"name": ["x", "y"], "c": [0, 1], "a": [1, 0], "b": [1, 0]}),
        pl.DataFrame({"a": [1, 0], "ID": ["x", "y"], "label": ["p", "q"], "b": [1, 0], "c": [0, 1]}),
        pd.DataFrame({"id": ["x", "y", "x"], "feature": ["a", "c", "b"]}),
        pl.DataFrame({"id": ["x", "y"], "features": [["a", "b"], ["c"]]}),
        pd.DataFrame({"id": ["x", "y"], "features": [{"a", "b"}, {"c"}]}),
        pd.Series({"x": {"a", "b"}, "y": {"c"}}),
        pd.DataFrame({"a": [1, 0], "b": [1, 0], "c": [0, 1], "name": ["x", "y"]}),
        pd.DataFrame({"a": [1, 0], "b": [1, 0], "c": [0, 1]}, index=["x", "y"]).astype("category"),
        pd.DataFrame({"id": list("xxxy"), "feature": list("abcc"), "value": [1, 1, 0, 1]}),
        pl.LazyFrame({"id": ["x", "y"], "features": [["a", "b"], ["c"]]}),
    ],
)
def test_every_named_form_agrees(form):
    patterns = as_patterns(form)
    assert patterns.ids.tolist() == ["x", "y"]
    assert list(map(set, patterns.to_lists())) == [{"a", "b"}, {"c"}]


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame({"id": ["x", "y"], "fp": [np.array([0, 1, 1]), np.array([1, 0, 0])]}),
        pl.DataFrame({"id": ["x", "y"], "fp": [[0, 1, 1], [1, 0, 0]]}),
        pd.DataFrame({"id": ["x", "y"], "bits": ["011", "100"]}),
        pd.Series({"x": "011", "y": "100"}),
        pl.from_numpy(np.array([[0, 1, 1], [1, 0, 0]])).with_columns(id=pl.Series(["x", "y"])),
    ],
)
def test_bits_in_a_frame_go_by_position_and_keep_their_ids(form):
    patterns = as_patterns(form)
    assert (patterns.ids.tolist(), patterns.to_lists()) == (["x", "y"], [[1, 2], [0]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_null_is_an_empty_pattern(frame):
    long = frame({"id": ["y", "x", "x"], "feature": [None, 7, 9], "frequency": [None, 0.5, 0.25]})
    assert as_patterns(long).frequencies.tolist() == [0.5, 0.25]
    for form in long, frame({"id": ["y", "x"], "features": [None, [7, 9]]}):
        assert as_patterns(form).to_lists() == [[], [7, 9]]


@pytest.mark.parametrize(
    "cue",
    [
        {"c", "b"},
        {"c": 1, "b": True, "a": 0},
        ["c", "b"],
        pd.Series({"c": 1, "b": 1, "a": 0}),
        np.array([0, 1, 1]),
        "011",
    ],
)
def test_one_cue_needs_no_list_around_it(cue):
    memory = am.Memory([[1, 1, 0], [0, 1, 1]], features=["a", "b", "c"])
    assert memory.recall(cue).ids.tolist() == [1]


@pytest.mark.parametrize("value", [2, -1, 0.5, np.nan])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame, list])
def test_another_value_is_refused_with_its_place(value, form):
    with pytest.raises(ValueError, match=f'row 1, column "?2"?: expected 0 or 1, got {value}'):
        am.Memory(form([[0, 1, 0], [1, 0, value]]))


def test_a_masked_cell_is_not_a_bit():
    with pytest.raises(ValueError, match="row 0, column 1"):
        am.Memory(np.ma.array([[1, 1]], mask=[[False, True]]))


def test_stored_zeros_of_a_sparse_array_are_absent_and_the_array_is_left_alone():
    array = sparse.csr_array(([0, 1], [2, 0], [0, 2]), shape=(1, 3))
    assert as_patterns(array).to_lists() == [[0]]
    assert array.indices.tolist() == [2, 0]


def test_a_memory_does_not_follow_later_changes_to_its_input():
    ones, ids = np.eye(3, 64, dtype=bool), np.array([5, 6, 7])
    memory = am.Memory(ones, ids=ids)
    ones[:], ids[:] = False, 0
    assert memory.recall(np.eye(3, 64)).ids.tolist() == [5, 6, 7]


def test_frequencies_follow_their_features():
    first = am.Patterns.from_pairs(["x", "x"], ["a", "b"], frequencies=[0.1, 0.2])
    memory = am.Memory(first)
    memory.add(am.Patterns.from_pairs(["y", "y"], ["c", "a"], frequencies=[0.3, 0.4]))
    assert memory.patterns.to_lists() == [["a", "b"], ["a", "c"]]
    assert memory.patterns[[1, 0]].frequencies.tolist() == [0.4, 0.3, 0.1, 0.2]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: am.Memory("signs.csv"), TypeError, "assocmem.read"),
        (lambda: am.Memory(pd.DataFrame({"id": ["x"], "signs": ["a b"]})), ValueError, "split it into lists"),
        (lambda: am.Memory(7), TypeError, "got int"),
        (lambda: am.Memory({"x": "a b"}), TypeError, "set of feature names"),
        (lambda: am.Memory([[1, 0, 0], [1, 0]]), ValueError, "row 1 has 2 bits, but row 0 has 3"),
        (lambda: am.Memory(np.zeros((2, 2, 2))), ValueError, r"shape \(2, 2, 2\)"),
        (lambda: am.Memory(np.eye(2), ids=["x"]), ValueError, "1 ids for 2 patterns"),
        (lambda: am.Memory(np.eye(2), ids=[0.5, 1.5]), TypeError, "got 0.5"),
        (lambda: am.Memory(np.eye(2), features=["a", "a"]), ValueError, '"a" is named more than once'),
        (lambda: am.Memory([{"a"}], features=["b"]), ValueError, '"a", which is not among'),
        (lambda: am.Memory(sparse.coo_array((1, 10**10))), ValueError, "at most 100,000,000"),
        (lambda: am.Patterns.from_packed(np.zeros((1, 2), np.uint8), 64), ValueError, "take 8 bytes"),
        (lambda: am.Patterns.from_packed(np.zeros((1, 2))), TypeError, "uint8"),
    ],
)
def test_bad_input_names_its_cause(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_signs_must_be_declared():
    with pytest.raises(ValueError, match="from_signs"):
        am.Memory(np.array([[1, -1]]))
    assert am.Patterns.from_signs([[1, -1], [-1, -1]]).to_lists() == [[0], []]
    with pytest.raises(ValueError, match="row 0, column 1: expected -1 or 1, got 0"):
        am.Patterns.from_signs([[1, 0]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_probabilities_from_a_frame(frame):
    rates = am.Patterns.from_probabilities(frame({"taxon": ["x", "y"], "a": [0.0, None], "b": [0.9, 1.0]}))
    assert (rates.ids.tolist(), rates.to_lists()) == (["x", "y"], [["a", "b"], ["b"]])
    assert rates.frequencies.tolist() == [0, 0.9, 1]
    with pytest.raises(ValueError, match=r'row 1, column "b": expected a probability.*1\.2'):
        am.Patterns.from_probabilities(frame({"a": [0.5, 0.5], "b": [0.9, 1.2]}))


def test_a_frequency_of_zero_is_an_absence():
    patterns = am.Patterns.from_pairs(["x", "x", "y"], ["a", "b", "a"], frequencies=[0, 0.5, 0])
    assert (patterns.to_lists(), patterns.frequencies.tolist()) == ([["b"], []], [0.5])


def lengths_of(names):
    return np.array(list(map(len, names)), np.int64)


@pytest.mark.parametrize("seed", range(5))
def test_vocabularies_that_share_their_names_answer_as_plain_lists_do(seed):
    rng = np.random.default_rng(seed)
    pool = [f"{word}{joint}x{number}" for number in range(30) for word in "aA" for joint in ("_", "  ")]
    history = [(Vocabulary(pool[::2]), pool[::2])]

    def check(vocabulary, names):
        assert list(vocabulary.names) == names
        assert vocabulary.numbers_from(lengths_of).tolist() == list(map(len, names))
        columns = [names.index(name) if name in names else -1 for name in pool]
        assert vocabulary.columns_of(pool).tolist() == columns
        spellings = [name.lower().replace("  ", "_") for name in names]
        for name, column in zip(pool, columns, strict=True):
            assert vocabulary.column_of(name) == (None if column < 0 else column)
            alike = [at for at, other in enumerate(spellings) if other == name.lower().replace("  ", "_")]
            assert vocabulary.column_like(name) == (
                column if column >= 0 else alike[0] if len(alike) == 1 else None
            )

    for _ in range(60):
        vocabulary, names = history[-1 if rng.random() < 0.85 else rng.integers(len(history))]
        if rng.random() < 0.5:
            dropped = sorted(rng.choice(len(names), 2, replace=False).tolist())
            history.append((ThinnedVocabulary(vocabulary, dropped), np.delete(names, dropped).tolist()))
        else:
            new = rng.choice([name for name in pool if name not in names], 2, replace=False).tolist()
            history.append((vocabulary.extended(new), names + new))
        if rng.random() < 0.5:
            check(*history[-1])
    for vocabulary, names in history:
        check(vocabulary, names)


def test_extensions_of_one_vocabulary_do_not_see_each_other():
    first = Vocabulary(("a",)).extended(["b"])
    left, right = first.extended(["c"]), first.extended(["d", "c"])
    assert (first.names, left.names, right.names) == (("a", "b"), ("a", "b", "c"), ("a", "b", "d", "c"))
    assert [each.column_of("c") for each in (first, left, right)] == [None, 2, 3]
