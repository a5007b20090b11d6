"""A schema that stands between users' data and a memory's features: a hierarchy, or a record encoder."""

from collections.abc import Iterable

from assocmem.core.names import Feature, Id, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.core.rules import Rule
from assocmem.core.schema import Schema
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.inputs.cues import Cues, CuesLike, as_cues


class Codec(Schema):
    default_rule: Rule | None = None
    """The rule that suits such a memory, if that is not the default for plain patterns."""

    def to_patterns(
        self, data: PatternsLike, ids: Iterable[Id] | None, features: Iterable[Feature] | None
    ) -> Patterns:
        """Return what `Memory.add` is to store for `data`."""
        return as_patterns(data, ids=ids, features=features)

    def cue_names(self, vocabulary: Vocabulary) -> Vocabulary:
        """Return the names that cues may use. If they are not the memory's own, `to_cues` aligns the cues."""
        return vocabulary

    def to_cues(self, data: CuesLike, vocabulary: Vocabulary) -> Cues:
        """Return `data` as cues for the memory that has these features. They need not be aligned yet."""
        return as_cues(data, vocabulary)
