"""The usual names of the columns that have a role. In each list the preferred name comes first."""

import re
from collections.abc import Sequence
from functools import lru_cache

# These two are ids whatever their cells hold. The others may also be the names of features.
CERTAIN_ID_NAMES = ("cue", "id")
ID_NAMES = ("cue", "cue id", "id", "name", "pattern", "pattern id", "target")
SINGLE_FEATURE_NAMES = ("feature", "item", "term")
FEATURE_NAMES = ("feature", "features", "present", "items", "item", "members", "terms", "term")
BITS_NAMES = ("bits", "word", "barcode", "codeword", "bitstring", "bit string", "fingerprint")
FREQUENCY_NAMES = ("frequency", "freq")
PRESENCE_NAMES = ("present", "presence", "value")
# A true cell in one of these denies its row.
ABSENCE_NAMES = ("excluded", "negated", "absent")
# In the annotation files of the Human Phenotype and Gene Ontologies, NOT here denies a row.
QUALIFIER_NAME = "qualifier"
LABEL_NAME = "label"
# What pandas, R and readr call a column of row names. A file that went through them again has these.
ROW_NAMES = ("", "unnamed: 0", "...1")
USUAL_NAMES = frozenset({*ID_NAMES, *FEATURE_NAMES, *BITS_NAMES, *FREQUENCY_NAMES, LABEL_NAME})

# Words that head columns far more often than they are an id or a feature.
HEADING_WORD = re.compile(
    r"\b(?:attribute|basket|case|category|class|code|compound|condition|customer|diagnosis|disease|dish|doc"
    r"|document|drug|entity|feature|finding|gene|group|id|ingredient|item|key|keyword|marker|member|molecule"
    r"|movie|name|number|object|order|pathway|patient|person|phenotype|product|property|protein|query|recipe"
    r"|record|sample|set|sign|skill|source|species|subject|symptom|tag|target|term|title|token|trait"
    r"|transaction|type|user|value|word)s?\b"
)
_JOINTS = re.compile(r"[\s_-]+")


@lru_cache(1 << 16)
def plain_name(name: str) -> str:
    """Return a column's name without what people vary: letter case, and how words are joined.

    >>> plain_name("#Pattern_ID")
    'pattern id'
    """
    return _JOINTS.sub(" ", name.casefold()).strip("# ")


def are_bare(names: Sequence[str]) -> bool:
    """Say whether these are the names that pandas or Polars gives to the columns of a bare array."""
    return all(name in (str(at), f"column_{at}") for at, name in enumerate(names))


def find_columns(columns: Sequence[str], name: str) -> list[int]:
    """Return the columns of this name, or else the only one that differs just in case or spacing."""
    if name in columns:
        return [column for column, other in enumerate(columns) if other == name]
    wanted = plain_name(name)
    alike = [column for column, other in enumerate(columns) if plain_name(other) == wanted]
    return alike if len({columns[column] for column in alike}) == 1 else []
