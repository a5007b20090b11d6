"""Cut text into character n-grams, and gather each record's features from those of its cells."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import GOLDEN_RATIO
from assocmem.kernels.jit import kernel

# A gram is one number, with this many bits for each of up to three characters, the first lowest.
CHARACTER_BITS = 21
MAX_GRAMS_PER_CHARACTER = 3
TABLE_FULL = -1

_SPACE = ord(" ")
# From here on come Chinese and Japanese, in which one character says as much as a syllable or a word.
_FIRST_IDEOGRAPH = 0x2E80


@kernel
def number_grams(
    characters: NDArray[np.uint32],
    table: NDArray[np.int32],
    grams: NDArray[np.int64],
    last_texts: NDArray[np.int64],
    starts: NDArray[np.int64],
    numbers: NDArray[np.int32],
) -> int:
    """Number the 2- and 3-grams of each word, with a space at both its ends. Return how many are distinct.

    Each text ends in a 0. Text i gets `numbers[starts[i] : starts[i + 1]]`, which are places in `grams`.
    `table` starts as -1, and its length is a power of two above that of `grams`. `last_texts` is working
    space as long as `grams`, by which a text gets each gram only once.
    """
    mask, n_grams, n_numbers, n_texts = len(table) - 1, 0, 0, 0
    second_last, last, starts[0] = 0, _SPACE, 0
    for character in characters:
        latest = int(np.int64(character)) if character else _SPACE
        if latest != _SPACE or last != _SPACE:
            pair = last | latest << CHARACTER_BITS
            triple = 0 if last == _SPACE else second_last | pair << CHARACTER_BITS
            for gram in (pair, triple, latest if latest >= _FIRST_IDEOGRAPH else 0):
                if not gram:
                    continue
                place = np.int64(np.uint64(gram) * GOLDEN_RATIO >> np.uint64(32)) & mask
                while table[place] >= 0 and grams[table[place]] != gram:
                    place = (place + 1) & mask
                if table[place] < 0:
                    if n_grams == len(grams):
                        return TABLE_FULL
                    table[place], grams[n_grams], last_texts[n_grams] = n_grams, gram, -1
                    n_grams += 1
                numbers[n_numbers] = table[place]
                n_numbers += last_texts[table[place]] != n_texts
                last_texts[table[place]] = n_texts
            second_last, last = last, latest
        if not character:
            n_texts += 1
            starts[n_texts] = n_numbers
    return n_grams


@kernel
def gather_features(
    values: NDArray[np.int32],
    starts: NDArray[np.int64],
    numbers: NDArray[np.int32],
    features: NDArray[np.int32],
    n_feature_bits: int,
    pairs: NDArray[np.uint32],
) -> int:
    """Write row << n_feature_bits | feature for some cells, and return how many pairs that is.

    Row i holds the value `values[i]`, which has `features[number]` for each of its run of `numbers`.
    """
    n_pairs = 0
    for row in range(len(values)):
        for number in numbers[starts[values[row]] : starts[values[row] + 1]]:
            pairs[n_pairs] = row << n_feature_bits | features[np.uint32(number)]
            n_pairs += 1
    return n_pairs


@kernel
def split_pairs(
    pairs: NDArray[np.uint32], n_feature_bits: int, weights: NDArray[np.int64], indices: NDArray[np.int32]
) -> int:
    """Count the distinct pairs of each row, and list their features. `pairs` are sorted. Return how many."""
    n_distinct, previous = 0, -1
    for place in range(len(pairs)):
        pair = int(np.int64(pairs[place]))
        if pair != previous:
            indices[n_distinct] = pair & (1 << n_feature_bits) - 1
            weights[pair >> n_feature_bits] += 1
            n_distinct += 1
        previous = pair
    return n_distinct
