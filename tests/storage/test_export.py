"""Every memory comes back from its export, or is refused with a way out that works."""

import logging
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import held

import assocmem as am
from assocmem.files import exporting

TRAPS = [
    *[
        "a",
        "a ",
        " a",
        "A",
        "",
        "x;y",
        "sore throat",
        "p,q",
        "u|v",
        "[1]",
        "['a']",
        '"',
        "'=1",
        "=1",
        "-1",
        "#c",
    ],
    *[
        "NA",
        "null",
        "-",
        "0",
        "1",
        "007",
        "1.0",
        "0101",
        "ff00",
        "yes",
        "a\tb",
        "a\nb",
        "a\0",
        "\xa0é",
        "\x1b",
    ],
    *["id", "ID", "cue", "label", "feature", "value", "frequency", "present", "name", "bits", 5, 2**70],
]
NAMES = st.sampled_from(TRAPS) | st.sampled_from(["flu", "rash", "b", "c2", "größe"]) | st.text(max_size=3)
FORMS = [
    *[(name, layout) for name in ("x.csv", "x.jsonl") for layout in (None, "wide", "long", "list", "bits")],
    *[(name, None) for name in ("x.tsv.gz", "x.fps", "x.npz")],
]


@st.composite
def memories(draw):
    ids, names = (draw(st.lists(NAMES, min_size=1, max_size=4, unique_by=str)) for _ in range(2))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    ones = rng.random((len(ids), len(names))) < 0.6
    kind = draw(st.sampled_from(["sets", "columns", "unnamed", "frequencies"]))
    if kind in ("columns", "unnamed"):
        return am.Memory(ones, ids=ids, features=names if kind == "columns" else None)
    sets = am.Patterns.from_sets([{names[n] for n in np.flatnonzero(row)} for row in ones], ids=ids)
    frequencies = rng.choice([0.1, 1, np.nan], ones.sum()) if kind == "frequencies" else None
    return am.Memory(am.Patterns(sets.bits, ids=ids, features=sets.vocabulary, frequencies=frequencies))


def assert_reads_back(memory, file, layout=None, option=None):
    back = am.Memory(am.read(file, layout=option))
    assert list(map(str, back.ids)) == list(map(str, memory.ids))
    if layout == "bits" or file.suffix == ".fps":
        np.testing.assert_array_equal(back.patterns.to_array(), memory.patterns.to_array())
        return
    for (_, ours), (_, theirs) in zip(held(memory), held(back), strict=True):
        assert set(map(str, ours)) == set(map(str, theirs))
        if layout in (None, "long"):
            assert {str(name): ours[name] for name in ours} == {str(name): theirs[name] for name in theirs}


@pytest.mark.parametrize(("name", "layout"), FORMS)
@settings(max_examples=25)
@given(memory=memories())
def test_a_memory_reads_back_or_is_refused_with_a_way_out(tmp_path, caplog, name, layout, memory):
    caplog.set_level(logging.INFO, "assocmem")
    caplog.clear()
    file = tmp_path / name
    file.unlink(missing_ok=True)
    try:
        am.export(memory, file, layout=layout)
    except ValueError as error:
        refusal = str(error)
    else:
        needed = re.search(r"its layout is (\w+)", caplog.text)
        assert_reads_back(memory, file, layout, needed and needed[1])
        return
    assert not file.exists()
    ways = re.findall(r"the (\w+) layout|a (\.\w+) file", refusal.rpartition("; choose ")[2])
    names = "".join(map(str, [*memory.ids, *memory.features]))
    assert ways or "\0" in names or not memory.n_features, refusal
    for other_layout, ending in ways:
        other = tmp_path / ("other" + ending) if ending else file
        am.export(memory, other, layout=other_layout or None)
        assert_reads_back(memory, other, other_layout or None)


@pytest.mark.parametrize(
    "memory",
    [
        am.Memory({"a": {"x;y"}}),
        am.Memory({"a": {"sore throat"}, "b": {"stiff neck"}, "c": set()}),
        am.Memory([[1, 0], [1, 1]], features=["feature", "value"]),
        am.Memory([[1, 0], [1, 1]], features=["id", "label"]),
    ],
)
def test_awkward_names_need_no_option(tmp_path, memory):
    am.export(memory, tmp_path / "x.csv")
    assert_reads_back(memory, tmp_path / "x.csv")


@pytest.mark.parametrize("place", [10, 25, 50])
@pytest.mark.parametrize("last", [{"p1 ": {"f1"}}, {"last1": {"f1 "}}])
def test_a_name_that_would_change_is_found_far_into_a_large_export(tmp_path, monkeypatch, last, place):
    monkeypatch.setattr(exporting, "_REHEARSED_PATTERNS", 20)
    memory = am.Memory({f"p{n}": {f"f{n % 7}", f"g{n % 3}"} for n in range(place)} | last)
    batches = [memory.patterns[:30], memory.patterns[30:]]
    with pytest.raises(ValueError, match=r'"[pf]1 " would change.*\.npz'):
        exporting.export(tmp_path / "x.csv", batches)
    assert not list(tmp_path.iterdir())
