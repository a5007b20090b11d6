import gzip
import io
import json
import random

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import DataStructs

import assocmem as am
from assocmem.files.exporting import export


@st.composite
def matrices(draw):
    shape = draw(st.integers(1, 6)), draw(st.sampled_from([1, 2, 7, 8, 63, 64, 65, 166]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return rng.random(shape) < draw(st.sampled_from([0, 0.05, 0.5, 1]))


def names(count):
    text = st.text("abA é,;|\"'=+-@[]07", min_size=1, max_size=5).filter(lambda name: name == name.strip())
    return st.lists(text, min_size=count, max_size=count, unique=True)


def to_bytes(save, *arguments):
    stream = io.BytesIO()
    save(stream, *arguments)
    return stream.getvalue()


def to_alist(ones):
    halves = [[np.flatnonzero(line) + 1 for line in side] for side in (ones.T, ones)]
    widths = [max(map(len, half)) for half in halves]
    padded = [
        np.pad(line, (0, width - len(line)))
        for half, width in zip(halves, widths, strict=True)
        for line in half
    ]
    lines = [ones.shape[::-1], widths, *(map(len, half) for half in halves), *padded]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines).encode()


def to_fps(ones):
    vectors = [DataStructs.CreateFromBitString("".join(map(str, row.astype(int)))) for row in ones]
    records = [f"{DataStructs.BitVectToFPSText(vector)}\tmol {n}\tmore\n" for n, vector in enumerate(vectors)]
    return (f"#FPS1\n#num_bits={ones.shape[1]}\n" + "".join(records)).encode()


def to_starfish(ones):
    spots = [[{"c": c, "v": int(bit)} for c, bit in enumerate(row)] for row in ones]
    return json.dumps(
        {"mappings": [{"target": f"t{n}", "codeword": s} for n, s in enumerate(spots)]}
    ).encode()


def to_old_merlin(ones):
    bit_names = ", ".join(f"RS{n}" for n in range(ones.shape[1]))
    rows = "".join(f"gene{n}, , {'  '.join(map(str, row.astype(int)))}\n" for n, row in enumerate(ones))
    return f"version,1\ncodebook_name, C1\nbit_names, {bit_names}\nname,id,barcode\n{rows}".encode()


WRITERS = {
    "a.npy": lambda ones: to_bytes(np.save, ones),
    "fortran.npy": lambda ones: to_bytes(np.save, np.asfortranarray(ones, ">f4")),
    "csc.npz": lambda ones: to_bytes(scipy.sparse.save_npz, scipy.sparse.csc_array(ones)),
    "dense.npz": lambda ones: to_bytes(np.savez, ones),
    "sparse.mtx": lambda ones: to_bytes(scipy.io.mmwrite, scipy.sparse.coo_array(ones.astype(int))),
    "dense.mtx": lambda ones: to_bytes(scipy.io.mmwrite, ones.astype(float)),
    "a.alist": to_alist,
    "a.fps": to_fps,
    "A.FPS.gz": lambda ones: gzip.compress(to_fps(ones)),
    "starfish.json": to_starfish,
    "merlin.csv": to_old_merlin,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(ones=matrices())
def test_a_matrix_comes_back_from_each_format(file, name, ones):
    path = file(WRITERS[name](ones), name)
    np.testing.assert_array_equal(am.read(path).to_array(), ones)
    np.testing.assert_array_equal(am.read(path, transpose=True).to_array(), ones.T)


@settings(max_examples=30)
@given(sets=st.lists(st.sets(st.text("abé/7", min_size=1, max_size=3), min_size=1), min_size=1, max_size=6))
def test_sets_come_back_from_gmt_baskets_and_json_lines(file, sets):
    files = {
        "a.gmt": "".join(f"set {n}\t\t" + "\t".join(members) + "\n" for n, members in enumerate(sets)),
        "a.dat": "\n".join(" ".join(members) for members in sets),
        "a.jsonl": "".join(json.dumps(sorted(members)) + "\n" for members in sets),
    }
    for name, text in files.items():
        assert list(map(set, am.read(file(text, name)).to_lists())) == sets


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        *[("out.csv", layout) for layout in (None, "long", "list", "bits")],
        *[(name, None) for name in ("out.tsv.gz", "out.jsonl", "out.fps", "out.npz")],
    ],
)
@settings(max_examples=30)
@given(data=st.data(), ones=matrices())
def test_an_export_reads_back(tmp_path, name, layout, data, ones):
    features = data.draw(names(min(4, ones.shape[1])))
    features += [f"f{n}" for n in range(ones.shape[1] - len(features))]
    patterns = am.Patterns.from_array(ones, ids=data.draw(names(len(ones))), features=features)
    export(tmp_path / name, [patterns[:1], patterns[1:]], layout=layout)
    back = am.read(tmp_path / name, layout=layout)
    assert back.ids.tolist() == patterns.ids.tolist()
    if layout == "bits" or name == "out.fps":
        np.testing.assert_array_equal(back.to_array(), ones)
    else:
        assert list(map(set, back.to_lists())) == list(map(set, patterns.to_lists()))


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.npz"])
def test_an_export_keeps_frequencies(tmp_path, name):
    frequencies = [0.25, np.nan, 1e-7]
    patterns = am.Patterns.from_pairs(["a", "a", "b"], ["x", "y", "y"], frequencies=frequencies)
    export(tmp_path / name, [patterns[:1], patterns[1:]])
    back = am.read(tmp_path / name)
    assert back.to_lists() == [["x", "y"], ["y"]]
    np.testing.assert_array_equal(back.frequencies, frequencies)


