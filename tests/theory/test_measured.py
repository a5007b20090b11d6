import numpy as np
import pytest

import assocmem as am
from assocmem.noise import Flip, Omit
from assocmem.simulation.measure import measure

# With one feature omitted, "big" recalls "small" a third of the time, and the twins always tie.
STORE = {
    "big": {"a", "b", "c"},
    "small": {"a", "b"},
    "twin 1": {"d", "e"},
    "twin 2": {"d", "e"},
    "alone": {"f", "g"},
}


def test_failures_are_counted_by_kind_and_traced_to_their_patterns():
    found = measure(STORE, Omit(1), rule=am.Matcher(), n_trials=5000)
    assert (found.n_trials, found.n_tied, found.n_unanswered) == (5000, 2000, 0)
    assert found.interval[0] < (2 + 1 / 3) / 5 < found.interval[1]
    pairs = [(each.id, each.confused_with) for each in found.confusable]
    assert pairs == [("twin 1", "twin 2"), ("twin 2", "twin 1"), ("big", "small")]
    assert found.confusable[2].n_trials == 200
    assert found.confusable[2].error == pytest.approx(1 / 3, abs=4 * np.sqrt(2 / 9 / 200))


def test_a_cue_without_an_answer_has_no_rival():
    found = measure(STORE, Flip(commission=1), rule=am.Matcher(), n_trials=50, n_confusable=1)
    assert found.n_unanswered == 50
    assert [(each.error, each.confused_with) for each in found.confusable] == [(1, None)]


def test_removed_patterns_play_no_part():
    memory = am.Memory(STORE)
    memory.remove(["small", "twin 1"])
    found = measure(memory, Omit(1), rule=am.Matcher(), n_trials=100)
    assert (found.error, found.confusable) == (0, ())


def test_the_worst_patterns_are_found_among_many_that_sometimes_fail():
    patterns = np.random.default_rng(0).random((1000, 32)) < 0.5
    patterns[[500, 900]] = patterns[[17, 3]]
    noise = Flip(omission=0.3, commission=0.03)
    found = measure(patterns, noise, n_trials=2000, n_confusable=4)
    assert found.error > 0.1
    assert {(each.id, each.confused_with) for each in found.confusable} == {
        (17, 500),
        (500, 17),
        (3, 900),
        (900, 3),
    }
    assert measure(patterns, noise, n_trials=2000, n_confusable=4, n_threads=1) == found


def test_an_empty_memory_is_refused():
    with pytest.raises(ValueError, match="empty"):
        measure(am.Memory(), Omit(0))
