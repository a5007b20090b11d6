"""What fitting achieves on public data, with no options."""

import numpy as np
import pandas as pd

import assocmem as am


def read_cues(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return am.Patterns.from_sets(set(cell.split()) for cell in table.present), table


def test_diseases(real_data):
    memory = am.Memory(am.read(real_data / "diseases/diseases.csv.gz"))
    cues, table = read_cues(real_data / "diseases/cues.csv")
    strangers, _ = read_cues(real_data / "diseases/cues_not_in_store.csv")
    folds, labels = pd.factorize(table.label)[0] % 2, table.label.to_numpy()
    is_right, is_sure = np.zeros((2, len(cues)), bool)
    for is_held in folds == 0, folds == 1:
        rule = am.fit(memory, cues[~is_held], labels[~is_held])
        best = memory.recall(cues[is_held], rule=rule)
        is_right[is_held], is_sure[is_held] = best.ids == labels[is_held], best.confidence >= 0.9
        assert np.mean(memory.recall(strangers, rule=rule).confidence >= 0.9) <= 0.12
    assert is_right[table.paper_cited_by_store == "0"].mean() >= 0.165
    assert is_sure.mean() >= 0.25
    assert is_right[is_sure].mean() >= 0.88


def test_diseases_without_labels(real_data):
    memory = am.Memory(am.read(real_data / "diseases/diseases.csv.gz"))
    cues, table = read_cues(real_data / "diseases/cues.csv")
    best = memory.recall(cues, rule=am.fit(memory, cues))
    is_right = best.ids == table.label.to_numpy()
    assert (
        is_right.mean()
        > np.mean(memory.recall(cues, rule=am.Adaptive()).ids == table.label.to_numpy()) - 0.01
    )
    assert -0.1 < best.confidence.mean() - is_right.mean() < 0
    assert is_right[best.confidence >= 0.9].mean() >= 0.9


def test_glove(real_data):
    def accuracy(signer):
        store, fit, test = (
            real_data / f"glove/signer{signer}_{part}.csv" for part in ("store", "fit", "test")
        )
        memory, labels = (
            am.Memory(am.read(store)),
            [pd.read_csv(path).label.to_numpy() for path in (fit, test)],
        )
        return np.mean(
            memory.recall(am.read(test), rule=am.fit(memory, am.read(fit), labels[0])).ids == labels[1]
        )

    assert np.mean([accuracy(signer) for signer in (1, 2, 3)]) >= 0.27


def test_barcodes(real_data):
    memory, words = (
        am.Memory(am.read(real_data / "barcodes/codebook140.csv")),
        real_data / "barcodes/words.csv",
    )
    cues, labels = am.read(words), pd.read_csv(words).label.to_numpy()
    best = memory.recall(cues, rule=am.fit(memory, cues), min_confidence=0.8)
    is_called, is_right = best.status == "found", best.ids == labels
    assert np.mean(is_called & is_right) >= 0.8
    assert np.mean(~is_right[is_called]) <= 0.028


def test_spots(real_data):
    memory, words = (
        am.Memory(am.read(real_data / "spots/codebook.csv")),
        am.read(real_data / "spots/words.csv"),
    )
    statuses = memory.recall(words, rule=am.fit(memory, words)).status
    assert set(statuses[words.weights == 0]) == {"none"}
    assert np.mean(statuses[words.weights == 4] == "found") > 0.8