def test_other_programs_read_our_exports(tmp_path):
    ones = np.random.default_rng(0).random((5, 166)) < 0.3
    for name in ("out.npz", "out.fps"):
        export(tmp_path / name, [am.Patterns.from_array(ones)])
    np.testing.assert_array_equal(scipy.sparse.load_npz(tmp_path / "out.npz").toarray(), ones)
    records = [line.split("\t") for line in (tmp_path / "out.fps").read_text().splitlines()[2:]]
    on_bits = [list(DataStructs.CreateFromFPSText(digits).GetOnBits()) for digits, _ in records]
    assert on_bits == [np.flatnonzero(row).tolist() for row in ones]


def test_fps_may_have_no_records(file):
    assert am.read(file("#FPS1\n#num_bits=166\n", "a.fps")).shape == (0, 166)
    assert len(am.read(file("#FPS1\n", "a.fps"))) == 0


MTX = "%%MatrixMarket matrix coordinate integer general\n"


def npy_declaring(shape):
    header = {"descr": "|b1", "fortran_order": False, "shape": shape}
    return to_bytes(np.lib.format.write_array_header_1_0, header) + b"\1"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.fps", "00ff\ta\n00f\tb\n", "line 2: got 3 hex digits, but 16 bits take 4"),
        ("a.fps", "00ff\ta\n\n00fg\tb\n", 'line 3: expected hex digits, got "g"'),
        ("a.fps", "00ff\n", "line 1: expected hex digits, a tab and an id"),
        ("a.fps", "#num_bits=12\n00ff\ta\n", "line 2: a bit past num_bits=12"),
        ("a.fps", "00\ta\n01\ta\n", 'line 2: the id "a" was used on line 1'),
        ("a.fps", "#num_bits=999999999999\n", "must have 1 to 100,000,000 features"),
        ("a.gmt", "name only\n", "line 1: expected a name, a description"),
        ("a.jsonl", '{"id": "a"}\n{"id": \n', "line 2: this is not JSON"),
        ("a.json", '{"mappings": [{"target": "a", "codeword": [{"c": 0, "v": 0.5}]}]}', 'target "a".*0.5'),
        ("a.json", '{"mappings": [{"target": "a", "codeword": [{"c": 9999999999}]}]}', "below 1,000"),
        ("a.mtx", MTX + "2 2 1\n2 1 3\n", "row 2, column 1: expected 0 or 1, got 3"),
        ("a.mtx", MTX + "2000000000 9 1\n1 1 1\n", "declares the shape"),
        ("a.mtx", MTX + "9 9 90000000000\n1 1 1\n", "declares 90,000,000,000 entries"),
        ("a.alist", "900000000 900000000\n1 1\n", "ends before"),
        ("a.alist", "2 2\n1 1\n1 1\n1 1\n1\n2\n2\n1\n", "disagree"),
        ("a.npy", to_bytes(np.save, np.array([[0, 1], [-1, 0]])), "row 1, column 0: expected 0 or 1, got -1"),
        ("a.npy", to_bytes(np.save, np.array([{}])), "got object"),
        ("a.npy", npy_declaring((2_000_000_000, 90_000_000)), "ends before"),
        ("a.npz", to_bytes(scipy.sparse.save_npz, scipy.sparse.coo_array((10**9, 4))), "declares the shape"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_cause(file, name, content, message):
    with pytest.raises(am.FileFormatError, match=message):
        am.read(file(content, name))


ENDINGS = "csv xlsx parquet jsonl fps gmt dat json npy npz mtx alist"


@pytest.mark.parametrize("ending", ENDINGS.split())
def test_random_bytes_give_our_own_error(file, ending):
    rng = random.Random(0)
    for _ in range(20):
        with pytest.raises(am.FileFormatError):
            am.read(file(rng.randbytes(200), f"noise.{ending}"))


DAMAGEABLE = {
    **{name: write(np.eye(3, 10, dtype=bool)) for name, write in WRITERS.items()},
    "wide.csv": b'Title\n\nid,p,q\n"a",1,0\nb,0,1\n',
    "long.csv": b"id;feature;frequency\na;x;0,5\na;y;1\nb;x;\n",
    "list.csv": b'cue,label,present\n1,a,"x, y"\n2,b,"[""x""]"\n',
    "a.jsonl": b'{"id": "a", "features": ["x", "y"]}\n{"id": "b", "features": []}\n',
    "a.gmt": b"A\t\tx\ty\nB\tabout\tx\n",
    "a.dat": b"x y\nz\n",
}


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("name", DAMAGEABLE)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(file, name):
    rng, n_refused = random.Random(0), 0
    for _ in range(100):
        content = bytearray(DAMAGEABLE[name])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 3)] = rng.choices(b'019-,;"[ \t\r\n\0\xff', k=rng.randint(0, 2))
        try:
            am.read(file(bytes(content), name))
        except am.FileFormatError:
            n_refused += 1
    assert n_refused > 0


def test_the_public_samples_read_as_other_programs_read_them(real_data):
    folder = real_data / "formats"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        patterns = am.read(folder / name)
        found = {
            "shape": list(patterns.shape),
            "ones": patterns.weights.sum(),
            "first_row_on": np.flatnonzero(patterns[0]).tolist(),
            "first_row_items": patterns.to_lists()[0],
            "first_id": patterns.ids[0],
            "first_size": patterns.weights[0],
            "distinct_items": patterns.n_features,
            "ids_with_spaces": sum(" " in str(each) for each in patterns.ids),
            **dict.fromkeys(["sets", "rows", "targets"], len(patterns)),
        }
        shared = found.keys() & expected.keys()
        assert shared, name
        assert {key: found[key] for key in shared} == {key: expected[key] for key in shared}, name
