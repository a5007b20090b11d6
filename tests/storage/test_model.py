"""Random sequences of add, remove, save and reopen, against a dictionary."""

import random

import pytest
from stores import held, leftovers

import assocmem as am
from assocmem.memory.stored import blocks, format, segments
from assocmem.storage import bundle

ODD_IDS = [
    "007",
    "7",
    "",
    " a ",
    "é",
    "e\u0301",
    "名",
    "a\0",
    "line\nbreak",
    "\udcff",
    -1,
    2**63 - 1,
    -(2**63),
    10**30,
]


class Model:
    def __init__(self, seed):
        self.rng, self.rows, self.next_id = random.Random(seed), {}, 0

    def change(self, memory):
        if self.rows and self.rng.random() < 0.35:
            ids = self.rng.sample(list(self.rows), self.rng.choice([1, len(self.rows) // 2 + 1]))
            memory.remove(ids)
            self.rows = {id: row for id, row in self.rows.items() if id not in ids}
            return
        rng, n_features = self.rng, self.rng.choice([5, 70, 3000])
        sets = [{f"f{rng.randrange(n_features)}" for _ in range(3)} for _ in range(rng.choice([1, 3, 40]))]
        pool = rng.choice([None, range(10**6), [*ODD_IDS, *range(200), *map(str, range(10, 200))]])
        taken = set(map(str, self.rows))
        free = pool and list({str(id): id for id in rng.sample(pool, 400) if str(id) not in taken}.values())
        if not free and taken & {str(self.next_id + n) for n in range(len(sets))}:
            self.next_id = max(int(id) for id in taken if id.isdecimal()) + 1
        ids = free[: len(sets)] if free else range(self.next_id, self.next_id + len(sets))
        has_frequencies = free and rng.random() < 0.3
        rows = {
            id: {name: rng.random() if has_frequencies else None for name in sorted(names)}
            for id, names in zip(ids, sets, strict=True)
        }
        if has_frequencies:
            pairs = [(id, *item) for id, row in rows.items() for item in row.items()]
            owners, names, frequencies = zip(*pairs, strict=True)
            memory.add(am.Patterns.from_pairs(owners, names, frequencies=frequencies))
        else:
            memory.add(sets, ids=ids if free else None)
        self.rows |= rows
        self.next_id = max([self.next_id, *(id + 1 for id in ids if isinstance(id, int))])

    def check(self, memory):
        assert held(memory) == list(self.rows.items())
        assert set(memory.features) == set().union(*self.rows.values())
        assert [id in memory for id in [*ODD_IDS, 7]] == [
            str(id) in map(str, self.rows) for id in [*ODD_IDS, 7]
        ]
        cue = {f"f{self.rng.randrange(70)}" for _ in range(3)}
        nearest = sorted(self.rows, key=lambda id: len(cue ^ self.rows[id].keys()))
        assert memory.search([cue], 5, rule=am.Hamming()).ids.tolist() == nearest[:5]
        if self.rows:
            with pytest.raises(ValueError, match="already"):
                memory.add(
                    [cue] * 12, ids=[*(f"new{n}" for n in range(11)), self.rng.choice(list(self.rows))]
                )


@pytest.mark.parametrize("seed", range(12))
def test_a_store_matches_a_dictionary(tmp_path, monkeypatch, seed):
    if seed % 3:  # the paths that large stores take
        monkeypatch.setattr(blocks, "SMALL_ROWS", 0)
        monkeypatch.setattr(segments, "MAX_MERGED_ROWS", 60)
        monkeypatch.setattr(format, "MIN_INDEXED_BYTES", 300)
        monkeypatch.setattr(format, "_NAME_BITS", 2)
        monkeypatch.setattr(bundle, "MIN_MAPPED_BYTES", 300)
    model, memory, path = Model(seed), am.Memory(), tmp_path / "first"
    for step in range(40):
        match model.rng.choice(["change", "save", "reopen", "move", "edit"]):
            case "change":
                model.change(memory)
            case "save":
                model.change(memory)
                memory.save(path)
            case "reopen":
                memory.save(path)
                memory = am.load(path)
            case "move":
                memory.save(path := tmp_path / str(step))
            case "edit":
                memory.save(path)
                with am.edit(path) as edited:
                    model.change(edited)
                    model.change(edited)
                memory = am.load(path)
        model.check(memory)
    assert not leftovers(path)
