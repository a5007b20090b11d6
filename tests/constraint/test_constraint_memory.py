import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from constraint_cases import errors, standard_graph
from scipy import sparse

import assocmem as am

# Every two columns are independent, so one error can be located.
H = [[1, 0, 1, 1], [0, 1, 1, -1]]
PATTERN, CUE = [-3, 1, 1, 2], [-3, 1, 8, 2]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda rows: np.array(rows, np.int8),
        lambda rows: np.array(rows, float, order="F"),
        lambda rows: np.array(rows, object),
        pd.DataFrame,
        lambda rows: pl.DataFrame(rows, orient="row"),
    ],
)
@pytest.mark.parametrize("matrix", [list, sparse.coo_array, sparse.csc_matrix])
def test_kinds_of_input_agree(convert, matrix):
    out = am.ConstraintMemory(matrix(H), [0, 0]).recall(convert([CUE, PATTERN]))
    assert out.patterns.tolist() == [PATTERN, PATTERN]
    assert out.to_frame().to_numpy().tolist() == [[0, "repaired", 1], [1, "clean", 0]]


def test_inputs_are_neither_changed_nor_kept():
    matrix, b, cues = sparse.csr_array(H), np.zeros(2, int), np.array([CUE])
    memory = am.ConstraintMemory(matrix, b)
    matrix.data[:], b[:] = 5, 5
    assert memory.recall(cues).patterns.tolist() == [PATTERN]
    assert cues.tolist() == [CUE]


def test_no_cues_give_no_patterns():
    assert am.ConstraintMemory(H).recall([]).patterns.shape == (0, 4)


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ([[0, 0, 0.5, 0]], "whole numbers, got 0.5 at row 0, column 2"),
        ([[0, np.nan, 0, 0]], "whole numbers, got nan at row 0, column 1"),
        ([[0, None, 0, 0]], "got None at row 0, column 1"),
        ([[2.0**53, 0, 0, 0]], r"integer type from 2\*\*53 up"),
        (np.array([[2**24, 0, 0, 0]], np.float32), r"integer type from 2\*\*24 up"),
        ([[10**30, 0, 0, 0]], "fit 64 bits"),
        (np.array([[2**63, 0, 0, 0]], np.uint64), r"below 2\*\*63"),
        ([PATTERN, [0, 0, 2**61, 0]], "at row 1, column 2, but the sums of this memory are exact only"),
        ([[-(2**63), 0, 0, 0]], "exact only"),
        ([[1, 2, 3]], "3 values in a row, but there are 4 nodes"),
        (np.zeros((1, 1, 4)), "one row or a matrix"),
    ],
)
def test_bad_cues_are_refused_by_place(cues, message):
    with pytest.raises(ValueError, match=message):
        am.ConstraintMemory(H).recall(cues)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: am.ConstraintMemory([[1, 0.5]]), ValueError, "H must be whole numbers"),
        (lambda: am.ConstraintMemory([1, 1]), ValueError, "H must be a matrix"),
        (lambda: am.ConstraintMemory([[0, 0]]), ValueError, "non-zero entry"),
        (lambda: am.ConstraintMemory(H, [1, 2, 3]), ValueError, "one for each of 2 constraints"),
        (lambda: am.ConstraintMemory(H, 2**62), ValueError, r"within 2\*\*61"),
        (lambda: am.ConstraintMemory(H, bounds=(5, 4)), ValueError, "leave node 0 no value"),
        (lambda: am.ConstraintMemory(H, bounds=16), TypeError, "must be a pair"),
        (lambda: am.ConstraintMemory(H, differences=np.ones((4, 1))), ValueError, "H d = 0"),
        (lambda: am.ConstraintMemory(H).recall([["a"] * 4]), TypeError, "whole numbers"),
        (lambda: am.ConstraintMemory(H).recall(CUE, decoder="greedy"), TypeError, "decoder must be"),
        (lambda: am.ConstraintMemory(H).trace([CUE, CUE]), ValueError, "one cue, got 2"),
    ],
)
def test_bad_arguments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_infinite_bounds_are_no_bounds():
    memory = am.ConstraintMemory(H, bounds=(-3, np.inf))
    assert memory.bounds == (-3, None)
    assert memory.recall(CUE).patterns.tolist() == [PATTERN]


@pytest.mark.parametrize(
    ("matrix", "overlap", "proven"),
    [
        (standard_graph(), 1, 2),
        (am.constraint.expander(60, 30, degree=3), 1, 2),
        (am.constraint.expander(400, 400, degree=8), 1, 4),
        (sparse.hstack([standard_graph(), standard_graph()[:, [0]]]), 5, 0),
        (sparse.vstack([am.constraint.expander(1200, 600), np.ones((1, 1200))]), 2, 2),
        ([[1, 0, 0], [0, 1, 0]], 0, 0),
    ],
)
def test_proven_errors_follow_from_the_overlap(matrix, overlap, proven):
    memory = am.ConstraintMemory(matrix)
    assert (memory.overlap, memory.proven_errors) == (overlap, proven)
    # Errors that crowd into two constraints are the hard ones.
    crowd = np.unique(memory.H[:2].indices)
    cues = np.zeros((500, memory.n_nodes), int)
    cues[:, crowd] = errors(500, len(crowd), proven, max_error=2)
    for decoder in (None, am.constraint.WinnerTakeAll()):
        assert not memory.recall(cues, decoder=decoder).patterns.any()


def test_a_saved_or_pickled_memory_is_the_same(tmp_path):
    memory = am.constraint.SparseCode(200, levels=16).memory
    memory.save(tmp_path / "code.amem")
    for copy in (am.load(tmp_path / "code.amem"), pickle.loads(pickle.dumps(memory))):
        assert (copy.H != memory.H).nnz == 0
        assert (copy.b == memory.b).all()
        assert copy.bounds == (0, 15)
        assert (copy._differences != memory._differences).nnz == 0
        assert copy.recall(np.repeat([0, 15], 100)).status[0] == "clean"


def test_a_saved_state_whose_parts_do_not_fit_is_refused():
    settings, arrays = am.ConstraintMemory(H)._state()
    assert am.ConstraintMemory._from_state(settings, arrays).bounds == (None, None)
    with pytest.raises(ValueError, match="indices"):
        am.ConstraintMemory._from_state(settings, arrays | {"coefficients_indices": np.full(6, 99)})
    with pytest.raises(ValueError, match="missing"):
        am.ConstraintMemory._from_state({}, arrays)


def test_a_learnt_memory_recalls_new_patterns():
    code = am.constraint.SparseCode(40, levels=64, degree=3)
    patterns = code.encode(np.random.default_rng(0).integers(code.alphabet, size=(220, 20)))
    memory = am.ConstraintMemory.learn(patterns[:200], bounds=(0, 63))
    assert (memory.recall(patterns[200:] + errors(20, 40, 2)).patterns == patterns[200:]).all()
