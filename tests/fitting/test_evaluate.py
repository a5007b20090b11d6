import numpy as np
import pytest
from scipy.stats import binomtest

import assocmem as am
from assocmem.fitting import evaluation


@pytest.fixture(scope="module")
def world():
    patterns, labels = np.random.default_rng(0).random((200, 24)) < 0.5, np.arange(400) % 200
    patterns[[198, 199]] = patterns[0]
    noise = am.noise.Flip(omission=np.repeat([0.8, 0.05], 12), commission=0.03)
    memory, cues = am.Memory(patterns), noise.apply(patterns[labels], rng=1)
    return (
        memory,
        cues,
        labels,
        am.evaluate(memory, cues, labels, k=5, rules={"mine": am.Likelihood(0.4, 0.03)}),
    )


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("adaptive", am.Adaptive()),
        ("matcher", am.Matcher()),
        ("hamming", am.Hamming()),
        ("mine", am.Likelihood(0.4, 0.03)),
    ],
)
def test_scores_are_those_of_recall_and_search(world, name, rule):
    memory, cues, labels, scores = world
    best, hits = memory.recall(cues, rule=rule), memory.search(cues, 5, rule=rule)
    row, n_right = scores.to_frame().set_index("rule").loc[name], int(np.sum(best.ids == labels))
    assert row.top_1 == n_right / 400
    assert row.top_5 == np.sum(hits.ids == labels[hits.cue_numbers]) / 400
    assert (row.tied, row.none) == (np.mean(best.status == "tied"), np.mean(best.status == "none"))
    assert (row.low, row.high) == pytest.approx(binomtest(n_right, 400).proportion_ci())


def test_names_the_best_rule_and_the_duplicates(world):
    scores = world[3]
    assert (scores.best, scores.n_duplicates, scores.ceiling) == ("fitted", 2, 396 / 400)
    assert "best rule: fitted" in str(scores)


def test_no_rule_is_scored_on_a_group_that_it_saw(world, monkeypatch):
    memory, cues, labels, _ = world
    groups, seen, fit_cues = np.arange(400) // 40, [], evaluation.fit_cues

    def spy(bench, cues, positions, own_groups):
        seen.append(set((own_groups // 40).tolist()))
        assert len(cues) == 40 * len(seen[-1])
        return fit_cues(bench, cues, positions, own_groups)

    monkeypatch.setattr(evaluation, "fit_cues", spy)
    am.evaluate(memory, cues, labels, groups)
    assert sorted(group for fold in seen for group in set(range(10)) - fold) == list(range(10))


def test_copies_in_one_group_do_not_narrow_the_interval(world):
    memory, cues, labels, _ = world
    once = am.evaluate(memory, cues[:15], labels[:15])
    assert "fitted" not in once.to_columns()["rule"]
    copies = np.repeat(np.arange(15), 8)
    grouped = am.evaluate(memory, cues[copies], labels[copies], copies)
    assert grouped["jaccard"].interval == pytest.approx(once["jaccard"].interval)


def test_without_labels_the_cues_set_the_damage(world):
    memory, cues, _, labelled = world
    simulated = am.evaluate(memory, cues)
    assert "the noise of the given cues" in simulated.source
    assert simulated["jaccard"].top_1 == pytest.approx(labelled["jaccard"].top_1, abs=0.1)


def test_the_plot_ends_at_each_rules_accuracy(world):
    scores = world[3]
    by_coverage, by_confidence = am.plot.evaluation(scores).axes
    for line in by_coverage.lines:
        assert np.prod(line.get_xydata()[-1]) == pytest.approx(scores[line.get_label()].top_1)
    assert [text.get_text() for text in by_confidence.get_legend().get_texts()] == [
        "adaptive",
        "prevalence",
        "fitted",
    ]


@pytest.mark.parametrize("rules", [[am.Hamming()], {"fitted": am.Hamming()}])
def test_more_rules_need_names_of_their_own(rules):
    with pytest.raises(ValueError, match="rules must map new names"):
        am.evaluate(am.Memory(np.eye(4)), rules=rules)
