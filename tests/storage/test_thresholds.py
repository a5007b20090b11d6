"""What the thresholds of storage are there for. Each test fails if its threshold moves far either way."""

import numpy as np
import pytest
from stores import random_bits

import assocmem as am
from assocmem.core.messages import quoted
from assocmem.memory.stored.segments import Contents


def sizes_of(memory):
    return [segment.n_rows for segment in memory.contents.segments]


@pytest.mark.parametrize(("n_features", "n_joined", "n_apart"), [(64, 500, 2500), (8192, 15, 80)])
def test_an_addition_copies_only_a_small_segment(n_features, n_joined, n_apart):
    for n_rows, expected in (n_joined, [n_joined + 1]), (n_apart, [n_apart, 1]):
        memory = am.Memory(random_bits(n_rows, n_features))
        memory.add(random_bits(1, n_features))
        assert sizes_of(memory) == expected


@pytest.mark.parametrize(("n_rows", "n_segments"), [(2**18, 1), (2**20, 2)])
def test_merging_stops_at_about_a_million_patterns(n_rows, n_segments):
    patterns = am.Patterns.from_packed(np.zeros((n_rows, 1), np.uint8))
    assert (
        len(Contents((), patterns.vocabulary).with_added(patterns).with_added(patterns).segments)
        == n_segments
    )


@pytest.mark.parametrize(("n_rows", "n_indexes"), [(500, 0), (8000, 1)])
def test_an_index_is_saved_only_where_building_it_would_take_time(tmp_path, n_rows, n_indexes):
    am.Memory(random_bits(n_rows, 256)).save(tmp_path)
    assert len(list(tmp_path.glob("index-*"))) == n_indexes


def test_ids_are_sorted_for_many_lookups_but_not_for_a_few():
    memory = am.Memory(random_bits(100, 8), ids=[f"p{n}" for n in range(100)])
    for n_lookups, is_sorted in (10, False), (300, True):
        assert all(memory.contents.has_id("p5") for _ in range(n_lookups))
        assert ("_sorted" in vars(memory.contents.segments[0].block.lookup)) == is_sorted


@pytest.mark.parametrize(("n_features", "header"), [(16_383, "id,0,1,2,3"), (16_384, "id,feature")])
def test_an_export_is_wide_as_long_as_a_spreadsheet_opens_it(capsys, n_features, header):
    am.export(am.Memory(random_bits(2, n_features, density=0.01)), "-")
    assert capsys.readouterr().out.startswith(header)


def test_a_message_quotes_a_long_name_whole_but_not_a_paragraph():
    assert quoted("x" * 40) == f'"{"x" * 40}"'
    assert len(quoted("x" * 200)) < 100
