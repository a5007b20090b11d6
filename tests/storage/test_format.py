"""Stores that exist must keep opening. version1.amem was written once, and is never written again."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import xxhash
from stores import files_of, held, random_bits, read_manifest

import assocmem as am
from assocmem.core.bits import PackedBits, SparseBits
from assocmem.kernels.scan_layout import INDEX_VERSION
from assocmem.memory.stored import format
from assocmem.memory.stored.index import build_index
from assocmem.storage import snapshot

FIXTURE = Path(__file__).with_name("version1.amem")
# A dense segment with number ids, of which 5 was removed, and a sparse one with mixed ids and frequencies.
DENSE = [(n, {f"bit{bit}": None for bit in range(4) if n >> bit & 1}) for n in range(16) if n != 5]
SPARSE = [("007", {"bit0": 0.25, "rare0": 1.0}), ("größe", {"rare299": None}), (2**70, {"rare1": 0.5})]
FEATURES = (*(f"bit{n}" for n in range(4)), *(f"rare{n}" for n in range(300)))
INDEX_DIGESTS = {1: "f9d301347e631962"}


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "copy.amem")


def test_version_1_opens_and_answers():
    before, memory = files_of(FIXTURE), am.load(FIXTURE)
    assert held(memory) == DENSE + SPARSE
    assert memory.features == FEATURES
    assert [type(each.block.bits) for each in memory.contents.segments] == [PackedBits, SparseBits]
    cues = [{"bit0", "bit2"}, {"rare0"}, {"rare299"}, {"rare1"}]
    assert memory.recall(cues, rule=am.Matcher()).ids.tolist() == [7, "007", "größe", 2**70]
    assert files_of(FIXTURE) == before


def test_version_1_can_be_edited(path):
    with am.edit(path) as memory:
        memory.remove(["007", 0])
        memory.add([{"new"}])
    assert held(am.load(path)) == [*DENSE[1:], *SPARSE[1:], (2**70 + 1, {"new": None})]


def test_the_files_are_what_the_docs_say(tmp_path):
    bits = random_bits(3000, 200)
    am.Memory(bits, ids=[f"m{n}" for n in range(3000)]).save(tmp_path)
    data = (tmp_path / "manifest.json").read_bytes()
    fields, arrays = json.loads(data), {}
    assert fields["checksum"] == xxhash.xxh3_64_hexdigest(data.partition(b"\n")[2])
    for part in fields["parts"]:
        file = tmp_path / part["file"]
        assert file.stem.endswith("-" + xxhash.xxh3_64_hexdigest(file.read_bytes()))
        with file.open("rb") as stream:
            arrays |= {name: np.load(stream) for name in part["arrays"]}
            assert stream.tell() == part["size"] == file.stat().st_size
    assert np.array_equal(
        np.unpackbits(arrays["words"].view(np.uint8), axis=1, count=200, bitorder="little"), bits
    )
    assert arrays["text"][slice(*arrays["starts"][12:14])].tobytes() == b"m12"
    assert arrays["keys"][12] == xxhash.xxh3_64_intdigest(b"m12")


def test_windows_line_ends_in_the_manifest_do_no_harm(path):
    file = path / "manifest.json"
    file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert len(am.load(path)) == 18


def test_a_newer_version_is_neither_read_nor_replaced(tmp_path):
    am.Memory({"flu": {"fever"}}).save(tmp_path)
    old = read_manifest(tmp_path)
    (tmp_path / "manifest.json").write_bytes(snapshot.Manifest(old.kind, old.settings, old.parts, 3).data)
    before = files_of(tmp_path)
    for use in am.load, am.Memory().save, lambda path: am.edit(path).__enter__():
        with pytest.raises(am.FileFormatError, match=r"format version 3, which is newer.*upgrade"):
            use(tmp_path)
    assert files_of(tmp_path) == before


def test_a_kind_of_memory_is_never_imported_by_its_name(path):
    old = read_manifest(path)
    (path / "manifest.json").write_bytes(snapshot.Manifest("os.system", old.settings, old.parts).data)
    with pytest.raises(am.FileFormatError, match=r"no 'os\.system' memory"):
        am.load(path)


def test_an_index_of_another_layout_is_built_anew_and_an_edit_saves_it(tmp_path, monkeypatch, caplog):
    bits = random_bits(3000, 200)
    with monkeypatch.context() as past:
        past.setattr(format, "INDEX_VERSION", 0)
        memory = am.Memory(bits)
        memory.contents.segments[0].block.built_index = am.Memory(~bits).contents.segments[0].block.index
        memory.save(tmp_path)
    caplog.set_level(logging.INFO, "assocmem")
    assert am.load(tmp_path).recall(bits[:9]).ids.tolist() == list(range(9))
    assert "the index is from another release" in caplog.text
    with am.edit(tmp_path):
        pass
    monkeypatch.delattr(format.Block, "make_index")
    assert am.load(tmp_path).recall(bits[:9]).ids.tolist() == list(range(9))


def test_a_change_to_the_index_comes_with_a_new_version():
    numbers = np.arange(1300 * 400, dtype=np.uint64).reshape(1300, 400) ** 2 * 2654435761 >> 20
    bits = PackedBits.from_array(numbers % np.arange(2, 402, dtype=np.uint64) == 0)
    digest = xxhash.xxh3_64()
    for index in map(build_index, [bits, bits.to_sparse()]):
        for name, array in index._asdict().items():
            digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    assert digest.hexdigest() == INDEX_DIGESTS.get(INDEX_VERSION), "raise INDEX_VERSION, and add its digest"
