"""A table on each side of every threshold by which the readers tell one reading from another."""

import numpy as np
import pytest

import assocmem as am

REFUSED = None


def table(header, rows):
    return "\n".join([header, *rows]) + "\n"


def repeating(n_ids, n_repeats):
    """Phrases under ids of which some come twice."""
    ids = [*range(n_ids), *range(n_repeats)]
    return table("disease,sign", [f"d{id},sign {row % 3}x" for row, id in enumerate(ids)])


def marked_thrice(n_spaced):
    spaced = [f"q{row},e f{row}" for row in range(n_spaced)]
    return table("id,features", ["a,x;y", "b,y;z", "c,z;x", *spaced])


# The text, and the number of patterns and of features that it holds.
CASES = {
    "short runs of 0 and 1 may be counts": ("id,site,kind,n\na,north,gull,10\nb,south,tern,11\n", REFUSED),
    "longer ones are bits": ("id,site,kind,n\na,north,gull,101100\nb,south,tern,110101\n", (2, 6)),
    "one column of flags is a remark on lists": ("id,features,done\na,x;y,1\nb,y;z,0\n", (2, 3)),
    "many may be the features": ("id,features,p,q,r,s\na,x;y,1,0,1,0\nb,y;z,0,1,1,0\n", REFUSED),
    "short numbers may be counts": ("n,p,q\n34,1,0\n12,0,1\n57,1,1\n", REFUSED),
    "long numbers are ids": ("n,p,q\n34071,1,0\n12988,0,1\n57310,1,1\n", (3, 2)),
    "numbers of ten digits are names": ("id,code\na,1234567890\nb,1234567890\nc,987654321\n", (3, 2)),
    "numbers of 19 digits are hashes": ("id,code\na,1409793815620783235\nb,9409793815620783237\n", (2, 64)),
    "two letters are a name": ("id,code\na,AC\nb,GT\n", (2, 2)),
    "five letters may be a code": ("id,code\na,ACGTA\nb,GTACC\n", REFUSED),
    "four words of their own may be codes": ("id,code\na,rgb\nb,gbr\nc,brg\nd,bgr\n", REFUSED),
    "two words may be one name": ("id,signs\na,sore throat\nb,dry cough\n", REFUSED),
    "five words are a list": ("id,signs\na,ache cough fever rash chill\nb,itch pain\n", (2, 7)),
    "a third of the ids repeated is a long table": (repeating(20, 10), (20, 3)),
    "one in eleven is a mistake": (repeating(20, 2), REFUSED),
    "marks beside some spaces split": (marked_thrice(15), (18, 18)),
    "marks among many spaces may not": (marked_thrice(60), REFUSED),
    "the features 0 and 1": ("id,features\na,0;1\nb,1;2\nc,0;1\n", (3, 3)),
    "a row of four flags": ("id p  q r s\na  1 0 1 0\nb  0 1 1 0\n", REFUSED),
    "a header below ten notes": (table("# a,b,c\n" * 10 + "id,features", ["a,x;y", "b,y;z"]), (2, 3)),
    "a stray word among the first flags": (
        table("id,p,q", ["a,1,oops", *(f"r{row},0,{row % 2}" for row in range(30))]),
        REFUSED,
    ),
    "ids that repeat only after 500 rows": (
        table("disease,sign", [f"d{row % 500},s{row % 7}" for row in range(1000)]),
        (500, 7),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_table_on_one_side_of_a_threshold(file, name):
    text, shape = CASES[name]
    if shape is REFUSED:
        with pytest.raises(am.FileFormatError):
            am.read(file(text))
    else:
        patterns = am.read(file(text))
        assert (len(patterns), patterns.n_features) == shape


def test_numbers_are_per_cent_only_if_some_feature_is_common(file):
    rates = am.read(file("id,p,q\na,80,5\nb,10,20\n"), layout="probabilities")
    assert rates.frequencies.max() == 0.8
    with pytest.raises(am.FileFormatError, match="from 0 to 1"):
        am.read(file("id,p,q\na,20,5\nb,10,9\n"), layout="probabilities")


def test_a_dash_is_a_rate_of_0_where_a_plus_comes_some_rows_down(file):
    text = table("id,p,q", [*(f"r{row},-,v" for row in range(25)), "last,+,+"])
    assert am.read(file(text), layout="probabilities").frequencies[:2].tolist() == [0, 0.5]


def test_a_stored_name_of_eight_words_is_found_in_a_list_split_at_spaces(file):
    name = "pain in the lower left of the back"
    memory = am.Memory({"strain": [name, "fever"], "cold": ["cough"]})
    cues = am.read_cues(file(f"cue,features\nq,fever {name}\n"), memory)
    assert memory.recall(cues).matched.tolist() == [2]


def test_only_a_near_name_is_suggested():
    memory = am.Memory({"flu": ["fever", "cough"]})
    with pytest.raises(ValueError, match="nearest"):
        am.parse_cues("fevor", memory)
    with pytest.raises(ValueError, match="fable") as refusal:
        am.parse_cues("fable", memory)
    assert "nearest" not in str(refusal.value)


def test_large_numbers_are_hashes_and_counts_are_not():
    assert am.Memory(np.array([2**40, 2**41], np.uint64)).n_features == 64
    with pytest.raises(ValueError, match="0"):
        am.Memory(np.array([2**24, 2**25], np.uint64))
