"""A memory's schema stays with it through every change."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from stores import files_of

import assocmem as am
from assocmem.core.schema import SCHEMA_CLASSES, Schema, schema_class
from assocmem.memory.memory import memory_of


class Units(Schema):
    kind = "units"

    def __init__(self, names, scales):
        self.names, self.scales = names, np.asarray(scales)

    def to_state(self):
        return {"names": self.names}, {"scales": self.scales} if self.names else {}

    @classmethod
    def from_state(cls, settings, arrays):
        return cls(settings["names"], arrays.get("scales", []))


@pytest.fixture(autouse=True)
def _known_kind(monkeypatch):
    monkeypatch.setitem(SCHEMA_CLASSES, "units", (__name__, "Units"))


def with_schema(sets, schema):
    return memory_of(am.Memory(sets).contents.with_schema(schema))


def version_of(folder):
    return json.loads((folder / "manifest.json").read_text())["version"]


@pytest.mark.parametrize("schema", [Units(["µg", "ml"], [1e-6, np.nan]), Units([], [])])
def test_it_survives_every_change(schema, tmp_path, cli):
    memory = with_schema({"a": {"x"}, "b": {"y"}}, schema)
    memory.add({"c": {"z"}})
    memory.remove("a")
    pickle.loads(pickle.dumps(memory)).save(tmp_path / "m")
    with am.edit(tmp_path / "m") as edited:
        edited.add({"d": {"w"}})
    assert cli("remove", tmp_path / "m", "b").status == 0
    assert cli("build", tmp_path / "m", "-o", tmp_path / "copy").status == 0
    copy = am.load(tmp_path / "copy")
    assert copy.ids.tolist() == ["c", "d"]
    assert (copy.contents.schema.names, version_of(tmp_path / "copy")) == (schema.names, 2)
    np.testing.assert_array_equal(copy.contents.schema.scales, schema.scales)


def test_a_plain_memory_keeps_version_1(tmp_path):
    am.Memory({"a": {"x"}}).save(tmp_path / "m")
    assert version_of(tmp_path / "m") == 1


def test_two_schemas_do_not_mix(tmp_path, cli):
    for name, scale in [("a", 1), ("b", 1), ("c", 2)]:
        with_schema({name: {"x"}}, Units(["g"], [scale])).save(tmp_path / name)
    assert cli("add", tmp_path / "a", tmp_path / "b").status == 0
    assert "differs from the memory's" in cli("add", tmp_path / "a", tmp_path / "c").err


def test_only_the_classes_of_the_table_are_saved_and_loaded(tmp_path, monkeypatch):
    memory = with_schema({"a": {"x"}}, Units([], []))
    memory.save(tmp_path / "m")
    monkeypatch.delitem(SCHEMA_CLASSES, "units")
    with pytest.raises(am.FileFormatError, match="no 'units' schema; upgrade"):
        am.load(tmp_path / "m")
    with pytest.raises(TypeError, match="Units cannot be saved"):
        memory.save(tmp_path / "other")


def test_each_class_stands_under_its_kind():
    assert {kind: schema_class(kind).kind for kind in SCHEMA_CLASSES} == {
        kind: kind for kind in SCHEMA_CLASSES
    }


def test_the_names_of_patterns_stay_with_their_rows_and_go_with_them(tmp_path):
    (tmp_path / "x.csv").write_text(
        "id,name,feature\nD1,Marfan,tall\nD1,Marfan,lens\nD2,Gout,pain\nD3,Flu,pain\n"
    )
    am.build(tmp_path / "x.csv", tmp_path / "m")
    with am.edit(tmp_path / "m") as memory:
        memory.add({"D4": {"tall"}})
        memory.remove("D1")
    loaded = am.load(tmp_path / "m")
    am.export(loaded, tmp_path / "back.csv")
    for copy in memory, loaded, pickle.loads(pickle.dumps(loaded)), am.Memory(am.read(tmp_path / "back.csv")):
        assert copy.patterns.names.tolist() == ["Gout", "Flu", ""]
    assert loaded.contents.names_at(np.array([1, 1, 2, 0])).tolist() == ["Flu", "Flu", "", "Gout"]
    assert version_of(tmp_path / "m") == 2
    assert b"Marfan" not in b"".join(files_of(tmp_path / "m").values())


def test_a_probability_matrix_is_built_added_to_and_exported_as_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("first.csv").write_text("id,indole,urease\ncoli,0.98,0.01\nproteus,,0.9\n")
    Path("more.csv").write_text("id,indole,urease\nshigella,1,0\n")
    am.build("first.csv", "m", layout="probabilities")
    am.add("m", "more.csv")
    am.export("m", "back.csv")
    assert Path("back.csv").read_text().splitlines()[1:] == [
        "coli,0.98,0.01",
        "proteus,,0.9",
        "shigella,1.0,0.0",
    ]
    with pytest.raises(ValueError, match=r"its cells are probabilities.*wide"):
        am.export("m", "back.fps")
    am.build("more.csv", "plain")
    with pytest.raises(ValueError, match=r"schema \(probabilities\), and this memory has none"):
        am.add("plain", "m")
